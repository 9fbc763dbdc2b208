// Expected output: result: 28
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
enum { N = 20000, STEPS = 8 };
static void fill_buffer(double *u, int step) {
  for (int i = 0; i < N; i++) u[i] = step;
  usleep(4000);
}
int main(int argc, char **argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  double *current = calloc(N, sizeof *current), *next = calloc(N, sizeof *next), sum = 0;
  if (rank == 0) {
    MPI_Request req[2] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
    for (int step = 0; step < STEPS; step++) {
      MPI_Isend(current, N, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD, &req[step % 2]);
      MPI_Wait(&req[(step + 1) % 2], MPI_STATUS_IGNORE); /* frees the other buffer */
      fill_buffer(next, step + 1);
      double *t = current;
      current = next;
      next = t;
    }
    MPI_Waitall(2, req, MPI_STATUSES_IGNORE);
    usleep(1000);
  } else {
    for (int step = 0; step < STEPS; step++) {
      if (step % 2 == 0) usleep(12000);
      MPI_Recv(current, N, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      sum += current[N - 1];
    }
    printf("result: %g\n", sum);
  }
  MPI_Finalize();
}
