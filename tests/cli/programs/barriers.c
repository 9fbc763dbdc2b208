// Usage: barriers SELF_BARRIER_COUNT SLEEP_MS [abort | fail | prepare]
// The two ranks take turns to be late for a barrier. `prepare` takes a second before MPI_Init.
#include <mpi.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv) {
  const long self_barrier_count = atol(argv[1]);
  const int sleep_ms = atoi(argv[2]);
  const char *ending = argc > 3 ? argv[3] : "";
  int rank;
  if (strcmp(ending, "prepare") == 0) sleep(1);
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (long index = 0; index < self_barrier_count; index++) MPI_Barrier(MPI_COMM_SELF);
  if (strcmp(ending, "abort") == 0) abort();
  for (int step = 0; step < 20; step++) {
    usleep(step % 2 == rank ? sleep_ms * 1000 : 0);
    MPI_Barrier(MPI_COMM_WORLD);
  }
  MPI_Finalize();
  return strcmp(ending, "fail") == 0 && rank == 1 ? 3 : 0;
}
