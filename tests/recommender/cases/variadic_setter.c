// Expected output: result: 8
// Options: ARGS=2 COMPARE_ARGS=1
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <stdarg.h>
static int has_data;
static void set_option(int key, ...) {
  va_list arguments;
  va_start(arguments, key);
  if (key == 0) has_data = va_arg(arguments, int);
  va_end(arguments);
}
int main(int argc, char **argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  int one = 1, sum, owner_count = atoi(argv[1]);
  double total = 0;
  set_option(0, rank < owner_count);
  for (int step = 0; step < 4; step++) {
    usleep(rank == 0 ? 1000 : 30000);
    if (has_data) {
      MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
      usleep(rank == 0 ? 30000 : 1000);
      total += sum;
    }
    if (!has_data) MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    MPI_Barrier(MPI_COMM_WORLD);
  }
  if (rank == 0) printf("result: %g\n", total);
  MPI_Finalize();
}
