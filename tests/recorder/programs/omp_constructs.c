/* OpenMP constructs whose data the recorder must leave as it is. Prints what they compute. */
#include <omp.h>
#include <stdio.h>

#include "work.h"

static long fibonacci(int n) {
  long a, b;
  if (n < 2) return n;
#pragma omp task shared(a) if (n > 6) /* @first-task */
  a = fibonacci(n - 1);
#pragma omp task shared(b) untied
  b = fibonacci(n - 2);
#pragma omp taskwait
  return a + b;
}

static long tasks(int length) {
  long total = 0, chain = 1, looped = 0, reduced = 0;
  struct { _Alignas(128) long items[200]; } large = {{1, 2, 3}};
#pragma omp parallel /* @task-region */
#pragma omp single
  {
    total = fibonacci(12);
    for (int i = 0; i < 5; i++) {
#pragma omp task depend(inout : chain) firstprivate(large)
      chain = chain * 3 + i + large.items[2];
    }
#ifndef __clang__
    long varying[length];
    for (int i = 0; i < length; i++) varying[i] = i;
#pragma omp task firstprivate(varying) depend(inout : chain)
    chain += varying[length - 1];
#endif
    omp_event_handle_t event;
#pragma omp task detach(event)
    omp_fulfill_event(event);
#pragma omp taskwait
#pragma omp taskloop reduction(+ : looped) num_tasks(7)
    for (int i = 0; i < 100 * length; i++) looped += i;
#pragma omp taskgroup task_reduction(+ : reduced)
    for (int i = 0; i < 10; i++) {
#pragma omp task in_reduction(+ : reduced)
      reduced += i;
    }
  }
  return total + chain + looped + reduced;
}

static long worksharing(void) {
  long total = 0, order = 0, parts[2] = {0}, nested = 0;
  omp_nest_lock_t lock;
  omp_init_nest_lock(&lock);
#pragma omp parallel for schedule(dynamic, 3)
  for (int i = 0; i < 100; i++) {
#pragma omp critical(sum)
    total += i;
  }
#pragma omp parallel reduction(task, + : total)
  {
    int shared;
#pragma omp for ordered schedule(guided)
    for (unsigned long long i = 0; i < 20; i++) {
#pragma omp ordered
      order = order * 3 % 1000 + i;
    }
#pragma omp sections nowait
    {
#pragma omp section
      parts[0] = 5;
#pragma omp section
      parts[1] = 7;
    }
#pragma omp single copyprivate(shared)
    shared = 11;
    total += shared;
#pragma omp barrier
#pragma omp parallel num_threads(2)
    {
      omp_set_nest_lock(&lock);
      omp_set_nest_lock(&lock);
      nested++;
      omp_unset_nest_lock(&lock);
      omp_unset_nest_lock(&lock);
    }
  }
  for (int threads = 1; threads <= 5; threads++) {
#pragma omp parallel num_threads(threads % 2 ? threads : 2) reduction(+ : total)
    total += omp_get_thread_num();
  }
  return total + order + parts[0] + parts[1] + nested;
}

int main(int argc, char **argv) {
  (void)argv;
  omp_set_max_active_levels(2);
  printf("%ld %ld\n", tasks(argc + 9), worksharing());
  return 0;
}

/* Clang calls this, which does nothing, and which older runtimes lack. */
__attribute__((weak)) void __kmpc_dispatch_deinit(void) {}
