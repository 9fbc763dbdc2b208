// Expected output: result -0
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
static long measure(int i) { usleep(2000); return i; }
int main(int argc, char **argv) {
  double energy = -1.0 * (argc - 1), charge = argc - 1;
#pragma omp parallel for
  for (int i = 0; i < 40; i++) {
#pragma omp critical
    energy -= charge * measure(i);
  }
  printf("result %g\n", energy);
}
