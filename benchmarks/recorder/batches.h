#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static double get_thread_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return now.tv_sec * 1e9 + now.tv_nsec;
}

static int compare_values(const void* a, const void* b) {
  return (*(const double*)a > *(const double*)b) - (*(const double*)a < *(const double*)b);
}

static void print_median(void (*batch)(int), int count) {
  enum { batches = 21 };
  double durations[batches];
  for (int i = 0; i < batches; i++) {
    const double start = get_thread_ns();
    batch(count);
    durations[i] = (get_thread_ns() - start) / count;
  }
  qsort(durations, batches, sizeof *durations, compare_values);
  printf("%.1f\n", durations[batches / 2]);
  fflush(stdout);
}
