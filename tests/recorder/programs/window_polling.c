/* Usage: window_polling sync | fetch | get | spin | counter | request
   Rank 1 sets a flag after 300 ms. Expected: with the first four, rank 0 loses that time in its
   loop. With "counter" its loop updates the window and is no wait. With "request", each MPI_Wait
   completes a transfer. */
#include <mpi.h>
#include <string.h>
#include <unistd.h>

#include "process/compute.h"

int main(int argc, char **argv) {
  const char *mode = argv[1];
  int rank, value = 0, one = 1;
  volatile int *flag;
  MPI_Win window;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Win_allocate_shared(8, 4, MPI_INFO_NULL, MPI_COMM_WORLD, &flag, &window);
  flag[0] = flag[1] = 0;
  MPI_Win_lock_all(0, window);
  MPI_Barrier(MPI_COMM_WORLD);
  if (strcmp(mode, "request") == 0) {
    for (int step = 0; step < 2000; step++) {
      MPI_Request requests[2];
      MPI_Rput(&one, 1, MPI_INT, 1 - rank, 0, 1, MPI_INT, window, &requests[0]);
      MPI_Rget(&value, 1, MPI_INT, 1 - rank, 1, 1, MPI_INT, window, &requests[1]);
      MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
      MPI_Waitall(1, &requests[1], MPI_STATUSES_IGNORE);
    }
  } else if (rank == 1) {
    compute(300);
    MPI_Accumulate(&one, 1, MPI_INT, 0, 0, 1, MPI_INT, MPI_SUM, window);
    MPI_Win_flush(0, window);
  } else if (strcmp(mode, "spin") == 0) {
    while (!*flag) MPI_Win_sync(window); /* @spin */
  } else {
    while (!*flag) {
      if (strcmp(mode, "sync") == 0) {
        MPI_Win_sync(window);
      } else {
        if (strcmp(mode, "get") == 0) MPI_Get(&value, 1, MPI_INT, 0, 0, 1, MPI_INT, window);
        else MPI_Fetch_and_op(&one, &value, MPI_INT, 0, 1, strcmp(mode, "fetch") == 0 ? MPI_NO_OP : MPI_SUM, window);
        MPI_Win_flush(0, window);
      }
      usleep(200); /* @sleep */
    }
  }
  MPI_Win_unlock_all(window);
  MPI_Win_free(&window);
  MPI_Finalize();
}
