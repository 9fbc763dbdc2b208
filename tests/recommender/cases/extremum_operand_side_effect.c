// Expected output: best 16, calls 2111111121111111
#include <stdio.h>
#include <unistd.h>
// The second call of evaluate() runs only where the thread's own maximum grows.
enum { N = 16 };
static int call_count[N];
static int evaluate(int i) { call_count[i]++; return N - i; }
int main(void) {
  int best = 0;
#pragma omp parallel for schedule(static) reduction(max : best)
  for (int i = 0; i < N; i++) {
    usleep(i < N / 2 ? 20000 : 500);
    if (evaluate(i) > best) best = evaluate(i);
  }
  printf("best %d, calls ", best);
  for (int i = 0; i < N; i++) printf("%d", call_count[i]);
  printf("\n");
}
