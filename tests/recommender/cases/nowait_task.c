// Expected output: total 30
#include <stdio.h>
#include <unistd.h>
static long compute_value(int step) { usleep(1000); return step + 1; }
int main(void) {
  long total = 0;
  for (int step = 0; step < 5; step++) {
#pragma omp parallel reduction(+ : total)
    {
      long thread_value = 0;
#pragma omp for schedule(static)
      for (int i = 0; i < 2; i++) {
        usleep(i == 0 ? 30000 : 100);
#pragma omp task shared(thread_value)
        thread_value = compute_value(step);
      } /* this barrier is what completes the tasks */
      total += thread_value;
#pragma omp for schedule(static)
      for (int i = 0; i < 2; i++) usleep(i == 1 ? 30000 : 100);
    }
  }
  printf("total %ld\n", total);
}
