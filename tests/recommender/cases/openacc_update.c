// Expected output: result: 8
// The send must stay below the `acc` directives, which matters only on a device.
// Options: FLAGS=-fopenacc
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
static double u[8], v[8];
static void simulate_work(void) { usleep(30000); v[0] = 1; }
int main(int argc, char **argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 0) {
    #pragma acc enter data copyin(u)
    #pragma acc parallel loop present(u) async(1)
    for (int i = 0; i < 8; i++) u[i] = 1;
    simulate_work();
    #pragma acc wait(1)
    #pragma acc update self(u)
    MPI_Send(u, 8, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD);
  } else {
    double in[8], sum = 0;
    MPI_Recv(in, 8, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (int i = 0; i < 8; i++) sum += in[i];
    printf("result: %g\n", sum);
    usleep(30000);
  }
  MPI_Finalize();
}
