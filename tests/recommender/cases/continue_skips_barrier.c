// Expected output: result: 6
#include <omp.h>
#include <stdio.h>
#include <unistd.h>
int main(void) {
  long field = 0, sum = 0;
#pragma omp parallel
  for (int step = 1; step <= 4; step++) {
#pragma omp for schedule(static)
    for (int i = 0; i < 2; i++) usleep(i ? 20000 : 500);
    if (omp_get_thread_num() == 0) {
      sum += field;
      usleep(30000);
    }
#pragma omp barrier
    if (omp_get_thread_num() == 1) {
      usleep(5000);
      field = step;
    }
    if (step % 4 != 0) continue;
#pragma omp barrier
  }
  printf("result: %ld\n", sum);
}
