// Expected output: result: 20
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <algorithm>
struct Parameters { double time_step; };
static Parameters parameters;
int main(int argc, char **argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  double total = 0, input[2] = {1, 1}, output[2];
  const double &scale = parameters.time_step;
  for (int step = 0; step < 4; step++) {
    if (rank == 0) {
      MPI_Recv(&parameters.time_step, 1, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      usleep(20000);
      std::transform(input, input + 2, output, [=](double x) { return x * scale; });
      total += output[0] + parameters.time_step;
    } else {
      usleep(30000);
      parameters.time_step = step + 1;
      MPI_Send(&parameters.time_step, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD);
    }
    MPI_Barrier(MPI_COMM_WORLD);
  }
  if (rank == 0) printf("result: %g\n", total);
  MPI_Finalize();
}
