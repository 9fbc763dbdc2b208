/* Every family of MPI routines, on 4 ranks. Rank 0 prints a sum of all that was received. */
#include <mpi.h>
#include <stdio.h>

static int rank, size, left, right;
static long sum;

static void messages(MPI_Comm comm) {
  int in[40] = {0}, out[40], flag = 0, index, done, indices[40];
  MPI_Request requests[40];
  MPI_Status status;
  MPI_Message message;
  for (int i = 0; i < 40; i++) out[i] = rank * 100 + i;

  for (int i = 0; i < 20; i++) MPI_Irecv(in + i, 1, MPI_INT, left, i % 3, comm, requests + i);
  for (int i = 0; i < 20; i++) MPI_Isend(out + i, 1, MPI_INT, right, i % 3, comm, requests + 20 + i);
  MPI_Waitany(40, requests, &index, MPI_STATUS_IGNORE);
  MPI_Waitsome(40, requests, &done, indices, MPI_STATUSES_IGNORE);
  MPI_Testsome(40, requests, &done, indices, MPI_STATUSES_IGNORE);
  MPI_Testany(40, requests, &index, &flag, &status);
  MPI_Waitall(40, requests, MPI_STATUSES_IGNORE);

  MPI_Sendrecv(out, 2, MPI_INT, right, 5, in + 20, 2, MPI_INT, MPI_ANY_SOURCE, 5, comm, &status);
  sum += status.MPI_SOURCE;
  MPI_Sendrecv_replace(in + 20, 2, MPI_INT, left, 6, right, 6, comm, MPI_STATUS_IGNORE);
  MPI_Send(out, 1, MPI_INT, MPI_PROC_NULL, 0, comm);
  MPI_Recv(in + 22, 1, MPI_INT, MPI_PROC_NULL, 0, comm, MPI_STATUS_IGNORE);

  MPI_Recv_init(in + 23, 1, MPI_INT, left, 7, comm, requests);
  MPI_Send_init(out, 1, MPI_INT, right, 7, comm, requests + 1);
  for (int i = 0; i < 3; i++) {
    MPI_Startall(2, requests);
    for (flag = 0; !flag;) MPI_Testall(2, requests, &flag, MPI_STATUSES_IGNORE);
  }
  MPI_Request_free(requests);
  MPI_Request_free(requests + 1);

  MPI_Issend(out, 3, MPI_INT, right, 8, comm, requests);
  MPI_Mprobe(left, 8, comm, &message, &status);
  MPI_Mrecv(in + 24, 3, MPI_INT, &message, MPI_STATUS_IGNORE);
  MPI_Wait(requests, MPI_STATUS_IGNORE);

  MPI_Irecv(in + 30, 1, MPI_INT, left, 99, comm, requests);
  MPI_Cancel(requests);
  MPI_Wait(requests, &status);
  for (int i = 0; i < 40; i++) sum += in[i];
}

static void collectives(MPI_Comm comm) {
  int n, me, in[8] = {0}, out[8] = {1, 2, 3, 4}, ones[4] = {1, 1, 1, 1}, at[4] = {0, 1, 2, 3};
  int bytes_at[4] = {0, 4, 8, 12};
  MPI_Datatype types[4] = {MPI_INT, MPI_INT, MPI_INT, MPI_INT};
  MPI_Request request;
  MPI_Comm_size(comm, &n);
  MPI_Comm_rank(comm, &me);
  MPI_Barrier(comm);
  MPI_Bcast(out, 4, MPI_INT, n - 1, comm);
  /* Arguments that only the root needs are null elsewhere. */
  MPI_Gatherv(out, 1, MPI_INT, in, me ? NULL : ones, me ? NULL : at, me ? MPI_DATATYPE_NULL : MPI_INT, 0, comm);
  MPI_Scatter(out, 1, me ? MPI_DATATYPE_NULL : MPI_INT, in, 1, MPI_INT, 0, comm);
  MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, in, 1, MPI_INT, comm);
  MPI_Alltoallv(out, ones, at, MPI_INT, in, ones, at, MPI_INT, comm);
  MPI_Alltoallw(out, ones, bytes_at, types, in, ones, bytes_at, types, comm);
  MPI_Reduce_scatter(out, in, ones, MPI_INT, MPI_SUM, comm);
  MPI_Scan(out, in + 1, 1, MPI_INT, MPI_SUM, comm);
  MPI_Iallreduce(out, in + 2, 2, MPI_INT, MPI_SUM, comm, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  for (int i = 0; i < 4; i++) sum += in[i];
}

