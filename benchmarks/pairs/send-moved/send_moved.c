// Rank 0 sends a limit only after its own count, so the two ranks take turns.
#include <stdlib.h>

#include "work.h"

int main(int argc, char** argv) {
  double start_time;
  const int rank = start_run(&argc, &argv, &start_time);
  const int steps = argc > 1 ? atoi(argv[1]) : 60;
  long count = 0;
  for (int step = 0; step < steps; step++) {
    long limit = 50000, reply;
    if (rank == 0) {
      count += count_primes(limit, 70000);
      MPI_Send(&limit, 1, MPI_LONG, 1, 0, MPI_COMM_WORLD);
      MPI_Recv(&reply, 1, MPI_LONG, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      count += reply;
    } else {
      MPI_Recv(&limit, 1, MPI_LONG, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      reply = count_primes(0, limit);
      MPI_Send(&reply, 1, MPI_LONG, 0, 0, MPI_COMM_WORLD);
    }
  }
  return finish_run(rank, start_time, count, 6935L * steps);
}
