// Expected output: attempts 200000
// Options: export OMP_CANCELLATION=true
#include <stdio.h>
static double compute_cost(int n) {
  double s = 0;
  for (int k = 0; k < 300; k++) s += 1.0 / (k + n + 1);
  return s;
}
int main(void) {
  long attempts = 0;
#pragma omp parallel
  {
    for (int i = 0; i < 100000; i++) {
#pragma omp critical
      attempts += compute_cost(i) > 0;
    }
#pragma omp barrier
#pragma omp cancel parallel
  }
  printf("attempts %ld\n", attempts);
}
