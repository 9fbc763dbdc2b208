// Expected output: result 12800
#include <omp.h>
#include <stdio.h>
#include <unistd.h>
#define MAXIMUM(a, b) ({ long left = (a), right = (b); left > right ? left : right; })
int main(int argc, char **argv) {
  static long out[16];
  long peak = 0;
#pragma omp parallel 
  {
#pragma omp for schedule(static) firstprivate(peak)
    for (int i = 0; i < 16; i++) {
      usleep(i < 8 ? 10000 : 300);
      peak = MAXIMUM(peak, 100 - i);
      out[i] = peak;
    }
  }
  long checksum = 0;
  for (int i = 0; i < 16; i++) checksum += (i + 1) * out[i];
  printf("result %ld\n", checksum);
}
