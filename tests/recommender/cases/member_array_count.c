// Expected output: result: 4
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
typedef struct { double pos[3], vel[3]; } Particle;
static void accelerate_particles(Particle *p, int n) {
  usleep(30000);
  for (int i = 0; i < n; i++) p[i].vel[0] += 1;
}
int main(int argc, char **argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 0) {
    int n = 3 + argc;
    Particle *p = calloc(n, sizeof *p);
    accelerate_particles(p, n);
    MPI_Send(p[0].pos, 6 * n, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD);
  } else {
    double in[24], sum = 0;
    MPI_Recv(in, 24, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (int i = 0; i < 24; i++) sum += in[i];
    printf("result: %g\n", sum);
    usleep(30000);
  }
  MPI_Finalize();
}
