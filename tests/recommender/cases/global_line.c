// Expected output: probe 25: 1
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
extern const int probe_id;
int main(int argc, char **argv) {
  int rank, size;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  if (rank == 0) {
    double u[8] = {1, 2};
    usleep(40000);
    MPI_Send(u, 8, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD);
  }
  if (rank == 1) {
    double in[8] = {0};
    MPI_Recv(in, 8, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    printf("probe %d: %g\n", probe_id, in[0]);
    usleep(40000);
  }
  MPI_Finalize();
}
const int probe_id = __LINE__;
