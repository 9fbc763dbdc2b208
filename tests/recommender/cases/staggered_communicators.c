// Expected output: result: 12
// Options: ARGS=0 COMPARE_ARGS=1
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
int main(int argc, char **argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  int one = 1, first_sum, second_sum, is_swapped = atoi(argv[1]) && rank % 2;
  double total = 0;
  MPI_Comm first = is_swapped ? MPI_COMM_SELF : MPI_COMM_WORLD;
  MPI_Comm second = is_swapped ? MPI_COMM_WORLD : MPI_COMM_SELF;
  for (int step = 0; step < 4; step++) {
    usleep(rank == 0 ? 1000 : 30000);
    MPI_Allreduce(&one, &first_sum, 1, MPI_INT, MPI_SUM, first);
    usleep(rank == 0 ? 30000 : 1000);
    total += first_sum;
    MPI_Allreduce(&one, &second_sum, 1, MPI_INT, MPI_SUM, second);
    total += second_sum;
    MPI_Barrier(MPI_COMM_WORLD);
  }
  if (rank == 0) printf("result: %g\n", total);
  MPI_Finalize();
}
