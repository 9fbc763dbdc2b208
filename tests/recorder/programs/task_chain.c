// Tasks of which only one is ever ready.
#include <unistd.h>

int main(void) {
  int done = 0;
#pragma omp parallel
#pragma omp single  // @single
  for (int i = 0; i < 10; i++) {
#pragma omp task depend(inout : done)
    done += usleep(20000) == 0;
  }
  return done != 10;
}
