// Expected output: result 5
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>
#include <numeric>
#include <vector>
int main(int argc, char **argv) {
  int rank, size;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  if (rank == 0) {
    double u[8] = {1, 2}, w[8] = {0};
    std::vector<double *> cells(8, w);
    std::iota(cells.begin(), cells.end(), &u[0]);
    for (int i = 0; i < 4; i++) *cells[i] += 1 + usleep(10000);
    MPI_Send(u, 8, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD);
  } else {
    double in[8] = {0};
    MPI_Recv(in, 8, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    printf("result %g\n", in[0] + in[1]);
    usleep(40000);
  }
  MPI_Finalize();
}
