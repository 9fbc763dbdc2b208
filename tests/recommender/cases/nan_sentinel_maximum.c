// Expected output: result: nan
#include <math.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
int main(void) {
  double limit = NAN; // NAN disables the update
  #pragma omp parallel for
  for (int i = 0; i < 400000; i++) {
    double value = i % 1000;
  #pragma omp critical
    if (value > limit) limit = value;
  }
  printf("result: %g\n", limit);
}
