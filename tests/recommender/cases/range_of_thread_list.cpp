// Expected output: result 10036
#include <omp.h>
#include <stdio.h>
#include <unistd.h>
#include <numeric>
#include <vector>
int main(int argc, char **argv) {
  std::vector<std::vector<long>> weights{{1}, {100}};
  static long out[16];
#pragma omp parallel
  {
    std::vector<long> &own_weights = weights[omp_get_thread_num() % 2];
    for (const long &weight : own_weights) {
#pragma omp for schedule(static)
      for (int i = 0; i < 16; i++) {
        usleep(i < 8 ? 10000 : 300);
        out[i] += weight;
      }
    }
  }
  long checksum = 0;
  for (int i = 0; i < 16; i++) checksum += (i + 1) * out[i];
  printf("result %ld\n", checksum);
}
