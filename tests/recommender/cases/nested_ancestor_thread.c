// Expected output: 0000000011111111
#include <stdio.h>
#include <unistd.h>
#include <omp.h>
// The nested region reads the number of the outer thread.
enum { N = 16 };
int main(void) {
  static int owner[N];
#pragma omp parallel for schedule(static)
  for (int i = 0; i < N; i++) {
    usleep(i < N / 2 ? 20000 : 500);
#pragma omp parallel num_threads(1)
    owner[i] = omp_get_ancestor_thread_num(1);
  }
  for (int i = 0; i < N; i++) printf("%d", owner[i]);
  printf("\n");
}
