// Each loop is uneven, and the two together are even.
#include <unistd.h>

static int first[2], second[2];

int main(void) {
  for (int step = 0; step < 5; step++) {
#pragma omp parallel num_threads(2)
    {
#pragma omp for schedule(static)  // @first
      for (int i = 0; i < 2; i++) first[i] += usleep(i * 40000);
#pragma omp for schedule(static)
      for (int i = 0; i < 2; i++) second[i] += usleep((1 - i) * 40000);
    }
  }
  return first[0] + second[0];
}
