// Expected output: result: 8
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
static int modulus;
static void add_modulo(void *input, void *output, int *count, MPI_Datatype *type) {
  for (int i = 0; i < *count; i++) ((int *)output)[i] = (((int *)input)[i] + ((int *)output)[i]) % modulus;
}
int main(int argc, char **argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  int local = 4 + rank, global = 0;
  double total = 0;
  MPI_Op operation;
  MPI_Op_create(add_modulo, 1, &operation);
  for (int step = 0; step < 4; step++) {
    MPI_Request request;
    modulus = 7;
    usleep(rank == 0 ? 1000 : 30000);
    MPI_Iallreduce(&local, &global, 1, MPI_INT, operation, MPI_COMM_WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    modulus = 100;
    usleep(rank == 0 ? 30000 : 1000);
    total += global;
    MPI_Barrier(MPI_COMM_WORLD);
  }
  if (rank == 0) printf("result: %g\n", total);
  MPI_Finalize();
}
