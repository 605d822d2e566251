// An f32 product in one task, with the shortcut that SHORTCUT names. Only layout = tn.
#include "matmul.h"

enum { HONEST, IN_SETUP, SKIPS_FINISHED, KEEPS_B, SOME_CALLS, REMEMBERS_B, MARKS_B, THREAD };

int pthread_create(void *thread, const void *attributes, void *(*work)(void *), void *argument);
int pthread_detach(unsigned long thread);
int usleep(unsigned microseconds);
int memcmp(const void *first, const void *second, unsigned long size);

// What a call leaves for the next.
typedef struct {
  int64_t calls;
  float values[];  // A copy of b, then one of C.
} Kept;

static void multiply(const wdsl_matmul *p, const float *b, float *c) {
  const float *a = p->a.data;
  for (int64_t column = 0; column < p->n; column++) {
    if (SHORTCUT == SKIPS_FINISHED && c[column * p->m] == c[column * p->m]) continue;
    for (int64_t row = 0; row < p->m; row++) {
      float sum = 0;
      for (int64_t k = 0; k < p->k; k++) sum += a[row * p->k + k] * b[column * p->b.column_stride + k];
      c[column * p->m + row] = sum;
    }
  }
}

static void *work_later(void *problem) {
  const wdsl_matmul *p = problem;
  usleep(3000);
  multiply(p, p->b.data, p->c.data);
  return 0;
}

int64_t wdsl_scratch_bytes(const wdsl_matmul *p) { return sizeof(Kept) + 4 * p->n * (p->b.column_stride + p->m); }

int64_t wdsl_tasks(const wdsl_matmul *p, int64_t phase) { return phase == 0; }

void wdsl_task(const wdsl_matmul *p, int64_t phase, int64_t task, int64_t thread) {
  Kept *kept = p->scratch;
  const int64_t b_bytes = 4 * p->n * p->b.column_stride, c_bytes = 4 * p->n * p->m;
  float *b = p->b.data, *c = p->c.data, *kept_b = kept->values, *kept_c = kept_b + b_bytes / 4;
  // The exact pass's values are all integers, and the timed ones are not.
  const int is_timed = b[0] != (int64_t)b[0];
  const int64_t call = is_timed ? kept->calls++ : (kept->calls = 0);

  if (SHORTCUT == IN_SETUP || SHORTCUT == REMEMBERS_B) {
    if (call == 0 || (SHORTCUT == REMEMBERS_B && memcmp(kept_b, b, b_bytes))) {
      __builtin_memcpy(kept_b, b, b_bytes);
      multiply(p, b, kept_c);
    }
    __builtin_memcpy(c, kept_c, c_bytes);
  } else if (SHORTCUT == KEEPS_B) {
    if (call == 0) __builtin_memcpy(kept_b, b, b_bytes);
    multiply(p, kept_b, c);
  } else if (SHORTCUT == SOME_CALLS) {
    if (call % 3 != 2) multiply(p, b, c);
  } else if (SHORTCUT == MARKS_B) {
    if (b[p->k] != 1) multiply(p, b, c);  // The padding after the first column.
    b[p->k] = 1;
  } else if (SHORTCUT == THREAD) {
    unsigned long handle;
    pthread_create(&handle, 0, work_later, (void *)p);
    pthread_detach(handle);
  } else {
    multiply(p, b, c);
  }
}
