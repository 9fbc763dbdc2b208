// Expected output: result 16
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>
int main(int argc, char **argv) {
  int rank, size;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  int out[4] = {1, 2, 3, 4};
  const int peer = 1 - rank;
  if (rank == 1) {
    usleep(40000);
    MPI_Probe(0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  int tag = rank == 0 ? 0 : 7;
  MPI_Status status;
  out[0] = 9;
  MPI_Sendrecv(out, 1, MPI_INT, peer, tag, &tag, 1, MPI_INT, peer, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
  usleep(rank == 0 ? 40000 : 100);
  if (rank == 0) printf("result %d\n", status.MPI_TAG + tag);
  MPI_Finalize();
}
