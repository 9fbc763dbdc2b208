/* Prints the processor time of one MPI call in nanoseconds: the median over batches, which leaves
 * out other load but not the recorder's writing. The rank talks to itself, so nothing waits. */
#include <mpi.h>

#include "batches.h"

static int in, out;

__attribute__((noinline)) static void exchange_messages(void) {
  MPI_Request request;
  MPI_Irecv(&in, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &request);
  MPI_Send(&out, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Allreduce(&in, &out, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
  out++;
}

static void run_batch(int calls) {
  for (int i = 0; i < calls / 4; i++) exchange_messages();
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  print_median(run_batch, 100000);
  MPI_Finalize();
  return 0;
}
