// Expected output: result 9
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>
int main(int argc, char **argv) {
  int rank, size;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  if (rank == 0) {
    static int grid[18];
    int stride = 1, j = 0;
    MPI_Recv(&stride, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    #pragma omp parallel for linear(j : stride)
    for (int i = 0; i < 4; i++) {
      usleep(20000);
      grid[j] = i;
      j += 3;
    }
    printf("result %d\n", grid[9] * stride);
  } else {
    usleep(40000);
    int value = 3;
    MPI_Send(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
  }
  MPI_Finalize();
}
