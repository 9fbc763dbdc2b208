// Rank 1 waits most of the run for a late send, but rank 0 never waits for rank 1.
#include <stdlib.h>

#include "work.h"

int main(int argc, char** argv) {
  double start_time;
  const int rank = start_run(&argc, &argv, &start_time);
  const int steps = argc > 1 ? atoi(argv[1]) : 60;
  long count = 0;
  for (int step = 0; step < steps; step++) {
    long limit = 10000;
    if (rank == 0) {
      count += count_primes(limit, 100000);
      MPI_Send(&limit, 1, MPI_LONG, 1, 0, MPI_COMM_WORLD);
    } else {
      MPI_Recv(&limit, 1, MPI_LONG, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      count += count_primes(0, limit);
    }
  }
  return finish_run(rank, start_time, count, 9592L * steps);
}
