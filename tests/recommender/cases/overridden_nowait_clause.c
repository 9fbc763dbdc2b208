// Expected output: result: 136
// Options: FLAGS=-DNOWAIT=nowait
#include <math.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#ifndef NOWAIT
#define NOWAIT
#endif
int main(void) {
  long field[16] = {0}, sum[16] = {0}, total = 0;
  #pragma omp parallel
  {
  #pragma omp for schedule(static) NOWAIT
    for (int i = 0; i < 16; i++) {
      if (i == 0) usleep(8000);
      field[i] = i + 1;
    }
  #pragma omp for schedule(static)
    for (int i = 0; i < 16; i++) {
      sum[i] = field[i];
      usleep(i < 8 ? 10000 : 100);
    }
  }
  for (int i = 0; i < 16; i++) total += sum[i];
  printf("result: %ld\n", total);
}
