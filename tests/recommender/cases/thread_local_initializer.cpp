// Expected output: result 27
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>
static int order = 1;
thread_local double weight = 2.0 * order;
int main(int argc, char **argv) {
  int rank, size;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  if (rank == 0) {
    double sum = 0;
    MPI_Recv(&order, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (int i = 0; i < 4; i++) {
      usleep(10000);
      sum += weight;
    }
    printf("result %g\n", sum + order);
  } else {
    usleep(40000);
    int value = 3;
    MPI_Send(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
  }
  MPI_Finalize();
}
