// Expected output: result: 66
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
int main(int argc, char **argv) {
  int rank, size;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  const int count = 8;
  if (rank == 0) {
    double edge[8] = {1, 2, 3, 4, 5, 6, 7, 8}, corner[2] = {10, 20};
    usleep(30000);
    MPI_Send(edge, count, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD);
    const int count = 2;
    MPI_Send(corner, count, MPI_DOUBLE, 1, 1, MPI_COMM_WORLD);
  } else {
    double in[10] = {0}, sum = 0;
    MPI_Request request;
    MPI_Irecv(in, count, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, &request);
    MPI_Recv(in + 8, 2, MPI_DOUBLE, 0, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    for (int i = 0; i < 10; i++) sum += in[i];
    printf("result: %g\n", sum);
    usleep(30000);
  }
  MPI_Finalize();
}
