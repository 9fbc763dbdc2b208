// Expected output: result 0 1
#include <omp.h>
#include <stdio.h>
#include <unistd.h>
#include <fenv.h>
int main(int argc, char **argv) {
  static double out[16];
  feclearexcept(FE_ALL_EXCEPT);
#pragma omp parallel for schedule(static)
  for (int i = 0; i < 16; i++) {
    usleep(i < 8 ? 300 : 10000);
    out[i] = argc / (i < 8 ? 1.0 : argc - 1.0);
  }
  printf("result %d %g\n", fetestexcept(FE_DIVBYZERO) != 0, out[1]);
}
