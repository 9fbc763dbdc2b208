// Expected output: result 14
// Options: RANKS=3
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>
static int count_items(void) { usleep(30000); return 1; }
static double smooth(double value) { usleep(60000); return value / 2; }
int main(int argc, char **argv) {
  int rank, size;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  double value = 0, total = 0;
  if (rank == 0) {
    int count = 0;
    MPI_Bcast(&value, 1, MPI_DOUBLE, 2, MPI_COMM_WORLD);
    count = count_items();
    total = smooth(value);
    MPI_Send(&value, count, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD);
  } else if (rank == 1) {
    double copy = 0;
    MPI_Bcast(&value, 1, MPI_DOUBLE, 2, MPI_COMM_WORLD);
    usleep(50000);
    total = value;
    MPI_Recv(&copy, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    printf("result %g\n", copy + total);
    usleep(60000);
  } else {
    usleep(60000);
    value = 7;
    MPI_Bcast(&value, 1, MPI_DOUBLE, 2, MPI_COMM_WORLD);
  }
  MPI_Finalize();
}
