/* Two ranks. In each scenario, rank 0 is DELAY_MS late and rank 1 waits for it.
   Prints the name of each scenario that this MPI supports, and the expected kind of wait. */
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "work.h"

#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
#define HAS_MPI_4
#define PERSISTENT(name) MPI_##name##_init
#else
#include <mpi-ext.h>
#define PERSISTENT(name) MPIX_##name##_init
#endif

enum { DELAY_MS = 100, LARGE_COUNT = 1 << 18 };
static int rank, peer, input[LARGE_COUNT], output[LARGE_COUNT];
static MPI_Comm ring, graph, one_way;
static MPI_Request requests[2];
static MPI_File file;

__attribute__((noipa)) static void delay_rank_0(void) {
  if (rank == 0) work(DELAY_MS);
}

static void check_value(int actual, int expected) {
  if (actual == expected) return;
  fprintf(stderr, "rank %d: expected %d, got %d\n", rank, expected, actual);
  MPI_Abort(MPI_COMM_WORLD, 1);
}

static void run_neighbor_cartesian(void) {
  delay_rank_0();
  MPI_Neighbor_alltoall(input, 1, MPI_INT, output, 1, MPI_INT, ring);
  check_value(output[0], peer);
}

static void run_neighbor_graph(void) {
  int count = 3, displacement = 0;
  delay_rank_0();
  MPI_Neighbor_allgatherv(input, count, MPI_INT, output, &count, &displacement, MPI_INT, graph);
  check_value(output[2], peer);
}

static void run_neighbor_one_way(void) {
  int count = 2;
  MPI_Aint displacement = 0;
  MPI_Datatype type = MPI_INT;
  delay_rank_0();
  MPI_Neighbor_alltoallw(input, &count, &displacement, &type, output, &count, &displacement, &type,
                         one_way);
}

static void run_neighbor_nonblocking(void) {
  int counts[] = {1, 1}, displacements[] = {0, 1};
  delay_rank_0();
  MPI_Ineighbor_alltoallv(input, counts, displacements, MPI_INT, output, counts, displacements,
                          MPI_INT, ring, requests);
  MPI_Wait(requests, MPI_STATUS_IGNORE);
}

static void start_twice_and_free(void) {
  for (int iteration = 0; iteration < 2; iteration++) {
    if (iteration == 1) delay_rank_0();
    MPI_Start(requests);
    MPI_Wait(requests, MPI_STATUS_IGNORE);
  }
  MPI_Request_free(requests);
}

static void run_neighbor_persistent(void) {
  PERSISTENT(Neighbor_allgather)(input, 1, MPI_INT, output, 1, MPI_INT, ring, MPI_INFO_NULL, requests);
  start_twice_and_free();
}

static void run_persistent_collective(void) {
  PERSISTENT(Allreduce)(input, output, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, MPI_INFO_NULL, requests);
  start_twice_and_free();
  check_value(output[0], 1);
}

/* The ranks start the two collectives in opposite orders. */
static void run_persistent_out_of_order(void) {
  PERSISTENT(Barrier)(MPI_COMM_WORLD, MPI_INFO_NULL, &requests[0]);
  PERSISTENT(Bcast)(output, 1, MPI_INT, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &requests[1]);
  MPI_Start(&requests[rank]);
  delay_rank_0();
  MPI_Start(&requests[peer]);
  MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
  MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
  MPI_Request_free(&requests[0]);
  MPI_Request_free(&requests[1]);
}

static void run_nonblocking_duplicate(void) {
  MPI_Comm copy;
  delay_rank_0();
  MPI_Comm_idup(MPI_COMM_WORLD, &copy, requests);
  MPI_Wait(requests, MPI_STATUS_IGNORE);
  MPI_Barrier(copy);
  MPI_Comm_free(&copy);
}

static void run_request_status(void) {
  int done = 0;
  delay_rank_0();
  MPI_Irecv(output, 1, MPI_INT, peer, 0, MPI_COMM_WORLD, requests);
  MPI_Send(input, 1, MPI_INT, peer, 0, MPI_COMM_WORLD);
  while (!done) MPI_Request_get_status(requests[0], &done, MPI_STATUS_IGNORE);
  MPI_Wait(requests, MPI_STATUS_IGNORE);
}

static void run_file_resize(void) {
  delay_rank_0();
  MPI_File_set_size(file, 64);
}

#ifdef HAS_MPI_4
static void run_send_receive(void) {
  delay_rank_0();
  MPI_Isendrecv(input, 2, MPI_INT, peer, 7, output, 2, MPI_INT, peer, 7, MPI_COMM_WORLD, requests);
  MPI_Wait(requests, MPI_STATUS_IGNORE);
  check_value(output[1], peer);
}

static void run_send_receive_replace(void) {
  output[0] = rank;
  delay_rank_0();
  MPI_Isendrecv_replace(output, 1, MPI_INT, peer, 8, peer, 8, MPI_COMM_WORLD, requests);
  MPI_Wait(requests, MPI_STATUS_IGNORE);
  check_value(output[0], peer);
}

