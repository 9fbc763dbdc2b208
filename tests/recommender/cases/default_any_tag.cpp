// Expected output: result: 1 2
#include <mpi.h>
#include <unistd.h>
#include <cstdio>
static int receive_value(int source, int tag = MPI_ANY_TAG) {
  int value;
  MPI_Recv(&value, 1, MPI_INT, source, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  return value;
}
static int compute_value() { usleep(30000); return 1; }
int main(int argc, char** argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 0) {
    int second = 2;
    int first = compute_value();
    MPI_Send(&first, 1, MPI_INT, 1, 10, MPI_COMM_WORLD);
    usleep(30000);
    MPI_Send(&second, 1, MPI_INT, 1, 20, MPI_COMM_WORLD);
  } else {
    int a = receive_value(0);
    int b = receive_value(0);
    std::printf("result: %d %d\n", a, b);
    usleep(60000);
  }
  MPI_Finalize();
}
