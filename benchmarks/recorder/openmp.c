/* Prints the processor time of an empty parallel region or, given an argument, of an empty task. */
#include "batches.h"

static volatile int sink;

static void run_regions(int count) {
  for (int i = 0; i < count; i++) {
#pragma omp parallel
    sink = 1;
  }
}

static void run_tasks(int count) {
#pragma omp parallel
#pragma omp single
  for (int i = 0; i < count; i++) {
#pragma omp task
    sink = i;
  }
}

int main(int argc, char **argv) {
  (void)argv;
  print_median(argc > 1 ? run_tasks : run_regions, 20000);
  return 0;
}
