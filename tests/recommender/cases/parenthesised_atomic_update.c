// Expected output: bin 435
#include <stdio.h>
#include <unistd.h>
// GCC may reject the parenthesised form with a conversion as an atomic update.
static double measure(int i) { usleep(2000); return i; }
int main(void) {
  static float bins[4];
#pragma omp parallel for
  for (int i = 0; i < 60; i++) {
#pragma omp critical
    bins[i % 4] = (bins[i % 4] + measure(i));
  }
  printf("bin %g\n", bins[1]);
}
