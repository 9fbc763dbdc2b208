// Expected output: result 236
#include <omp.h>
#include <stdio.h>
#include <unistd.h>
int main(int argc, char **argv) {
  static long out[16];
#pragma omp parallel
  {
    char window[omp_get_thread_num() + 1];
#pragma omp for schedule(static)
    for (int i = 0; i < 16; i++) {
      usleep(i < 8 ? 10000 : 300);
      out[i] = sizeof window;
    }
  }
  long checksum = 0;
  for (int i = 0; i < 16; i++) checksum += (i + 1) * out[i];
  printf("result %ld\n", checksum);
}
