// Expected output: total 1770
#include <stdio.h>
#include <unistd.h>
// GCC takes the address of the target of an atomic update.
static long measure(int i) { usleep(2000); return i; }
int main(void) {
  register long total = 0;
#pragma omp parallel for shared(total)
  for (int i = 0; i < 60; i++) {
#pragma omp critical
    total += measure(i);
  }
  printf("total %ld\n", total);
}
