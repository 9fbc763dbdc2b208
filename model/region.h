#pragma once

#include <string>
#include <string_view>

#include "model/ids.h"
#include "model/openmp_construct.h"

namespace kappa::model {

/// What a region means to the analysis, whatever its producer called it.
enum class Role : std::uint8_t {
  user,
  measurement,  // the tracer's own work, such as a buffer flush
  unrecorded,   // measurement was switched off
  tasks,        // the parent of all task bodies in the call tree

  mpi_other,
  mpi_init,
  mpi_finalize,
  mpi_send,        // may wait for its receive
  mpi_local_send,  // buffered or ready mode: never waits for its receive
  mpi_receive,
  mpi_sendrecv,
  mpi_start,  // begins a non-blocking or persistent message
  mpi_wait,
  mpi_test,
  mpi_probe,
  mpi_iprobe,
  mpi_collective,
  mpi_start_collective,
  mpi_creation,  // of a communicator or window
  mpi_fence,
  mpi_win_post,
  mpi_win_start,
  mpi_win_complete,
  mpi_win_wait,
  mpi_win_lock,
  mpi_win_unlock,
  mpi_io,
  mpi_collective_io,

  omp_parallel,
  omp_loop,
  omp_single,     // single and master, and their blocks
  omp_taskgroup,  // with its body, as Score-P records it
  omp_block,      // any other construct that holds the user's code
  omp_task,
  omp_task_create,
  omp_implicit_barrier,
  omp_explicit_barrier,
  omp_taskwait,
  omp_critical,
  omp_lock,
  omp_ordered,  // the wait at an ordered block or a doacross dependence
  omp_idle,     // a worker between parallel regions

  thread_join,
  thread_lock,
  thread_condition,
  thread_barrier,
  thread_signal,
  file_io,
};

constexpr bool is_mpi(Role role) {
  return role >= Role::mpi_other && role <= Role::mpi_collective_io;
}
constexpr bool is_openmp(Role role) { return role >= Role::omp_parallel && role <= Role::omp_idle; }
constexpr bool is_io(Role role) {
  return role == Role::file_io || role == Role::mpi_io || role == Role::mpi_collective_io;
}

/// Whether time in such a region is the program's own computation.
constexpr bool is_useful(Role role) {
  return role == Role::user || role == Role::tasks || role == Role::file_io ||
         (role >= Role::omp_parallel && role <= Role::omp_task);
}

struct Region {
  std::string name;    // demangled
  std::string symbol;  // as linked, where the trace has it
  std::string file;    // as recorded, or empty
  int line = 0;        // the first line, or 0
  int end_line = 0;
  Role role = Role::user;
  bool is_synchronous = false;  // of a send
  bool is_sleep = false;        // a routine that only suspends the thread
  bool is_sampled = false;      // its times and visits are estimates from samples
  OpenMpConstruct openmp;       // parsed from `name`; empty for a region of idle threads
};

}  // namespace kappa::model
