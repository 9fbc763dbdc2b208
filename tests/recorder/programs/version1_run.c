// The program of tests/recorder/data/version1_records.tar.gz. It ends in a deadlock.
#include <fcntl.h>
#include <mpi.h>
#include <omp.h>
#include <pthread.h>
#include <unistd.h>

static void* sleep_briefly(void* unused) {
  usleep(2000);
  return unused;
}

int main(int argc, char** argv) {
  int rank, provided, value = 0, sum = 0;
  MPI_Request request;
  MPI_Win window;
  pthread_t thread;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 0) {
    usleep(50000);
    MPI_Send(&value, 1, MPI_INT, 1, 7, MPI_COMM_WORLD);
  } else {
    MPI_Irecv(&value, 1, MPI_INT, 0, 7, MPI_COMM_WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  }
  MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  MPI_Win_create(&value, sizeof value, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
  MPI_Win_fence(0, window);
  MPI_Put(&sum, 1, MPI_INT, 1 - rank, 0, 1, MPI_INT, window);
  MPI_Win_fence(0, window);
  MPI_Win_free(&window);
#pragma omp parallel num_threads(2)
  {
#pragma omp critical
    ++sum;
#pragma omp task depend(out : sum)
    usleep(1000);
#pragma omp barrier
  }
  pthread_create(&thread, NULL, sleep_briefly, NULL);
  pthread_join(thread, NULL);
  if (write(open("output", O_WRONLY | O_CREAT, 0644), "data", 4) != 4) return 1;
  MPI_Recv(&value, 1, MPI_INT, 1 - rank, 9, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}
