// Expected output: result 5
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>
int main(int argc, char **argv) {
  int rank, size;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  if (rank == 0) {
    MPI_Status statuses[2] = {{0}};
    int slot = 0;
    MPI_Recv(&slot, 1, MPI_INT, 1, 5, MPI_COMM_WORLD, &statuses[slot]);
    usleep(20000);
    MPI_Recv(NULL, 0, MPI_INT, 1, 6, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    usleep(30000);
    printf("result %d\n", statuses[0].MPI_TAG);
  } else {
    usleep(40000);
    int value = 1;
    MPI_Send(&value, 1, MPI_INT, 0, 5, MPI_COMM_WORLD);
    MPI_Send(NULL, 0, MPI_INT, 0, 6, MPI_COMM_WORLD);
  }
  MPI_Finalize();
}
