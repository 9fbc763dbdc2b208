/* Rank 0 polls for a message that comes after 300 ms. The argument says what it does between polls.
   Expected: it waits for those 300 ms, except with "compute". */
#include <mpi.h>
#include <sched.h>
#include <string.h>
#include <unistd.h>

__attribute__((noinline)) static void compute_slice(void) {
  for (volatile int i = 0; i < 6000; i++) continue;
}

int main(int argc, char **argv) {
  int rank, value = 0, is_complete = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 0) {
    const int sleeps = strcmp(argv[1], "sleep") == 0, yields = strcmp(argv[1], "yield") == 0;
    const int computes = strcmp(argv[1], "compute") == 0;
    MPI_Request request;
    MPI_Irecv(&value, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, &request);
    while (!is_complete) {
      MPI_Test(&request, &is_complete, MPI_STATUS_IGNORE); /* @poll */
      if (sleeps) usleep(100);
      if (yields) sched_yield();
      if (computes) compute_slice();
    }
  } else {
    usleep(300000);
    MPI_Send(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
  }
  MPI_Finalize();
}
