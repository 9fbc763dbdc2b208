// Expected output: result: best 999, skipped 40000
#include <stdio.h>
enum { N = 400000 };
static char skipped[N];
int main(void) {
  long best = 0, count = 0;
#pragma omp parallel for num_threads(2)
  for (int i = 0; i < N; i++) {
    long v = i * 7919L % 1000;
    if (i % 10 != 0)
#pragma omp critical
    {
      if (v > best) best = v;
    }
    else
      skipped[i] = 1;
  }
  for (int i = 0; i < N; i++) count += skipped[i];
  printf("result: best %ld, skipped %ld\n", best, count);
}
