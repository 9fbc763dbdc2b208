// Expected output: result: 783 2383
#include <stdio.h>
#include <unistd.h>
enum { ROWS = 2, COLS = 40 };
int main(void) {
  static long a[ROWS * COLS];
  for (int round = 0; round < 4; round++) {
    /* A chunk is a whole row, so one thread does each row's running sum, in order. */
#pragma omp parallel for schedule(static, COLS) num_threads(2)
    for (int k = 0; k < ROWS * COLS; k++) {
      long previous = k % COLS ? a[k - 1] : round;
      usleep(10 * k);
      a[k] = previous + k;
    }
  }
  printf("result: %ld %ld\n", a[COLS - 1], a[ROWS * COLS - 1]);
}
