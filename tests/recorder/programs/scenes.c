/* Long-running situations, chosen by the first argument. Most go on until a file `stop` exists. */
#include <mpi.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "work.h"

static int rank, size, item;

static int goes_on(void) {
  int going = access("stop", F_OK) != 0;
  MPI_Bcast(&going, 1, MPI_INT, 0, MPI_COMM_WORLD);
  return going;
}

__attribute__((noinline)) static void dawdle(void) {
  while (access("stop", F_OK) != 0) work(10);
}

/* Rank 1 waits for rank 0, and the others for both. */
__attribute__((noinline)) static void straggler(void) {
  for (int i = 0; i < 3; i++) {
    if (rank == 0 && i == 2) dawdle();
    if (rank == 0) MPI_Send(&item, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
    if (rank == 1) MPI_Recv(&item, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* @straggler */
  }
  MPI_Barrier(MPI_COMM_WORLD);
}

static void deadlock(void) {
  if (rank == 0) MPI_Recv(&item, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* @first */
  if (rank == 1) MPI_Ssend(&item, 1, MPI_INT, 0, 1, MPI_COMM_WORLD);                   /* @second */
}

/* Rank 1 waits 20 ms a step. Tag 1 is received three steps after it is sent, so some are always under way. */
static void steps(void) {
  for (int step = 0; step < 3 || goes_on(); step++) {
    MPI_Request request;
    if (rank == 0) {
      MPI_Send(&item, 1, MPI_INT, 1, 1, MPI_COMM_WORLD);
      work(20);
      MPI_Send(&item, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
    } else {
      if (step >= 3) MPI_Recv(&item, 1, MPI_INT, 0, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      MPI_Irecv(&item, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &request);
      MPI_Wait(&request, MPI_STATUS_IGNORE); /* @steps */
    }
  }
  for (int i = 0; i < 3 && rank == 1; i++) MPI_Recv(&item, 1, MPI_INT, 0, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

__attribute__((noinline)) static void left(void) {
  MPI_Barrier(MPI_COMM_SELF);
  item++;
}
__attribute__((noinline)) static void right(void) {
  int copy = item;
  MPI_Bcast(&copy, 1, MPI_INT, 0, MPI_COMM_SELF);
}
static void flurry(void) {
  for (int i = 0; i < 5000; i++) left(), right();
}

/* One parallel region for the whole run. Thread 0 is late at every barrier. */
static void team(void) {
  int going = 1;
#pragma omp parallel num_threads(2) /* @team */
  while (going) {
#pragma omp barrier
#pragma omp master
    {
      work(20);
      going = goes_on();
    }
#pragma omp barrier
  }
}

int main(int argc, char **argv) {
  int level;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &level);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  if (!strcmp(argv[1], "straggler")) straggler();
  if (!strcmp(argv[1], "deadlock")) deadlock();
  if (!strcmp(argv[1], "steps")) steps();
  if (!strcmp(argv[1], "team")) team();
  while (!strcmp(argv[1], "busy") && goes_on()) flurry();
  for (int i = 0; !strcmp(argv[1], "flood") && i < 40; i++) flurry(), MPI_Barrier(MPI_COMM_WORLD);
  if (!strcmp(argv[1], "crash")) {
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 1) raise(SIGKILL);
    MPI_Barrier(MPI_COMM_WORLD);
  }
  MPI_Finalize();
  return 0;
}
