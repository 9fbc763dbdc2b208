// Expected output: result: 6
// Options: RANKS=3
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
enum { N = 20000 };
static double copy[N];
int main(int argc, char **argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  double *table, total = 0;
  MPI_Win window;
  MPI_Win_allocate_shared(N * sizeof(double), sizeof(double), MPI_INFO_NULL, MPI_COMM_WORLD, &table, &window);
  MPI_Win_lock_all(0, window);
  for (int i = 0; i < N; i++) table[i] = 0;
  MPI_Win_sync(window);
  MPI_Barrier(MPI_COMM_WORLD);
  for (int step = 0; step < 4; step++) {
    if (rank == 0) {
      MPI_Win_sync(window);
      MPI_Send(table, N, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD);
      MPI_Send(NULL, 0, MPI_INT, 2, 0, MPI_COMM_WORLD); /* rank 2 may now overwrite the window */
      usleep(30000);
    } else if (rank == 1) {
      usleep(30000);
      MPI_Recv(copy, N, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      total += copy[N - 1];
    } else {
      double next = step + 1;
      MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      MPI_Put(&next, 1, MPI_DOUBLE, 0, N - 1, 1, MPI_DOUBLE, window);
      MPI_Win_flush(0, window);
    }
    MPI_Barrier(MPI_COMM_WORLD);
  }
  MPI_Win_unlock_all(window);
  MPI_Win_free(&window);
  if (rank == 1) printf("result: %g\n", total);
  MPI_Finalize();
}
