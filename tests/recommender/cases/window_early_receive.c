// Expected output: result: 6
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
enum { N = 20000 };
static double update[N];
int main(int argc, char **argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  double *table, total = 0;
  MPI_Win window;
  MPI_Win_allocate_shared(N * sizeof(double), sizeof(double), MPI_INFO_NULL, MPI_COMM_WORLD, &table, &window);
  MPI_Win_lock_all(0, window);
  table[0] = 0;
  MPI_Win_sync(window);
  MPI_Barrier(MPI_COMM_WORLD);
  for (int step = 0; step < 4; step++) {
    if (rank == 0) {
      MPI_Barrier(MPI_COMM_WORLD); /* rank 1 has read the window */
      usleep(30000);
      MPI_Recv(table, N, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      MPI_Win_sync(window);
    } else {
      MPI_Request request;
      double previous;
      for (int i = 0; i < N; i++) update[i] = step + 1;
      MPI_Isend(update, N, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, &request);
      usleep(5000);
      MPI_Get(&previous, 1, MPI_DOUBLE, 0, 0, 1, MPI_DOUBLE, window);
      MPI_Win_flush(0, window);
      total += previous;
      MPI_Barrier(MPI_COMM_WORLD);
      MPI_Wait(&request, MPI_STATUS_IGNORE);
      for (int i = 0; i < N; i++) update[i] = 0;
      usleep(30000);
    }
    MPI_Barrier(MPI_COMM_WORLD);
  }
  MPI_Win_unlock_all(window);
  MPI_Win_free(&window);
  if (rank == 1) printf("result: %g\n", total);
  MPI_Finalize();
}
