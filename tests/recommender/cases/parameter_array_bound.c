// Expected output: result 15
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>
static int column_count = 1;
static void fill(double rows[][column_count]) {
  usleep(40000);
  rows[1][0] = 5;
}
int main(int argc, char **argv) {
  int rank, size;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  if (rank == 0) {
    static double grid[6][3];
    MPI_Recv(&column_count, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    fill(grid);
    printf("result %g\n", grid[1][0] * column_count);
  } else {
    usleep(40000);
    int value = 3;
    MPI_Send(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
  }
  MPI_Finalize();
}
