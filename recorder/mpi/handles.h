// The recorder's state for the program's communicators, requests, windows and files.
#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <tuple>

#include "recorder/mpi/handle_table.h"
#include "recorder/mpi/signature.h"
#include "recorder/preload/thread.h"

namespace kappa::recorder {

struct Communicator {
  std::uint32_t ref = 0;  // 0 if it includes another job, and so is not recorded
  int rank = 0;
  int peer_count = 0;  // the size of the remote group, if there is one
  bool is_inter = false;

  CommunicatorDefinition& get_definition() const {
    return process.get_definition<CommunicatorDefinition>(ref);
  }
};

/// The ranks of a communicator's topology, in the order of the blocks of the buffers.
struct Neighbors {
  std::vector<int> sources;
  std::vector<int> destinations;
};

struct PartitionedSend {
  std::uint32_t communicator = 0;
  int peer = 0;
  std::uint32_t tag = 0;
  int partition_count = 0;
  int ready_count = 0;  // since the request last started
  Word bytes = 0;
};

struct Window {
  std::uint32_t ref = 0;
  Communicator communicator;
  std::array<std::uint32_t, 2> groups{};  // of the open epochs
};

struct Handles {
  HandleTable<Communicator> communicators;
  HandleTable<std::shared_ptr<const Neighbors>> topologies;  // by communicator
  HandleTable<std::uint32_t> messages;                       // the communicator of each
  HandleTable<PartitionedSend> partitioned_sends;
  HandleTable<Window> windows;
  HandleTable<std::uint32_t> files;
  std::map<std::vector<std::uint32_t>, std::uint32_t> groups;
  std::map<Word, Word> occurrences;
  std::map<Word, std::uint32_t> channels;  // by identity

  bool has_world = false;               // between MPI_Init and MPI_Finalize
  std::vector<SessionHandle> sessions;  // the open ones

  bool reaches_other_job = false;
  bool is_multithreaded = false;
  SpinLock lock;
};

/// Never destroyed, since a program may call MPI from its own exit handlers.
extern Handles& handles;

/// Guards `handles`, at no cost unless several threads may call MPI at once.
class HandlesLock {
 public:
  HandlesLock() : is_locked_{handles.is_multithreaded} {
    if (is_locked_) handles.lock.lock();
  }
  HandlesLock(const HandlesLock&) = delete;
  ~HandlesLock() {
    if (is_locked_) handles.lock.unlock();
  }

 private:
  bool is_locked_;
};

/// Returns a copy of the entry for `handle`, or a default value. Takes the HandlesLock.
template <class Value, class Handle>
Value lookup_handle(HandleTable<Value>& table, Handle handle) {
  const HandlesLock lock;
  const Value* value = table.find(to_handle_key(handle));
  return value != nullptr ? *value : Value{};
}
inline Communicator get_communicator(MPI_Comm handle) {
  return lookup_handle(handles.communicators, handle);
}

/// Defines the communicator `handle`, which has the groups of `prototype`. Not collective: members
/// agree on its identity because it is the nth with those groups to be created from the
/// communicator whose identity is `parent`.
Communicator add_communicator(MPI_Comm handle, MPI_Comm prototype, Word parent,
                              CommunicatorDefinition::Type type = CommunicatorDefinition::ordinary);
void remove_communicator(MPI_Comm handle);
/// Returns the ref of a communicator with the members of `communicator`, for collectives that are
/// ordered only among themselves. Each member passes the same `key`.
std::uint32_t define_channel(std::uint32_t communicator, Word key);
/// Returns how often this process has passed `key`, this call included.
Word count_occurrence(Word key);
Word combine_hashes(Word seed, Word value);
/// Returns the group of all ranks of the job, or MPI_GROUP_NULL. The caller frees it.
MPI_Group create_world_group();
/// Returns the ref of the world ranks of `group`, or 0 if some belong to another job.
std::uint32_t define_group(MPI_Group group);
/// Counts a collective call on `communicator`, adds it to the wait targets of `thread`, and returns
/// its sequence number. Returns 0 if the communicator is not recorded.
Word enter_collective(Thread& thread, const Communicator& communicator);

inline Word get_byte_count(Word count, MPI_Datatype type) {
  if (count == 0) return 0;
  MPI_Count size = 0;
  PMPI_Type_size_x(type, &size);
  return count * size;
}

/// An intercepted call. `function` is the MPI library's routine.
template <class Function>
struct Invocation {
  Thread& thread;
  Registers caller;
  Call call;
  Function* function;

  Visit begin_visit() const { return {thread, caller, call}; }
};

/// Returns the argument `offset` positions before the last.
template <std::size_t offset = 0, class... Arguments>
auto get_from_end(Arguments... arguments) {
  return std::get<sizeof...(arguments) - 1 - offset>(std::tuple{arguments...});
}

/// Returns the last argument of type `Type`, or a zero value if there is none.
template <class Type, class... Arguments>
auto get_last_of_type(Arguments... arguments) {
  Type last{};
  (
      [&] {
        if constexpr (std::is_same_v<Arguments, Type>) last = arguments;
      }(),
      ...);
  return last;
}

/// The wrapper of a routine that gets a region and no other event.
struct Plain {
  static int run_recorded(auto mpi, auto... arguments) {
    const Visit visit = mpi.begin_visit();
    return mpi.function(arguments...);
  }
};

}  // namespace kappa::recorder