static void* mark_last_partition(void* unused) {
  delay_rank_0();
  MPI_Pready(3, requests[0]);
  return unused;
}

static void transfer_partitions(int uses_thread) {
  int list[] = {2};
  if (rank == 0) MPI_Psend_init(input, 4, 8, MPI_INT, 1, 5, MPI_COMM_WORLD, MPI_INFO_NULL, requests);
  if (rank == 1) MPI_Precv_init(output, 4, 8, MPI_INT, 0, 5, MPI_COMM_WORLD, MPI_INFO_NULL, requests);
  MPI_Start(requests);
  if (rank == 0) {
    pthread_t thread;
    MPI_Pready_range(0, 1, requests[0]);
    MPI_Pready_list(1, list, requests[0]);
    if (uses_thread) {
      pthread_create(&thread, NULL, mark_last_partition, NULL);
      pthread_join(thread, NULL);
    } else {
      mark_last_partition(NULL);
    }
  }
  MPI_Wait(requests, MPI_STATUS_IGNORE);
  MPI_Request_free(requests);
  if (rank == 1) check_value(output[31], 0);
}
static void run_partitioned(void) { transfer_partitions(0); }
static void run_partitioned_by_thread(void) { transfer_partitions(1); }
#endif

#if MPI_VERSION >= 4
static void run_large_collective(void) {
  delay_rank_0();
  MPI_Allreduce_c(input, output, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  check_value(output[0], 1);
}

static void run_large_vector_collective(void) {
  MPI_Count counts[] = {5, 5};
  MPI_Aint displacements[] = {0, 5};
  delay_rank_0();
  MPI_Alltoallv_c(input, counts, displacements, MPI_INT, output, counts, displacements, MPI_INT,
                  MPI_COMM_WORLD);
  check_value(output[9], 1);
}

static void run_large_receive(void) {
  delay_rank_0();
  if (rank == 0) MPI_Send_c(input, 11, MPI_INT, 1, 0, MPI_COMM_WORLD);
  if (rank == 1) MPI_Recv_c(output, 11, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void run_large_send(void) {
  delay_rank_0();
  if (rank == 1) MPI_Issend_c(input, LARGE_COUNT, MPI_INT, 0, 0, MPI_COMM_WORLD, requests);
  if (rank == 0) MPI_Irecv(output, LARGE_COUNT, MPI_INT, 1, 0, MPI_COMM_WORLD, requests);
  MPI_Wait(requests, MPI_STATUS_IGNORE);
}
#endif

#define RUN_SCENARIO(name, kind)              \
  do {                                        \
    MPI_Barrier(MPI_COMM_WORLD);              \
    run_##name();                             \
    if (rank == 0) puts("run_" #name " " kind); \
  } while (0)

int main(int argc, char** argv) {
  int level, size = 2, periodic = 1, degrees[] = {1, 2}, edges[] = {1, 0};
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  peer = 1 - rank;
  for (int index = 0; index < LARGE_COUNT; index++) input[index] = rank;
  MPI_Cart_create(MPI_COMM_WORLD, 1, &size, &periodic, 0, &ring);
  MPI_Graph_create(MPI_COMM_WORLD, 2, degrees, edges, 0, &graph);
  MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, rank, &peer, MPI_UNWEIGHTED, peer, &peer,
                                 MPI_UNWEIGHTED, MPI_INFO_NULL, 0, &one_way);
  MPI_File_open(MPI_COMM_WORLD, "waits.data", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);

  RUN_SCENARIO(neighbor_cartesian, "wait-at-nxn");
  RUN_SCENARIO(neighbor_graph, "wait-at-nxn");
  RUN_SCENARIO(neighbor_one_way, "wait-at-nxn");
  RUN_SCENARIO(neighbor_nonblocking, "wait-at-nonblocking-collective");
  RUN_SCENARIO(neighbor_persistent, "wait-at-nonblocking-collective");
  RUN_SCENARIO(persistent_collective, "wait-at-nonblocking-collective");
  RUN_SCENARIO(persistent_out_of_order, "wait-at-nonblocking-collective");
  RUN_SCENARIO(nonblocking_duplicate, "wait-at-creation");
  RUN_SCENARIO(request_status, "late-sender");
  RUN_SCENARIO(file_resize, "collective-io-wait");
#ifdef HAS_MPI_4
  RUN_SCENARIO(send_receive, "late-sender");
  RUN_SCENARIO(send_receive_replace, "late-sender");
  RUN_SCENARIO(partitioned, "late-sender");
  RUN_SCENARIO(partitioned_by_thread, "late-sender");
#endif
#if MPI_VERSION >= 4
  RUN_SCENARIO(large_collective, "wait-at-nxn");
  RUN_SCENARIO(large_vector_collective, "wait-at-nxn");
  RUN_SCENARIO(large_receive, "late-sender");
  RUN_SCENARIO(large_send, "late-receiver");
#endif
  MPI_File_close(&file);
  MPI_Finalize();
}
