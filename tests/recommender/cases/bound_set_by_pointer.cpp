// Expected output: result 0
// Options: RANKS=3 ARGS=2 COMPARE_ARGS=-3
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
int main(int argc, char **argv) {
  int rank, size;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  static double rows[4][20000];
  int row_count = 2;
  struct { const char *name; int *value; } options[] = {{"rows", &row_count}};
  if (argc > 1) *options[0].value = atoi(argv[1]);
  if (rank == 0) {
    for (int i = 0; i < row_count; i++) MPI_Send(rows[i], 20000, MPI_DOUBLE, 1 + i % 2, i, MPI_COMM_WORLD);
    usleep(40000);
  } else {
    usleep(rank == 1 ? 40000 : 0);
    for (int i = rank - 1; i < row_count; i += 2) MPI_Recv(rows[i], 20000, MPI_DOUBLE, 0, i, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    usleep(rank == 2 ? 40000 : 0);
  }
  if (rank == 1) printf("result %g\n", rows[0][0]);
  MPI_Finalize();
}
