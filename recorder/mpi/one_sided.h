// The wrappers of one-sided routines.
#pragma once

#include <otf2/OTF2_Events.h>

#include "recorder/mpi/requests.h"

namespace kappa::recorder {

inline Window get_window(MPI_Win handle) { return lookup_handle(handles.windows, handle); }

inline void log_window_collective(Visit& visit, const Window& window, OTF2_CollectiveOp operation) {
  if (window.ref == 0) return;
  visit.thread.log.write_event(RecordKind::rma_begin, window.communicator.ref);
  visit.log_return();
  visit.thread.log.write_event(RecordKind::rma_end, window.ref, operation);
}

struct CreateWindow {
  static int run_recorded(auto mpi, auto... arguments) {
    Visit visit = mpi.begin_visit();
    // The allocating routines have the address of the memory between communicator and window.
    constexpr bool allocates = std::is_same_v<decltype(get_from_end<1>(arguments...)), void*>;
    Window window{.communicator = get_communicator(get_from_end<allocates ? 2 : 1>(arguments...))};
    const Word number = enter_collective(mpi.thread, window.communicator);
    const int result = mpi.function(arguments...);
    if (result != MPI_SUCCESS || window.communicator.ref == 0) return result;
    const Word identity = window.communicator.get_definition().identity + hash_word(number);
    window.ref = process.add_definition(DefinitionKind::window,
                                        WindowDefinition{identity, window.communicator.ref});
    log_window_collective(visit, window, OTF2_COLLECTIVE_OP_CREATE_HANDLE);
    const HandlesLock lock;
    handles.windows[to_handle_key(*get_from_end(arguments...))] = window;
    return result;
  }
};

struct FreeWindow {
  static int run_recorded(auto mpi, MPI_Win* handle) {
    Visit visit = mpi.begin_visit();
    const Window window = handle != nullptr ? get_window(*handle) : Window{};
    if (window.ref != 0) {
      const HandlesLock lock;
      handles.windows.erase(to_handle_key(*handle));
    }
    enter_collective(mpi.thread, window.communicator);
    const int result = mpi.function(handle);
    log_window_collective(visit, window, OTF2_COLLECTIVE_OP_DESTROY_HANDLE);
    return result;
  }
};

struct Fence {
  static int run_recorded(auto mpi, int assertion, MPI_Win handle) {
    Visit visit = mpi.begin_visit();
    const Window window = get_window(handle);
    enter_collective(mpi.thread, window.communicator);
    const int result = mpi.function(assertion, handle);
    log_window_collective(visit, window, OTF2_COLLECTIVE_OP_BARRIER);
    return result;
  }
};

enum class Epoch : std::uint8_t { access, exposure };

template <Epoch epoch>
struct OpenEpoch {
  static int run_recorded(auto mpi, MPI_Group members, int assertion, MPI_Win handle) {
    const Visit visit = mpi.begin_visit();
    const std::uint32_t ref = get_window(handle).ref;
    const std::uint32_t group = ref != 0 && members != MPI_GROUP_NULL ? define_group(members) : 0;
    if (group != 0) mpi.thread.add_wait_target({WaitTarget::group, group, 0, 0});
    const int result = mpi.function(members, assertion, handle);
    if (result != MPI_SUCCESS || group == 0) return result;
    mpi.thread.log.write_event(RecordKind::rma_open_epoch, ref, group);
    const HandlesLock lock;
    handles.windows[to_handle_key(handle)].groups[static_cast<int>(epoch)] = group;
    return result;
  }
};

template <Epoch epoch>
struct CloseEpoch {
  static int run_recorded(auto mpi, MPI_Win handle) {
    Visit visit = mpi.begin_visit();
    const Window window = get_window(handle);
    const std::uint32_t group = window.groups[static_cast<int>(epoch)];
    if (group != 0) mpi.thread.add_wait_target({WaitTarget::group, group, 0, 0});
    const int result = mpi.function(handle);
    visit.log_return();
    if (group != 0) mpi.thread.log.write_event(RecordKind::rma_close_epoch, window.ref, group);
    return result;
  }
};

struct TestEpoch {
  static int run_recorded(auto mpi, MPI_Win handle, int* is_done) {
    Completion poll{mpi.thread, mpi.caller, mpi.call, true, 0, nullptr};
    const int result = mpi.function(handle, is_done);
    if (result != MPI_SUCCESS || *is_done == 0) return result;
    poll.mark_successful();
    const Window window = get_window(handle);
    const std::uint32_t group = window.groups[static_cast<int>(Epoch::exposure)];
    if (group != 0) mpi.thread.log.write_event(RecordKind::rma_close_epoch, window.ref, group);
    return result;
  }
};

/// MPI_Win_sync, which a loop calls while it watches a flag. Consecutive calls are one record.
struct PollMemory {
  static int run_recorded(auto mpi, MPI_Win handle) {
    const Completion poll{mpi.thread, mpi.caller, mpi.call, true, 0, nullptr};
    return mpi.function(handle);
  }
};

inline constexpr std::uint32_t all_targets = OTF2_UNDEFINED_UINT32;

struct LockWindow {
  static int run_recorded(auto mpi, auto... arguments) {
    Visit visit = mpi.begin_visit();
    const int result = mpi.function(arguments...);
    const std::uint32_t ref = get_window(get_from_end(arguments...)).ref;
    std::uint32_t target = all_targets;
    bool exclusive = false;
    if constexpr (sizeof...(arguments) == 4) {
      if (get_from_end<2>(arguments...) == MPI_PROC_NULL) return result;
      target = get_from_end<2>(arguments...);
      exclusive = get_from_end<3>(arguments...) == MPI_LOCK_EXCLUSIVE;
    }
    if (result == MPI_SUCCESS && ref != 0) {
      mpi.thread.log.write_event(RecordKind::rma_request_lock, ref, target, exclusive);
    }
    return result;
  }
};

struct UnlockWindow {
  static int run_recorded(auto mpi, auto... arguments) {
    Visit visit = mpi.begin_visit();
    const int result = mpi.function(arguments...);
    const std::uint32_t ref = get_window(get_from_end(arguments...)).ref;
    std::uint32_t target = all_targets;
    if constexpr (sizeof...(arguments) == 2) {
      if (get_from_end<1>(arguments...) == MPI_PROC_NULL) return result;
      target = get_from_end<1>(arguments...);
    }
    visit.log_return();
    if (result == MPI_SUCCESS && ref != 0)
      mpi.thread.log.write_event(RecordKind::rma_unlock, ref, target);
    return result;
  }
};

/// The `_index` parameters are the positions of the routine's arguments. A `count_index` of -1
/// means that it transfers one element.
template <RecordKind kind, int count_index, int type_index, int target_index, int window_index>
struct TransferWith {
  static int run_recorded(auto mpi, auto... arguments) {
    const Visit visit = mpi.begin_visit();
    const int result = mpi.function(arguments...);
    const std::tuple argument_tuple{arguments...};
    const std::uint32_t ref = get_window(std::get<window_index>(argument_tuple)).ref;
    const int target = std::get<target_index>(argument_tuple);
    if (result != MPI_SUCCESS || ref == 0 || target == MPI_PROC_NULL) return result;
    MPI_Count count = 1;
    if constexpr (count_index >= 0) count = std::get<count_index>(argument_tuple);
    RecordKind logged_kind = kind;
    const auto operation = std::get<window_index - 1>(argument_tuple);
    if constexpr (kind == RecordKind::rma_atomic &&
                  std::is_same_v<decltype(operation), const MPI_Op>) {
      if (operation == MPI_NO_OP) logged_kind = RecordKind::rma_get;  // it only reads
    }
    mpi.thread.log.write_event(logged_kind, ref, target,
                               get_byte_count(count, std::get<type_index>(argument_tuple)));
    if constexpr (sizeof...(arguments) == window_index + 2) {
      const Operation transfer{.kind = RecordKind::rma_request, .communicator = ref};
      add_request(mpi.thread, *get_from_end(arguments...), {&transfer, 1});
    }
    return result;
  }
};
template <RecordKind kind>
using Transfer = TransferWith<kind, 1, 2, 3, kind == RecordKind::rma_atomic ? 8 : 7>;
using FetchAndAccumulate = TransferWith<RecordKind::rma_atomic, 4, 5, 6, 11>;
template <int buffers>
using FetchOne = TransferWith<RecordKind::rma_atomic, -1, buffers, buffers + 1, 6>;

}  // namespace kappa::recorder
