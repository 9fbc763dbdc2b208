// The wrappers of the routines that create and free communicators.
#pragma once

#include "recorder/mpi/collectives.h"

namespace kappa::recorder {

/// The communicator over which the creation is collective.
enum class Participants : std::uint8_t { parent, result };

template <Participants participants>
struct CreateCommunicator {
  static int run_recorded(auto mpi, auto... arguments) {
    Visit visit = mpi.begin_visit();
    const Communicator parent = find_parent(arguments...);
    enter_collective(mpi.thread, parent);
    const int result = mpi.function(arguments...);
    if (result != MPI_SUCCESS) return result;
    const Communicator new_communicator = add_result(parent, arguments...);
    // Scalasca 2.6 aborts at CREATE_HANDLE, and ignores a collective that transfers no bytes.
    log_collective(visit, participants == Participants::parent ? parent : new_communicator,
                   {OTF2_COLLECTIVE_OP_ALLGATHER});
    return result;
  }
  static int run_unrecorded(auto* function, auto... arguments) {
    const int result = function(arguments...);
    if (result == MPI_SUCCESS) add_result(find_parent(arguments...), arguments...);
    return result;
  }

  static Communicator find_parent([[maybe_unused]] auto first, auto...) {
    if constexpr (participants == Participants::parent) return get_communicator(first);
    return {};
  }
  static Communicator add_result(const Communicator& parent, auto... arguments) {
    const MPI_Comm new_handle = *get_from_end(arguments...);
    if (new_handle == MPI_COMM_NULL) return {};
    // Threads may create communicators from one group in any order if their string tags differ.
    const char* tag = get_last_of_type<const char*>(arguments...);
    return add_communicator(new_handle, new_handle,
                            parent.ref != 0  ? parent.get_definition().identity
                            : tag != nullptr ? std::hash<std::string_view>{}(tag)
                                             : 0);
  }
};

/// MPI_Comm_idup and MPI_Comm_idup_with_info.
struct StartDuplicate {
  static int run_recorded(auto mpi, MPI_Comm handle, auto... remaining_arguments) {
    const Visit visit = mpi.begin_visit();
    const Communicator parent = get_communicator(handle);
    const Word number = enter_collective(mpi.thread, parent);
    const int result = mpi.function(handle, remaining_arguments...);
    if (result != MPI_SUCCESS || parent.ref == 0) return result;
    add_communicator(*get_from_end<1>(remaining_arguments...), handle,
                     parent.get_definition().identity);
    const Operation creation =
        make_collective(parent.ref, number, {OTF2_COLLECTIVE_OP_CREATE_HANDLE});
    add_request(mpi.thread, *get_from_end(remaining_arguments...), {&creation, 1});
    return result;
  }
};

/// The new communicator includes another job, so `add_communicator` reports it as not observed.
struct Spawn {
  static int run_recorded(auto mpi, auto... arguments) {
    const Visit visit = mpi.begin_visit();
    const int result = mpi.function(arguments...);
    const MPI_Comm* children = get_from_end<1>(arguments...);
    if (result == MPI_SUCCESS && *children != MPI_COMM_NULL) {
      add_communicator(*children, *children, 0);
    }
    return result;
  }
};

struct FreeCommunicator {
  static int run_recorded(auto mpi, MPI_Comm* handle) {
    const Visit visit = mpi.begin_visit();
    return run_unrecorded(mpi.function, handle);
  }
  static int run_unrecorded(int (*function)(MPI_Comm*), MPI_Comm* handle) {
    // MPI refuses to free the predefined communicators.
    if (handle != nullptr && *handle != MPI_COMM_WORLD && *handle != MPI_COMM_SELF) {
      remove_communicator(*handle);
    }
    return function(handle);
  }
};

}  // namespace kappa::recorder
