// Expected output: result: 48
#include <math.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
int main(void) {
  long field[16] = {0}, sum[16] = {0}, total = 0, report = 0;
  #pragma omp parallel
  for (int step = 1; step <= 3; step++) {
  #pragma omp for schedule(static)
    for (int i = 0; i < 16; i++) {
      sum[i] += field[i];
      usleep(i < 8 ? 4000 : 100);
    }
    // The same static schedule lets the next step read field[i] with no barrier.
  #pragma omp for schedule(static) nowait
    for (int i = 0; i < 16; i++) {
      if (i == 0) usleep(10000);
      field[i] = step;
    }
    if (step % 3 != 0) continue;
  #pragma omp single
    report++;
  }
  for (int i = 0; i < 16; i++) total += sum[i];
  printf("result: %ld\n", total);
}
