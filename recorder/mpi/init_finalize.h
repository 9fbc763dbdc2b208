// The wrappers of the routines that start and stop MPI, or its recording.
#pragma once

#include "recorder/mpi/handles.h"

namespace kappa::recorder {

/// Registers this rank. Call it before `PMPI_Init`.
void prepare_mpi_init();
/// Defines the predefined communicators and, if all ranks are recorded, measures the eager limits
/// and clock offsets. Call it after `PMPI_Init`. Collective over MPI_COMM_WORLD.
void complete_mpi_init();

struct Init {
  static int run_recorded(auto mpi, auto... arguments) {
    const Visit visit = mpi.begin_visit();
    prepare_mpi_init();
    const int result = mpi.function(arguments...);
    if (result == MPI_SUCCESS) complete_mpi_init();
    return result;
  }
};

struct Finalize {
  static int run_recorded(Invocation<int()> mpi);
  static int run_unrecorded(int (*function)());
};

struct InitSession {
  static int run_recorded(Invocation<int(MPI_Info, MPI_Errhandler, SessionHandle*)> mpi,
                          MPI_Info hints, MPI_Errhandler handler, SessionHandle* session);
};

struct FinalizeSession {
  static int run_recorded(Invocation<int(SessionHandle*)> mpi, SessionHandle* session);
  static int run_unrecorded(int (*function)(SessionHandle*), SessionHandle* session);
};

/// MPI_Pcontrol: level 0 pauses the recording of this process, and level 1 resumes it.
struct ControlProfiling {
  static int run_recorded(Invocation<int(int)> mpi, int level);
};

}  // namespace kappa::recorder
