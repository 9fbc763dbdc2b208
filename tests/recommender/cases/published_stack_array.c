// Expected output: sum 6590
#include <stdio.h>
#include <unistd.h>
#include <omp.h>
// The barrier of the merging loop keeps each thread's histogram alive while the other reads it.
enum { BINS = 64 };
static long *partial[2];
static long merged[2], smoothed[2];
static void fill_array(long *values, long value) { for (int k = 0; k < BINS; k++) values[k] = value; }
static long sum_array(const long *values) { long sum = 0; for (int k = 0; k < BINS; k++) sum += values[k]; return sum; }
int main(void) {
  long sum = 0;
  for (int step = 1; step <= 4; step++) {
#pragma omp parallel
    {
      {
        long histogram[BINS];
        fill_array(histogram, step);
        partial[omp_get_thread_num()] = histogram;
#pragma omp barrier
#pragma omp for schedule(static)
        for (int i = 0; i < 2; i++) {
          usleep(i ? 30000 : 500);
          merged[i] = sum_array(partial[0]) + sum_array(partial[1]);
        }
      }
#pragma omp for schedule(static) nowait
      for (int i = 0; i < 2; i++) {
        long scratch[BINS];
        for (int k = 0; k < BINS; k++) scratch[k] = 1000 + k * step;
        usleep(i ? 500 : 30000);
        smoothed[i] = scratch[step + i];
      }
    }
    sum += merged[0] + merged[1] + smoothed[0];
  }
  printf("sum %ld\n", sum);
}
