// Expected output: invalid neighbor
// Options: ARGS=1 COMPARE_ARGS=5 EXPECTED_STATUS=3
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
static void solve(int neighbor, int size) {
  int error_count = 0;
  if (neighbor < 0) error_count++;
  if (neighbor >= size) error_count++;
  if (error_count > 0) {
    puts("invalid neighbor");
    fflush(stdout);
    MPI_Abort(MPI_COMM_WORLD, 3);
  }
  usleep(40000);
}
int main(int argc, char **argv) {
  int rank, size;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  if (rank == 0) {
    double u[8] = {1, 2};
    int destination = atoi(argv[1]);
    solve(destination, size);
    MPI_Send(u, 8, MPI_DOUBLE, destination, 0, MPI_COMM_WORLD);
  }
  if (rank == 1) {
    double in[8] = {0};
    MPI_Recv(in, 8, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    printf("result %g\n", in[0] + in[1]);
    usleep(40000);
  }
  MPI_Finalize();
}
