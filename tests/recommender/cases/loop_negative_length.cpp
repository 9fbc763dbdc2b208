// Expected output: result: 7
// Options: RANKS=5
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>
#include <vector>
int main(int argc, char **argv) {
  int rank, size;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  std::vector<double> out(20000, rank), in(20000);
  double sum = 0;
  /* Each rank sends to the lower ranks that are not its two nearest. */
  for (int r = 0; r < rank - 2; r++) MPI_Send(out.data(), 20000, MPI_DOUBLE, r, 0, MPI_COMM_WORLD);
  if (rank == 0) usleep(60000);
  for (int r = rank + 3; r < size; r++) {
    MPI_Recv(in.data(), 20000, MPI_DOUBLE, r, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    sum += in[0];
  }
  if (rank == 1) usleep(60000);
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 0) printf("result: %g\n", sum);
  MPI_Finalize();
}
