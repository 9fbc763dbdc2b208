/* Ways to start, pause and stop MPI. The argument names one. All but "wildcards" print "sum 1"
   on two ranks. */
#include <mpi.h>
#include <stdio.h>
#include <string.h>

#include "work.h"

__attribute__((noipa)) static void delay_rank_0(int rank) {
  if (rank == 0) work(100);
}

/* Rank 1 waits 100 ms at an N x N collective. */
static void print_sum(MPI_Comm communicator) {
  int rank, sum;
  MPI_Comm_rank(communicator, &rank);
  MPI_Barrier(communicator);
  delay_rank_0(rank);
  MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, communicator);
  if (rank == 0) printf("sum %d\n", sum);
}

#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
static MPI_Session open_session(void) {
  MPI_Session session;
  MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
  return session;
}

static void use_session(MPI_Session session) {
  MPI_Group group;
  MPI_Comm all, copy;
  MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
  MPI_Comm_create_from_group(group, "test", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &all);
  MPI_Comm_dup(all, &copy);
  print_sum(copy);
  MPI_Comm_free(&copy);
  MPI_Comm_free(&all);
  MPI_Group_free(&group);
  MPI_Session_finalize(&session);
}

/* MPICH leaves the status of this request unset. */
static void exchange_with_wildcards(void) {
  int rank, value;
  MPI_Request request;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Barrier(MPI_COMM_WORLD);
  delay_rank_0(rank);
  MPI_Isendrecv(&rank, 1, MPI_INT, 1 - rank, 5, &value, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG,
                MPI_COMM_WORLD, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static int run_mpi_4_mode(const char* mode) {
  if (strcmp(mode, "session") == 0) {
    use_session(open_session());
  } else if (strcmp(mode, "two-sessions") == 0) {
    MPI_Session first = open_session();
    use_session(open_session());
    MPI_Session_finalize(&first);
  } else if (strcmp(mode, "session-in-world") == 0) {
    MPI_Init(NULL, NULL);
    use_session(open_session());
    MPI_Finalize();
  } else if (strcmp(mode, "wildcards") == 0) {
    MPI_Init(NULL, NULL);
    exchange_with_wildcards();
    MPI_Finalize();
  } else {
    return 0;
  }
  return 1;
}
#else
static int run_mpi_4_mode(const char* mode) { return 0; }
#endif

/* Runs inside MPI_Finalize of rank 0, while rank 1 has not called MPI_Finalize yet. */
static int release_server(MPI_Comm self, int key, void* value, void* extra) {
  print_sum(MPI_COMM_WORLD);
  return MPI_SUCCESS;
}

int main(int argc, char** argv) {
  int rank, key;
  if (run_mpi_4_mode(argv[1])) return 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (strcmp(argv[1], "finalize-callback") == 0 && rank == 0) {
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, release_server, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
  } else if (strcmp(argv[1], "pcontrol") == 0) {
    MPI_Pcontrol(0);
    MPI_Bcast(&key, 1, MPI_INT, 0, MPI_COMM_WORLD);
    MPI_Pcontrol(1);
    MPI_Pcontrol(2, "a level with no effect on the recording");
    print_sum(MPI_COMM_WORLD);
  } else {
    print_sum(MPI_COMM_WORLD);
  }
  MPI_Finalize();
}
