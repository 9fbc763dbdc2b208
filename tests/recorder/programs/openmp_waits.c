/* Two threads, of which one waits about 200 ms in the construct that the argument names. */
#include <omp.h>
#include <stdio.h>
#include <string.h>

#include "work.h"

enum { iteration_count = 11, step_ms = 20 };
static long values[iteration_count + 1];

__attribute__((noinline)) static void update_value(int index) {
  work(step_ms);
  values[index] = 2 * values[index - 1] + index;
}

static void run_ordered_block(void) {
#pragma omp parallel for ordered schedule(static, 1)
  for (int i = 1; i <= iteration_count; i++) {
#pragma omp ordered /* @block */
    update_value(i);
  }
}

/* The odd iterations have no ordered block, and still wait for their turn. */
static void run_skipped_block(void) {
#pragma omp parallel for ordered schedule(static, 1)
  for (int i = 0; i < 2 * (iteration_count - 1); i++) {
    if (i % 2 == 0) {
#pragma omp ordered
      update_value(i / 2 + 1);
    }
  }
}

static void run_doacross(void) {
#pragma omp parallel for ordered(1) schedule(static, 1)
  for (int i = 1; i <= iteration_count; i++) {
#pragma omp ordered depend(sink : i - 1) /* @doacross */
    update_value(i);
#pragma omp ordered depend(source)
  }
}

/* More indices than fit the argument registers, and a type that needs the `ull` entry points. */
#define ONCE(index) for (int index = 3; index < 4; index++)
static void run_deep_doacross(unsigned long long count) {
#pragma omp parallel for ordered(12) schedule(static, 1)
  for (unsigned long long i = 1; i <= count; i++)
    ONCE(a) ONCE(b) ONCE(c) ONCE(d) ONCE(e) ONCE(f) ONCE(g) ONCE(h) ONCE(j) ONCE(k)
  for (int l = 0; l < 2; l++) {
#pragma omp ordered depend(sink : i - 1, a, b, c, d, e, f, g, h, j, k, l)
    if (l == 1) update_value((int)i);
#pragma omp ordered depend(source)
  }
}

/* Runs a long task on the other thread, and waits for it through a dependence. */
static void run_dependence_wait(int is_undeferred) {
  _Atomic int has_started = 0;
#pragma omp parallel
#pragma omp single
  {
#pragma omp task depend(out : values[0]) shared(has_started)
    {
      has_started = 1;
      for (int i = 1; i < iteration_count; i++) update_value(i);
    }
    while (!has_started) work(1);
    if (is_undeferred) {
#pragma omp task depend(in : values[0]) if (0)
      values[iteration_count] = values[iteration_count - 1];
    } else {
#pragma omp taskwait depend(in : values[0])
    }
  }
}

static void run_detached_task(void) {
  omp_event_handle_t event;
#pragma omp parallel
  if (omp_get_thread_num() == 0) {
#pragma omp task detach(event)
    values[0] = 0;
#pragma omp flush
    __atomic_store_n(&values[iteration_count], 1, __ATOMIC_SEQ_CST);
#pragma omp taskwait
  } else {
    while (!__atomic_load_n(&values[iteration_count], __ATOMIC_SEQ_CST)) work(1);
    for (int i = 1; i < iteration_count; i++) update_value(i);
    omp_fulfill_event(event);
  }
}

#ifndef __clang__
void GOMP_parallel_start(void (*body)(void *), void *data, unsigned thread_count);
void GOMP_parallel_end(void);

static void update_on_master(void *unused) {
  for (int i = 1; i < iteration_count && omp_get_thread_num() == 0; i++) update_value(i);
}

/* The calls that gcc before 4.9 makes of a parallel region. */
static void run_split_region(void) {
  GOMP_parallel_start(update_on_master, NULL, 2);
  update_on_master(NULL);
  GOMP_parallel_end();
}

/* libgomp combines the values of such a reduction under one lock. */
static int combine_slowly(int first, int second) {
  for (int i = 1; i < iteration_count; i++) update_value(i);
  return first + second;
}
#pragma omp declare reduction(slow_sum : int : omp_out = combine_slowly(omp_out, omp_in))
static void run_reduction(void) {
  int sum = 0;
#pragma omp parallel reduction(slow_sum : sum)
  sum += 1;
}
#endif

int main(int argc, char **argv) {
  omp_set_num_threads(2);
  if (strcmp(argv[1], "block") == 0) run_ordered_block();
  if (strcmp(argv[1], "skipped") == 0) run_skipped_block();
  if (strcmp(argv[1], "doacross") == 0) run_doacross();
  if (strcmp(argv[1], "deep") == 0) run_deep_doacross(iteration_count + argc - 2);
  if (strcmp(argv[1], "taskwait") == 0) run_dependence_wait(0);
  if (strcmp(argv[1], "undeferred") == 0) run_dependence_wait(1);
  if (strcmp(argv[1], "detached") == 0) run_detached_task();
#ifndef __clang__
  if (strcmp(argv[1], "split") == 0) run_split_region();
  if (strcmp(argv[1], "reduction") == 0) run_reduction();
#endif
  printf("%ld %ld\n", values[iteration_count - 1], values[iteration_count]);
}
