// Expected output: 1 receives failed
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>
static void simulate_work(int ms) { usleep(1000 * ms); }
int main(int argc, char **argv) {
  int rank, data[8] = {0}, failures = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  for (int step = 0; step < 6; step++) {
    if (rank == 0) {
      simulate_work(30);
      data[0] = step;
      MPI_Send(data, step == 3 ? 8 : 4, MPI_INT, 1, 0, MPI_COMM_WORLD);
    } else {
      int rc = MPI_Recv(data, 4, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      simulate_work(30);
      if (rc != MPI_SUCCESS) failures++;
    }
    MPI_Barrier(MPI_COMM_WORLD);
  }
  if (rank == 1) printf("%d receives failed\n", failures);
  MPI_Finalize();
}
