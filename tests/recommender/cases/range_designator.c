// Expected output: result: 20
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
int main(int argc, char **argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  double total = 0;
  double *levels[2] = {[0 ... 1] = calloc(1, sizeof(double))};
  for (int step = 0; step < 4; step++) {
    if (rank == 0) {
      MPI_Recv(levels[0], 1, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      usleep(20000);
      for (int i = 0; i < 1; i++) total += levels[1][i];
      total += levels[0][0];
    } else {
      usleep(30000);
      levels[0][0] = step + 1;
      MPI_Send(levels[0], 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD);
    }
    MPI_Barrier(MPI_COMM_WORLD);
  }
  if (rank == 0) printf("result: %g\n", total);
  MPI_Finalize();
}
