// Expected output: sum 174856420
#include <stdio.h>
static double out[400];
static double compute_cost(int n) {
  double s = 0;
  for (int k = 0; k < n * 2000; k++) s += 1.0 / (k + 1);
  return s;
}
int main(void) {
  unsigned seed = 1;
#pragma omp parallel for default(firstprivate) shared(out) schedule(static)
  for (int i = 0; i < 400; i++) {
    seed = seed * 1103515245u + 12345u;
    out[i] = compute_cost(i) * (seed >> 16);
  }
  double sum = 0;
  for (int i = 0; i < 400; i++) sum += out[i];
  printf("sum %.0f\n", sum);
}
