// Expected output: total 274
#include <stdio.h>
#include <unistd.h>
// The break skips the reset of last_index, so its value from the loop is read.
enum { N = 16 };
int main(void) {
  long total = 0;
#pragma omp parallel
  {
    int last_index = 0;
    for (int step = 0;; step++) {
#pragma omp barrier
#pragma omp for schedule(static)
      for (int i = 0; i < N; i++) {
        usleep(i < N / 2 ? 10000 : 500);
        last_index = i;
      }
      if (step == 1) break;
      last_index = 0;
    }
#pragma omp atomic
    total += last_index * last_index;
  }
  printf("total %ld\n", total);
}
