/* Two threads exchange 20000 messages each with their own rank. Each request completes once, on the
   thread that started it, although MPI reuses handles between threads and shares them among sends. */
#include <mpi.h>
#include <omp.h>

int main(int argc, char** argv) {
  int level;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
#pragma omp parallel num_threads(2)
  for (int step = 0, tag = omp_get_thread_num(); step < 20000; step++) {
    char input[2000] = {0}, output[2000];
    const int count = step % 2 == 0 ? 8 : 2000;
    MPI_Request requests[2];
    MPI_Irecv(output, count, MPI_CHAR, 0, tag, MPI_COMM_WORLD, &requests[0]);
    MPI_Isend(input, count, MPI_CHAR, 0, tag, MPI_COMM_WORLD, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  }
  MPI_Finalize();
}
