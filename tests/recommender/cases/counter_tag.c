// Expected output: tag 1
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>
#define NEXT_ID __COUNTER__
int main(int argc, char **argv) {
  int rank, size;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  if (rank == 0) {
    double u[8] = {1, 2};
    usleep(40000 + 0 * NEXT_ID);
    MPI_Send(u, 8, MPI_DOUBLE, 1, NEXT_ID, MPI_COMM_WORLD);
    
  } else {
    double in[8] = {0};
    MPI_Status status;
    MPI_Recv(in, 8, MPI_DOUBLE, 0, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
    printf("tag %d\n", status.MPI_TAG);
    usleep(40000);
  }
  MPI_Finalize();
}
