// Expected output: width 8
#include <stdio.h>
#include <unistd.h>
#include <fenv.h>
#include <math.h>
#include <omp.h>
// Thread 0 computes the lower bounds and thread 1 the upper bounds.
enum { N = 16 };
static double input[N];
static long bound[N];
int main(void) {
  for (int i = 0; i < N; i++) input[i] = i % (N / 2) + 0.5;
#pragma omp parallel
  fesetround(omp_get_thread_num() == 0 ? FE_DOWNWARD : FE_UPWARD);
#pragma omp parallel for schedule(static)
  for (int i = 0; i < N; i++) {
    usleep(i < N / 2 ? 20000 : 500);
    bound[i] = lrint(input[i]);
  }
  long width = 0;
  for (int i = 0; i < N / 2; i++) width += bound[i + N / 2] - bound[i];
  printf("width %ld\n", width);
}
