// Expected: all tasks are created from one call path, so the recorder's files do not grow with them.
#include <stdlib.h>

int main(void) {
  const int count = 20000;
  double *values = calloc(count, sizeof *values);
#pragma omp parallel num_threads(2)
#pragma omp single
  for (int index = 0; index < count; index++) {
#pragma omp task firstprivate(index)
    values[index] += 1;
  }
  return system("stat -c %s trace/kappa-records/*.thread | sort -n | tail -n 1");
}
