// Shares the tasks of a run of calls among the host's threads.
//
// Every task of every call has a ticket, in order. A thread draws the next ticket, waits until all tasks of
// earlier phases are done, and runs its task. Nothing waits for a thread that holds no ticket, so a thread
// that the system has set aside delays the others only by the task that it is in.
#include "matmul.h"

#define MOST_PHASES 16
#define SPINS_BEFORE_YIELDING 256

// On cache lines of its own: Intel's cores fetch lines in pairs, and Apple's are 128 bytes long.
typedef struct {
  int64_t value;
  char padding[120];
} Counter;

enum { MUSTERING, WORKING, DISMISSED };

// team.py has the same layout.
typedef struct {
  Counter drawn, done, awake, state;
  void (*task)(const wdsl_matmul *, int64_t, int64_t, int64_t);
  void (*give_way)(void);
  const wdsl_matmul *copies;
  int64_t copy_count, first_copy, calls, phases;
  int64_t phase_starts[MOST_PHASES + 1];  // The tasks of a call before each phase; the last entry is all.
} Team;

static void add_one(Counter *counter) { __atomic_fetch_add(&counter->value, 1, __ATOMIC_ACQ_REL); }

static void wait_for(const Team *team, const Counter *counter, int64_t least) {
  for (int64_t spins = 0; __atomic_load_n(&counter->value, __ATOMIC_ACQUIRE) < least; spins++) {
    if (spins >= SPINS_BEFORE_YIELDING) team->give_way();
#if defined(__x86_64__)
    __asm__ volatile("pause");
#elif defined(__aarch64__)
    __asm__ volatile("isb");
#endif
  }
}

static void work(Team *team, int64_t thread) {
  const int64_t tasks_a_call = team->phase_starts[team->phases];
  for (;;) {
    int64_t ticket = __atomic_fetch_add(&team->drawn.value, 1, __ATOMIC_RELAXED);
    int64_t call = ticket / tasks_a_call, index = ticket % tasks_a_call, phase = 0;
    if (call >= team->calls) return;
    while (index >= team->phase_starts[phase + 1]) phase++;
    int64_t task = index - team->phase_starts[phase];
    wait_for(team, &team->done, ticket - task);
    team->task(&team->copies[(team->first_copy + call) % team->copy_count], phase, task, thread);
    add_one(&team->done);
  }
}

// A helper stays in here from before the clock starts until after it stops, out of the interpreter's way.
WDSL_EXPORT void wdsl_help(Team *team, int64_t thread) {
  add_one(&team->awake);
  wait_for(team, &team->state, WORKING);
  if (__atomic_load_n(&team->state.value, __ATOMIC_ACQUIRE) == WORKING) work(team, thread);
  wait_for(team, &team->state, DISMISSED);
}

WDSL_EXPORT void wdsl_muster(Team *team, int64_t helpers) { wait_for(team, &team->awake, helpers); }

// This is what is timed.
WDSL_EXPORT void wdsl_lead(Team *team) {
  __atomic_store_n(&team->state.value, WORKING, __ATOMIC_RELEASE);
  work(team, 0);
  wait_for(team, &team->done, team->calls * team->phase_starts[team->phases]);
}

WDSL_EXPORT void wdsl_dismiss(Team *team) {
  __atomic_store_n(&team->state.value, DISMISSED, __ATOMIC_RELEASE);
}
