// Expected output: result: 56
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
enum { N = 20000 };
static double field[N];
int main(int argc, char **argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  double total = 0;
  MPI_Request channel;
  MPI_Send_init(field, N, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD, &channel);
  for (int step = 0; step < 4; step++) {
    if (rank == 0) {
      for (int i = 0; i < N; i++) field[i] = 7;
      MPI_Request active[1] = {channel};
      MPI_Startall(1, active);
      MPI_Waitall(1, active, MPI_STATUSES_IGNORE);
      usleep(20000);
      MPI_Start(&channel);
      usleep(20000);
      MPI_Wait(&channel, MPI_STATUS_IGNORE);
    } else {
      usleep(30000);
      for (int copy = 0; copy < 2; copy++) {
        MPI_Recv(field, N, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        total += field[N - 1];
      }
    }
    MPI_Barrier(MPI_COMM_WORLD);
  }
  MPI_Request_free(&channel);
  if (rank == 1) printf("result: %g\n", total);
  MPI_Finalize();
}
