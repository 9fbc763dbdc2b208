// Expected output: result 0
// Options: COMPARE_ARGS=singular
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
int main(int argc, char **argv) {
  int is_regular = 1, pivots[16];
  for (int i = 0; i < 16; i++) pivots[i] = argc > 1 && i % 8 > 0 ? 0 : argc > 1 ? 200 : 1;
#pragma omp parallel for schedule(static, 8) reduction(&& : is_regular)
  for (int i = 0; i < 16; i++) {
    usleep(i < 8 ? 10000 : 300);
    is_regular = is_regular && 100 / pivots[i] > 0;
  }
  printf("result %ld\n", (long)(is_regular));
}
