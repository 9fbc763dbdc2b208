// Expected output: result: 895177
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
enum { N = 60 };
int main(void) {
  static int samples[N];
  for (int round = 0; round < 4; round++) {
#pragma omp parallel num_threads(2)
    {
      unsigned seed = 17 + omp_get_thread_num(); /* reproducible with a static schedule */
#pragma omp for schedule(static)
      for (int i = 0; i < N; i++) {
        samples[i] = rand_r(&seed) % 1000;
        usleep(20 * i);
      }
    }
  }
  long sum = 0;
  for (int i = 0; i < N; i++) sum += (long)samples[i] * i;
  printf("result: %ld\n", sum);
}
