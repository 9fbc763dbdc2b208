// Expected output: result: 12 11
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
int main(int argc, char **argv) {
  int rank, size;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  int periodic = 1, out[2] = {10 * rank + 1, 10 * rank + 2}, in[2];
  MPI_Comm ring;
  MPI_Cart_create(MPI_COMM_WORLD, 1, &size, &periodic, 0, &ring);
  for (int step = 0; step < 3; step++) {
    usleep(rank ? 20000 : 1000);
    MPI_Neighbor_alltoall(out, 1, MPI_INT, in, 1, MPI_INT, ring);
    usleep(rank ? 1000 : 20000);
  }
  if (rank == 0) printf("result: %d %d\n", in[0], in[1]);
  MPI_Finalize();
}
