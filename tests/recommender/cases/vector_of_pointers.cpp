// Expected output: result: 1
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <vector>
static void update_fields(std::vector<double*>& f) { usleep(30000); for (double* p : f) p[0] = 1; }
int main(int argc, char **argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 0) {
    double u[4] = {};
    std::vector<double*> fields;
    fields.emplace_back(u);
    update_fields(fields);
    MPI_Send(u, 4, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD);
  } else {
    double in[4], sum = 0;
    MPI_Recv(in, 4, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (int i = 0; i < 4; i++) sum += in[i];
    printf("result: %g\n", sum);
    usleep(30000);
  }
  MPI_Finalize();
}
