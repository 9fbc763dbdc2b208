// Expected output: result: 3
// Options: FLAGS=-DCLAMP
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#ifdef CLAMP
static void clamp_values(double *u) { for (int i = 0; i < 8; i++) u[i] = u[i] > 1 ? 1 : u[i]; }
#else
static void clamp_values(double *u) { (void)u; }
#endif
static void simulate_work(void) { usleep(30000); }
int main(int argc, char **argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 0) {
    double u[8] = {5, 5, 5};
    simulate_work();
    clamp_values(u);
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
