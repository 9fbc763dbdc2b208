// Expected output: result: 3
// Options: FLAGS='-DAPPLY_LIMITER=clamp_values(u)'
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#ifndef APPLY_LIMITER
#define APPLY_LIMITER
#endif
void clamp_values(double *u) { for (int i = 0; i < 8; i++) u[i] = u[i] > 1 ? 1 : u[i]; }
int main(int argc, char **argv) {
  int rank, size;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  if (rank == 0) {
    double u[8] = {5, 5, 5};
    usleep(30000);
    APPLY_LIMITER;
    MPI_Send(u, 8, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD);
  } else {
    double in[8] = {0}, sum = 0;
    MPI_Recv(in, 8, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (int i = 0; i < 8; i++) sum += in[i];
    printf("result: %g\n", sum);
    usleep(30000);
  }
  MPI_Finalize();
}
