// batch mpi|openmp INDEX...: runs main_INDEX on each input, and appends to the file `results` the
// lines "start INDEX", "checksum INDEX TEXT" and "error INDEX TEXT". A deadlock ends it by a
// signal.
#define _GNU_SOURCE
#include "driver.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <unistd.h>

enum { input_count = 3, cpu_timeout_us = 700000, wall_timeout_s = 30 };

// `n` and `slow_index`. A message of 1,502 values exceeds the eager limit of shared memory.
static char* mpi_inputs[input_count][2] = {{"4", "0"}, {"9", "0"}, {"1502", "0"}};
static char* openmp_inputs[input_count][2] = {{"12", "0"}, {"37", "36"}, {"64", "21"}};

static int results_file;
static const char* version_index;
static char** input;
static unsigned long checksum;

int record_output(const char* format, unsigned value) {
  (void)format;
  checksum = checksum * 1000003 + value + 1;
  return 1;
}

void report_error(const char* message) {
  dprintf(results_file, "error %s arguments %s %s: %s\n", version_index, input[0], input[1],
          message);
}

// Open MPI yields while it waits. On a loaded machine a yield costs a whole time slice, and a sleep
// does not.
int sched_yield(void) { return usleep(20); }

// A rank that waits keeps polling, so its CPU time detects a deadlock whatever the machine's load.
static void set_timeouts(int enabled) {
  setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_usec = enabled * cpu_timeout_us}, NULL);
  alarm(enabled * wall_timeout_s);
}

// Combines the checksums of all ranks. Aborts if the version left state that would affect the next.
static void finish_mpi_run(int size) {
  const char* error = NULL;
  if (count_pending_operations() > 0) error = "a request was not completed";
  unsigned long checksums[size];
  MPI_Allgather(&checksum, 1, MPI_UNSIGNED_LONG, checksums, 1, MPI_UNSIGNED_LONG, MPI_COMM_WORLD);
  checksum = 0;
  for (int rank = 0; rank < size; rank++) checksum = checksum * 1000003 + checksums[rank];
  int has_message;
  MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &has_message, MPI_STATUS_IGNORE);
  if (error == NULL && has_message) error = "a message was not received";
  if (error != NULL) {
    report_error(error);
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
  MPI_Barrier(MPI_COMM_WORLD);
}

int main(int argc, char** argv) {
  const int uses_mpi = strcmp(argv[1], "mpi") == 0;
  int rank = 0, size = 1, thread_level;
  prctl(PR_SET_TIMERSLACK, 1000);
  if (uses_mpi) {
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &thread_level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
  }
  results_file = open("results", O_WRONLY | O_APPEND);
  for (int argument = 2; argument < argc; argument++) {
    version_index = argv[argument];
    char name[32];
    snprintf(name, sizeof name, "main_%s", version_index);
    int (*run_version)(int, char**) = dlsym(RTLD_DEFAULT, name);
    set_timeouts(1);
    if (rank == 0) dprintf(results_file, "start %s\n", version_index);
    if (uses_mpi) MPI_Barrier(MPI_COMM_WORLD);
    for (int input_index = 0; input_index < input_count; input_index++) {
      input = (uses_mpi ? mpi_inputs : openmp_inputs)[input_index];
      checksum = 0;
      run_version(3, (char*[]){name, input[0], input[1], NULL});
      if (uses_mpi) finish_mpi_run(size);
      if (rank == 0)
        dprintf(results_file, "checksum %s arguments %s %s: %lx\n", version_index, input[0],
                input[1], checksum);
    }
  }
  set_timeouts(0);
  return uses_mpi ? MPI_Finalize() : 0;
}
