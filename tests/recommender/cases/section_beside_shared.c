// Expected output: result 16008004
// Options: FLAGS=-O0
#include <omp.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
int main(int argc, char **argv) {
  long *workspace = calloc(6, sizeof(long));
  long *histogram = workspace, *block_sums = workspace + 4;
#pragma omp parallel for schedule(static, 8) reduction(+ : histogram[0:4])
  for (int i = 0; i < 16; i++) {
    histogram[i % 4] += 1;
    for (int k = 0; k < (i < 8 ? 2000000 : 1000); k++) block_sums[i / 8] += sin(k) > -2;
  }
  printf("result %ld\n", (long)(histogram[0] + block_sums[0] + block_sums[1]));
}
