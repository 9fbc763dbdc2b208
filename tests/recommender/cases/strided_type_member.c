// Expected output: result: 3
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
typedef struct { double pos[3], vel[3]; } Particle;
static void raise_particles(Particle *p, int n) {
  usleep(30000);
  for (int i = 1; i < n; i++) p[i].pos[2] += 1; /* particle 0 is fixed */
}
int main(int argc, char **argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 0) {
    Particle *p = calloc(4, sizeof *p);
    MPI_Datatype height_type;
    MPI_Type_vector(4, 1, 6, MPI_DOUBLE, &height_type);
    MPI_Type_commit(&height_type);
    raise_particles(p, 4);
    MPI_Send(&p[0].pos[2], 1, height_type, 1, 0, MPI_COMM_WORLD);
  } else {
    double in[4], sum = 0;
    MPI_Recv(in, 4, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (int i = 0; i < 4; i++) sum += in[i];
    printf("result: %g\n", sum);
    usleep(30000);
  }
  MPI_Finalize();
}
