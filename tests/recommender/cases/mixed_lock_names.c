// Expected output: result 3600000
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
int main(int argc, char **argv) {
  long total = 0;
#pragma omp parallel for schedule(static, 8) 
  for (int i = 0; i < 16; i++) {
    if (i < 8) {
      for (int k = 0; k < 300000; k++) {
        if (i % 2) {
#pragma omp critical(odd)
          total += 1;
        } else {
#pragma omp atomic
          total += 2;
        }
      }
    }
  }
  printf("result %ld\n", (long)(total));
}
