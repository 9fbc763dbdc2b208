// Expected output: checkpoint written
// Options: ARGS=1 COMPARE_ARGS=5 EXPECTED_STATUS=3
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
static void write_checkpoint(void) {
  FILE *file = fopen("checkpoint", "w");
  fputs("state", file);
  fclose(file);
  puts("checkpoint written");
  fflush(stdout);
}
static void relax(void) { usleep(40000); }
static double advance(double step) {
  if (step > 1) MPI_Abort(MPI_COMM_WORLD, 3);
  usleep(40000);
  return step;
}
int main(int argc, char **argv) {
  int rank, size;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  double step = atof(argv[1]);
  int token = 0;
  if (rank == 0) {
    MPI_Recv(&token, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    advance(step);
  }
  if (rank == 1) {
    relax();
    write_checkpoint();
    MPI_Send(&token, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
  }
  MPI_Finalize();
}
