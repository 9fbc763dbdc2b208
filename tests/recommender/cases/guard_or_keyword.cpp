// Expected output: result: 101
// Options: RANKS=3
#include <mpi.h>
#include <unistd.h>
#include <cstdio>
static void simulate_work(int rank) { usleep(rank == 1 ? 30000 : 100); }
int main(int argc, char** argv) {
  int rank, size, value = 0, received = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  const bool is_idle = rank == 2;
  value = 100 + rank;
  simulate_work(rank);
  if (rank == 0 or is_idle) {
    received = -1;
  } else {
    MPI_Send(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
  }
  if (rank == 0) {
    MPI_Recv(&received, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    std::printf("result: %d\n", received);
    usleep(30000);
  }
  MPI_Finalize();
}
