/* One program for each communication structure, chosen by the argument. */
#include <mpi.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { STEPS = 8, ITEMS = 30, MESSAGES = 120 };
static int rank, size, value;

static void work(int ms) { nanosleep(&(struct timespec){0, ms * 1000000L}, NULL); }
static void send_to(int peer) { MPI_Send(&value, 1, MPI_INT, peer, 0, MPI_COMM_WORLD); }
static int receive_from(int peer) {
  MPI_Status status;
  MPI_Recv(&value, 1, MPI_INT, peer, 0, MPI_COMM_WORLD, &status);
  return status.MPI_SOURCE;
}

static void farm(void) {
  for (int item = 0; rank == 0 && item < ITEMS + size - 1; item++) {
    int worker = receive_from(MPI_ANY_SOURCE);
    value = item < ITEMS ? 5 + item % 7 : 0;
    send_to(worker);
  }
  while (rank != 0) {
    send_to(0);
    receive_from(0);
    if (value == 0) break;
    work(value);
  }
}

static void on_grid(int axes, int sweeps) {
  int extents[2] = {0, 0}, periodic[2] = {0, 0}, before[2], after[2], incoming;
  MPI_Comm grid;
  MPI_Dims_create(size, axes, extents);
  MPI_Cart_create(MPI_COMM_WORLD, axes, extents, periodic, 0, &grid);
  for (int axis = 0; axis < axes; axis++)
    MPI_Cart_shift(grid, axis, 1, &before[axis], &after[axis]);
  for (int step = 0; step < STEPS; step++) {
    for (int axis = 0; axis < axes && sweeps; axis++) receive_from(before[axis]);
    work(10);
    for (int axis = 0; axis < axes && sweeps; axis++) send_to(after[axis]);
    for (int axis = 0; axis < axes && !sweeps; axis++) {
      MPI_Sendrecv(&value, 1, MPI_INT, after[axis], 0, &incoming, 1, MPI_INT, before[axis], 0, grid,
                   MPI_STATUS_IGNORE);
      MPI_Sendrecv(&value, 1, MPI_INT, before[axis], 0, &incoming, 1, MPI_INT, after[axis], 0, grid,
                   MPI_STATUS_IGNORE);
    }
  }
  MPI_Comm_free(&grid);
}

static void steps(void) {
  for (int step = 0; step < STEPS; step++) {
    work(2 + rank);
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
  }
}

static void at_random(void) {
  unsigned seed = 1;
  for (int message = 0; message < MESSAGES; message++) {
    int from = rand_r(&seed) % size;
    int to = (from + 1 + rand_r(&seed) % (size - 1)) % size;
    if (rank == from) send_to(to);
    if (rank == to) receive_from(from);
  }
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  const char* name = argc > 1 ? argv[1] : "";
  if (strcmp(name, "farm") == 0) farm();
  if (strcmp(name, "pipeline") == 0) on_grid(1, 1);
  if (strcmp(name, "wavefront") == 0) on_grid(2, 1);
  if (strcmp(name, "halo") == 0) on_grid(2, 0);
  if (strcmp(name, "steps") == 0) steps();
  if (strcmp(name, "random") == 0) at_random();
  return MPI_Finalize();
}
