// What the programs of the pairs share: a computation, and the lines that case-studies/run reads.
#pragma once

#include <mpi.h>
#include <stdio.h>

// Counts the primes from `from` up to `to` by trial division, so that large numbers cost more.
static inline long count_primes(long from, long to) {
  long primes = 0;
  for (long n = from < 2 ? 2 : from; n < to; n++) {
    long divisor = 2;
    while (divisor * divisor <= n && n % divisor != 0) divisor++;
    primes += divisor * divisor > n;
  }
  return primes;
}

static inline int start_run(int* argc, char*** argv, double* start_time) {
  int rank;
  MPI_Init(argc, argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  *start_time = MPI_Wtime();
  return rank;
}

// The time runs until the last rank is done, and the ranks' counts must add up to `expected`.
static inline int finish_run(int rank, double start_time, long count, long expected) {
  MPI_Allreduce(MPI_IN_PLACE, &count, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
  if (rank == 0) {
    printf("seconds: %.6f\n", MPI_Wtime() - start_time);
    printf("result: count %ld\n", count);
    printf("check: %s\n", count == expected ? "passed" : "FAILED");
  }
  MPI_Finalize();
  return count != expected;
}
