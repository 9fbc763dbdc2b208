// The send may start before work() unless limit(), from the test's limit.h, writes the buffer.
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>
#define WRITES(u) for (int i = 0; i < 3; i++) (u)[i] = 1
#include "limit.h"
static void work(void) { usleep(200000); }
int main(int argc, char **argv) {
  int rank;
  double u[8] = {5, 5, 5};
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 0) {
    work();
    limit(u);
    MPI_Send(u, 3, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD);
#ifdef TRACE_STEPS
    printf("sending %g\n", u[0]);
#endif
  } else {
    MPI_Recv(u, 3, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    printf("result: %g\n", u[0] + u[1] + u[2]);
    usleep(200000);
  }
  MPI_Finalize();
}
