/* Every receive is posted before its send, so no message of the run shows whether a send of this size
   waits for its receiver. With produce() four times as fast, the run gains 300 ms if it does not,
   and 100 ms if it does. */
#include <mpi.h>
#include <stdlib.h>
#include <unistd.h>

static char data[1 << 20];

__attribute__((noinline)) static void produce(void) { usleep(400000); }
__attribute__((noinline)) static void consume(void) { usleep(300000); }

int main(int argc, char **argv) {
  int rank, bytes = atoi(argv[1]);
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 0) produce(), MPI_Send(data, bytes, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
  consume();
  if (rank == 1) MPI_Recv(data, bytes, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Finalize();
}
