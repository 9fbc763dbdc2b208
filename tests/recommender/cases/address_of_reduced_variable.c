// Expected output: result 780
#include <omp.h>
#include <stdio.h>
#include <unistd.h>
static long measure(int i) { usleep(2000); return i; }
int main(int argc, char **argv) {
  long total = 0;
  static const long *sources[40];
#pragma omp parallel for
  for (int i = 0; i < 40; i++) {
    sources[i] = &total;
#pragma omp critical
    total += measure(i);
  }
  printf("result %ld\n", (long)(*sources[3]));
}
