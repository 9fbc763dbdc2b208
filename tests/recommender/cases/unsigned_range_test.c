// Expected output: result: 5
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
static void set_boundary(double *u, size_t n) {
  usleep(30000);
  for (size_t i = 0; i < n; i++) {
    if (i - 1 >= n - 2) u[i] = 5; /* the two ends: i - 1 wraps round at 0 */
  }
}
int main(int argc, char **argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 0) {
    double *u = calloc(16, sizeof *u);
    set_boundary(u, 16);
    MPI_Send(u, 4, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD);
  } else {
    double in[4], sum = 0;
    MPI_Recv(in, 4, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (int i = 0; i < 4; i++) sum += in[i];
    printf("result: %g\n", sum);
    usleep(30000);
  }
  MPI_Finalize();
}
