// Expected output: sum 10
#include <stdio.h>
#include <unistd.h>
#include <omp.h>
// thread_id differs between threads, so blocks[thread_id + 1] is another thread's blocks[thread_id].
static int thread_id;
#pragma omp threadprivate(thread_id)
static struct { long values[8]; } blocks[3];
int main(void) {
  static long halo[2];
  long sum = 0;
#pragma omp parallel
  thread_id = omp_get_thread_num();
  for (int step = 1; step <= 4; step++) {
#pragma omp parallel
    {
#pragma omp for schedule(static)
      for (int i = 0; i < 2; i++) { usleep(i ? 30000 : 500); blocks[thread_id].values[0] = step; }
#pragma omp for schedule(static) nowait
      for (int i = 0; i < 2; i++) { halo[i] = blocks[thread_id + 1].values[0]; usleep(i ? 500 : 30000); }
    }
    sum += halo[0];
  }
  printf("sum %ld\n", sum);
}
