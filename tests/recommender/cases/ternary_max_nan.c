// Expected output: result: 14
#include <math.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
int main(void) {
  double residual[16], norm = 0;
  for (int i = 0; i < 16; i++) residual[i] = 16 - i;
  residual[1] = NAN; // a missing sample, which resets the running maximum
  #pragma omp parallel
  {
  #pragma omp for schedule(static) reduction(max : norm)
    for (int i = 0; i < 16; i++) {
      usleep(i < 8 ? 10000 : 500);
      norm = norm > residual[i] ? norm : residual[i];
    }
  }
  printf("result: %g\n", norm);
}
