// Expected output: result: 1
#include <math.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
int main(void) {
  int active_thread_count = 0;
  #pragma omp parallel reduction(+ : active_thread_count)
  {
  #pragma omp for schedule(static)
    for (int i = 0; i < 16; i++) {
      usleep(i < 8 ? 10000 : 500);
      if (i < 8) active_thread_count = 1;
    }
  }
  printf("result: %d\n", active_thread_count);
}
