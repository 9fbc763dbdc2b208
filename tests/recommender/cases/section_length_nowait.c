// Expected output: sum 8
// The length of the array section is written before the barrier and read after it.
#include <stdio.h>
#include <unistd.h>
int main(void) {
  long sum = 0;
  for (int step = 1; step <= 4; step++) {
    long histogram[8] = {0};
    int bin_count = 1;
#pragma omp parallel
    {
#pragma omp for schedule(static)
      for (int i = 0; i < 2; i++) {
        usleep(i ? 30000 : 500);
        if (i == 1) bin_count = 2;
      }
#pragma omp for schedule(static) reduction(+ : histogram[:bin_count]) nowait
      for (int i = 0; i < 2; i++) { histogram[1] += 1; usleep(i ? 500 : 30000); }
    }
    sum += histogram[1];
  }
  printf("sum %ld\n", sum);
}
