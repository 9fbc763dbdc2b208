// Expected output: result: 13
// Options: ARGS=12 COMPARE_ARGS=13
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
static int count_local_items(int items, int rank, int size) {
  int count = items / size;
  if (rank < items % size) count++;
  return count;
}
static void prepare_item(int rank) { usleep(rank % 2 ? 9000 : 1000); }
static void finish_item(int rank) { usleep(rank % 2 ? 1000 : 9000); }
int main(int argc, char **argv) {
  int rank, size, items = atoi(argv[1]);
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  int local_count = count_local_items(items, rank, size), max_count = (items + size - 1) / size;
  long one = 1, zero = 0, sum, total = 0;
  for (int i = 0; i < local_count; i++) {
    prepare_item(rank);
    MPI_Allreduce(&one, &sum, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
    finish_item(rank);
    total += sum;
  }
  for (int i = local_count; i < max_count; i++) { /* ranks with fewer items still take part */
    MPI_Allreduce(&zero, &sum, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
    total += sum;
  }
  if (rank == 0) printf("result: %ld\n", total);
  MPI_Finalize();
}
