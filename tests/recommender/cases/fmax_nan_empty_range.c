// Expected output: highest 59 nan
// NaN means "no sample", and must remain where no iteration enters the critical section.
#include <math.h>
#include <stdio.h>
#include <unistd.h>
static double measure(int i) { usleep(2000); return i; }
static double find_highest(int count) {
  double highest = NAN;
#pragma omp parallel for
  for (int i = 0; i < count; i++) {
#pragma omp critical
    highest = fmax(highest, measure(i));
  }
  return highest;
}
int main(void) {
  double first = find_highest(60);
  printf("highest %g %g\n", first, find_highest(0));
}
