// Expected output: result: 0
// Options: FLAGS='-DIS_BETTER(a,b)=((a)<(b))'
#include <math.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#ifndef IS_BETTER
#define IS_BETTER(a, b) ((a) > (b))
#endif
int main(void) {
  double best = 500;
  #pragma omp parallel for
  for (int i = 0; i < 400000; i++) {
    double value = i % 1000;
  #pragma omp critical
    if (IS_BETTER(value, best)) best = value;
  }
  printf("result: %g\n", best);
}
