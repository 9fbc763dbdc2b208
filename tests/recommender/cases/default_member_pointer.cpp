// Expected output: result: 3
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
struct Field {
  double data[10];
  double* inner = data + 1;  // past the ghost cell
};
static void relax_field(Field& f) {
  usleep(30000);
  for (int i = 0; i < 8; i++) f.inner[i] += 1;
}
int main(int argc, char **argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 0) {
    Field f{};
    relax_field(f);
    MPI_Send(f.data, 4, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD);
  } else {
    double in[4], sum = 0;
    MPI_Recv(in, 4, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (int i = 0; i < 4; i++) sum += in[i];
    printf("result: %g\n", sum);
    usleep(30000);
  }
  MPI_Finalize();
}
