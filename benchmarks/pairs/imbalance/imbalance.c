// Two ranks count the 9592 primes below 100,000, and rank 1 has the dearer numbers.
#include <stdlib.h>

#include "work.h"

enum { LIMIT = 100000, BLOCK = 100 };

static long count_own_blocks(int rank) {
  long primes = 0;
  for (int block = 0; block < LIMIT / BLOCK; block++) {
    const int owner = block >= LIMIT / BLOCK / 2;
    if (owner == rank) primes += count_primes(block * BLOCK, (block + 1) * BLOCK);
  }
  return primes;
}

int main(int argc, char** argv) {
  double start_time;
  const int rank = start_run(&argc, &argv, &start_time);
  const int steps = argc > 1 ? atoi(argv[1]) : 80;
  long count = 0;
  for (int step = 0; step < steps; step++) {
    long primes = count_own_blocks(rank);
    MPI_Allreduce(MPI_IN_PLACE, &primes, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0) count += primes;
  }
  return finish_run(rank, start_time, count, 9592L * steps);
}
