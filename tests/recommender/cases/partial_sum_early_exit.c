// Expected output: result: 28
#include <math.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
int main(void) {
  long total = 0;
  #pragma omp parallel
  {
    long partial = 0;
  #pragma omp for schedule(static)
    for (int i = 0; i < 16; i++) {
      usleep(i < 8 ? 10000 : 500);
      partial += i;
    }
    if (omp_get_thread_num() != 0) goto done;
    #pragma omp atomic
    total += partial;
    done:;
  }
  printf("result: %ld\n", total);
}
