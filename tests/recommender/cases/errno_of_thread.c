// Expected output: result 1 2
#include <omp.h>
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <unistd.h>
int main(int argc, char **argv) {
  static double out[16];
  int failed_thread_count = 0;
#pragma omp parallel reduction(+ : failed_thread_count)
  {
    errno = 0;
#pragma omp for schedule(static)
    for (int i = 0; i < 16; i++) {
      usleep(i < 8 ? 10000 : 300);
      out[i] = sqrt(i - 7.0 * argc);
    }
    failed_thread_count += errno == EDOM;
  }
  printf("result %d %g\n", failed_thread_count, out[11]);
}