static void two_groups(MPI_Comm half) {
  MPI_Comm both, merged;
  int value = rank, me;
  MPI_Comm_rank(half, &me);
  MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, rank % 2 ? 2 : 3, 1, &both);
  MPI_Sendrecv_replace(&value, 1, MPI_INT, me, 0, me, 0, both, MPI_STATUS_IGNORE);
  MPI_Bcast(&value, 1, MPI_INT, rank % 2 ? 0 : me == 0 ? MPI_ROOT : MPI_PROC_NULL, both);
  MPI_Intercomm_merge(both, rank % 2, &merged);
  collectives(merged);
  sum += value;
}

static void one_sided(void) {
  int *memory, value = rank, old = 0;
  MPI_Win window;
  MPI_Group world, from, to;
  MPI_Win_allocate(16, 4, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &window);
  memory[0] = memory[1] = 0;
  MPI_Win_fence(0, window);
  MPI_Put(&value, 1, MPI_INT, right, 0, 1, MPI_INT, window);
  MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
  MPI_Comm_group(MPI_COMM_WORLD, &world);
  MPI_Group_incl(world, 1, &left, &from);
  MPI_Group_incl(world, 1, &right, &to);
  MPI_Win_post(from, 0, window);
  MPI_Win_start(to, 0, window);
  MPI_Accumulate(&value, 1, MPI_INT, right, 1, 1, MPI_INT, MPI_SUM, window);
  MPI_Win_complete(window);
  MPI_Win_wait(window);
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Win_lock(MPI_LOCK_EXCLUSIVE, right, 0, window);
  MPI_Fetch_and_op(&value, &old, MPI_INT, right, 1, MPI_SUM, window);
  MPI_Win_unlock(right, window);
  sum += old;
  MPI_Win_free(&window);
}

static void files(void) {
  MPI_File file;
  int value = 0;
  MPI_File_open(MPI_COMM_WORLD, "shared.dat", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
  MPI_File_write_at_all(file, 4 * rank, &rank, 1, MPI_INT, MPI_STATUS_IGNORE);
  MPI_File_sync(file);
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_File_sync(file);
  MPI_File_read_at(file, 4 * rank, &value, 1, MPI_INT, MPI_STATUS_IGNORE);
  MPI_File_close(&file);
  sum += value;
}

int main(int argc, char **argv) {
  MPI_Comm copy, half;
  long total = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  left = (rank + size - 1) % size;
  right = (rank + 1) % size;
  for (int i = 0; i < 2; i++) {
    MPI_Comm_dup(MPI_COMM_WORLD, &copy);
    messages(copy);
    MPI_Comm_free(&copy);
  }
  MPI_Comm_split(MPI_COMM_WORLD, rank % 2, -rank, &half);
  collectives(half);
  collectives(MPI_COMM_SELF);
  if (argc == 1) two_groups(half);
  one_sided();
  files();
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  sum += MPI_Send(&rank, 1, MPI_DATATYPE_NULL, 0, 0, MPI_COMM_WORLD) != MPI_SUCCESS;
  MPI_Reduce(&sum, &total, 1, MPI_LONG, MPI_SUM, 0, MPI_COMM_WORLD);
  if (rank == 0) printf("%ld\n", total);
  MPI_Finalize();
  return 0;
}
