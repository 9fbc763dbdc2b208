// Expected output: result 5
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
static double measure(int duration) { usleep(duration); return 1; }
int main(int argc, char **argv) {
  static double a[2], b[2];
  int i = 0;
#pragma omp parallel num_threads(2)
  {
#pragma omp for simd schedule(static)
    for (i = 0; i < 2; i++) a[i] = measure(i ? 40000 : 500);
#pragma omp for schedule(static) nowait
    for (int j = 0; j < 2; j++) {
      b[j] = i;
      usleep(j ? 500 : 40000);
    }
  }
  printf("result %g\n", a[0] + b[0] + b[1]);
}
