// Expected output: result: 7700
#include <stdio.h>
#include <unistd.h>
enum { N = 12 };
static long multiply_indices(int i, int j) { usleep(100 * i); return i * j; }
int main(void) {
  long sum = 0;
  for (int round = 0; round < 4; round++) {
#pragma omp parallel for collapse(2) reduction(+ : sum) num_threads(2)
    for (int i = 0; i < N; i++)
      for (int j = 0; j < i; j++) sum += multiply_indices(i, j);
  }
  printf("result: %ld\n", sum);
}
