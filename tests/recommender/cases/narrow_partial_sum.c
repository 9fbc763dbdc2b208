// Expected output: total 0
#include <stdio.h>
#include <unistd.h>
// Each thread's 32-bit checksum wraps before it is added to the 64-bit total.
enum { N = 16 };
int main(void) {
  unsigned long total = 0;
#pragma omp parallel
  {
    unsigned checksum = 0;
#pragma omp for schedule(static)
    for (int i = 0; i < N; i++) {
      usleep(i < N / 2 ? 20000 : 500);
      checksum += 0x20000000u;
    }
#pragma omp atomic
    total += checksum;
  }
  printf("total %lu\n", total);
}
