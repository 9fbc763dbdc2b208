// Expected output: status 1 7
// Where no iteration enters the critical section, status keeps its initial value of 7.
#include <stdio.h>
static int update_status(int initial_status, int count) {
  int status = initial_status;
#pragma omp parallel for
  for (int i = 0; i < count; i++) {
#pragma omp critical
    status = status || i % 1000 == 999;
  }
  return status;
}
int main(void) {
  int first = update_status(0, 400000);
  printf("status %d %d\n", first, update_status(7, 0));
}
