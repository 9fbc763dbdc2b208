// Expected output: result: 7
// Options: FLAGS='-DINDEX(i,j,n)=((j)*(n)+(i))'
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>
#ifndef INDEX
#define INDEX(i, j, n) ((i) * (n) + (j))
#endif
int main(int argc, char **argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 0) {
    double u[64] = {0};
    int n = 7 + argc;
    usleep(30000);
    for (int i = 1; i < n; i++)
      for (int j = 0; j < n; j++) u[INDEX(i, j, n)] = 1;
    MPI_Send(u, n, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD);
  } else {
    double in[8], sum = 0;
    MPI_Recv(in, 8, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (int i = 0; i < 8; i++) sum += in[i];
    printf("result: %g\n", sum);
    usleep(30000);
  }
  MPI_Finalize();
}
