// A master that can feed only some of its workers. There are more ranks than a small machine has
// cores, so timed sleeps stand in for computation.
#include <stdlib.h>
#include <time.h>

#include "work.h"

static void file_result(void) { nanosleep(&(struct timespec){0, 4000000}, NULL); }

static void solve(void) { nanosleep(&(struct timespec){0, 10000000}, NULL); }

static void master(int jobs) {
  int size, next = 0, job;
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  for (int worker = 1; worker < size; worker++, next++) {
    MPI_Send(&next, 1, MPI_INT, worker, 0, MPI_COMM_WORLD);
  }
  for (int done = 0; done < jobs; done++, next++) {
    MPI_Status status;
    MPI_Recv(&job, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &status);
    MPI_Send(&next, 1, MPI_INT, status.MPI_SOURCE, 0, MPI_COMM_WORLD);
    file_result();
  }
}

static long worker(int jobs) {
  for (long solved = 0;; solved++) {
    int job;
    MPI_Recv(&job, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (job >= jobs) return solved;
    solve();
    MPI_Send(&job, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
  }
}

int main(int argc, char** argv) {
  double start_time;
  const int rank = start_run(&argc, &argv, &start_time);
  const int jobs = argc > 1 ? atoi(argv[1]) : 100;
  if (rank == 0) master(jobs);
  return finish_run(rank, start_time, rank == 0 ? 0 : worker(jobs), jobs);
}
