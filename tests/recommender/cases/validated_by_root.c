// Options: ARGS=1 COMPARE_ARGS=0 EXPECTED_STATUS=3
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
static void check_input(int block_size) {
  usleep(40000);
  if (block_size <= 0) MPI_Abort(MPI_COMM_WORLD, 3);
}
static int partition(int block_size) {
  int count = 1000 / block_size;
  usleep(39000 + count);
  return count;
}
int main(int argc, char **argv) {
  int rank, size;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  int block_size = atoi(argv[1]), block_count = 0;
  if (rank == 1) check_input(block_size);
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 0) block_count = partition(block_size);
  if (block_count > 5000) puts("large");
  MPI_Finalize();
}
