// Reads A's bytes and multiplies nothing: the floor under a product with one column. Its output is wrong.
#include "matmul.h"

#define TASKS_A_THREAD 16
#define LINE_BYTES 64
// A core reads memory much faster as several streams than as one.
#define STREAMS 4

typedef uint64_t Words __attribute__((vector_size(16)));

int64_t wdsl_tasks(const wdsl_matmul *p, int64_t phase) {
  return phase == 0 ? TASKS_A_THREAD * p->threads : 0;
}

void wdsl_task(const wdsl_matmul *p, int64_t phase, int64_t task, int64_t thread) {
  const int64_t lines = p->m * p->a.row_stride / LINE_BYTES, tasks = wdsl_tasks(p, phase);
  const int64_t first = lines * task / tasks, length = (lines * (task + 1) / tasks - first) / STREAMS;
  Words seen = {0};
  for (int64_t line = first; line < first + length; line++) {
    _Pragma("GCC unroll 4") for (int stream = 0; stream < STREAMS; stream++) {
      const Words *words = (const Words *)((const char *)p->a.data + (line + stream * length) * LINE_BYTES);
      seen |= (words[0] | words[1]) | (words[2] | words[3]);
    }
  }
  __attribute__((unused)) volatile Words kept = seen;
}
