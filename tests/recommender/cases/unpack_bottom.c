// Expected output: sum 15
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>
static double mass;
static void simulate_work(int ms) { usleep(1000 * ms); }
int main(int argc, char **argv) {
  int rank, one = 1, position = 0;
  double packed[5] = {1, 2, 3, 4, 5}, sum = 0;
  MPI_Aint address;
  MPI_Datatype absolute_type, element_type = MPI_DOUBLE;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Get_address(&mass, &address);
  MPI_Type_create_struct(1, &one, &address, &element_type, &absolute_type);
  MPI_Type_commit(&absolute_type);
  for (int step = 0; step < 5; step++) {
    if (rank == 0) {
      simulate_work(30);
      MPI_Unpack(packed, sizeof packed, &position, MPI_BOTTOM, 1, absolute_type, MPI_COMM_WORLD);
      MPI_Send(&mass, 1, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD);
    } else {
      double received;
      MPI_Recv(&received, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      sum += received;
      simulate_work(30);
    }
    MPI_Barrier(MPI_COMM_WORLD);
  }
  if (rank == 1) printf("sum %g\n", sum);
  MPI_Finalize();
}
