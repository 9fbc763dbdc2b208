// Expected output: result 4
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
    std::vector<double> u(2, 1), v(2, 5);
    for (double &x : u) {
      if (&x == u.data()) u.swap(v);
      for (int i = 0; i < 2; i++) x += 1 + usleep(10000);
      MPI_Send(v.data(), 2, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD);
      break;
    }
  } else {
    double in[8] = {0};
    MPI_Recv(in, 8, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    printf("result %g\n", in[0] + in[1]);
    usleep(40000);
  }
  MPI_Finalize();
}
