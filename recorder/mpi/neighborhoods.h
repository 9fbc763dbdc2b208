// The wrappers of neighbourhood collectives. A rank depends only on its neighbours, so each edge of
// the topology is recorded as a message.
#pragma once

#include "model/reserved_tags.h"
#include "recorder/mpi/collectives.h"

namespace kappa::recorder {

/// The sizes of the blocks of one buffer: `counts` and `types` are arrays or single values.
template <class Counts, class Types>
struct BlockSizes {
  Counts counts;
  Types types;

  Word get_bytes(std::size_t index) const {
    if constexpr (!std::is_pointer_v<Counts>) {
      return get_byte_count(counts, types);
    } else if constexpr (std::is_same_v<Types, MPI_Datatype>) {
      return get_byte_count(counts[index], types);
    } else {
      return get_byte_count(counts[index], types[index]);
    }
  }
};

/// Returns the sizes of the buffer whose arguments begin at `offset`. An array of counts is
/// followed by one of displacements.
template <std::size_t offset>
auto get_block_sizes(const auto& arguments) {
  const auto counts = std::get<offset + 1>(arguments);
  return BlockSizes{counts,
                    std::get<offset + (std::is_pointer_v<decltype(counts)> ? 3 : 2)>(arguments)};
}

/// Calls `visit_edge` with the message of each outgoing edge if `kind` is `send`, or else of each
/// incoming edge. `arguments` must have been accepted by MPI.
template <RecordKind kind>
void for_each_edge(const Neighbors& neighbors, std::uint32_t communicator, std::uint32_t channel,
                   auto visit_edge, auto... arguments) {
  const std::tuple argument_tuple{arguments...};
  constexpr bool has_send_counts =
      std::is_pointer_v<std::tuple_element_t<1, decltype(argument_tuple)>>;
  const auto sizes = get_block_sizes<kind == RecordKind::send ? 0
                                     : has_send_counts        ? 4
                                                              : 3>(argument_tuple);
  const std::vector<int>& peers =
      kind == RecordKind::send ? neighbors.destinations : neighbors.sources;
  const auto tag =
      static_cast<int>(model::make_reserved_tag(model::ReservedTag::neighborhood, channel));
  for (std::size_t index = 0; index < peers.size(); ++index) {
    if (peers[index] == MPI_PROC_NULL) continue;
    visit_edge(make_message(kind, communicator, peers[index], tag, sizes.get_bytes(index),
                            Operation::Envelope::fields));
  }
}

struct NeighborCollective {
  static int run_recorded(auto mpi, auto... arguments) {
    Visit visit = mpi.begin_visit();
    const std::uint32_t ref = get_communicator(get_from_end(arguments...)).ref;
    const auto neighbors = lookup_handle(handles.topologies, get_from_end(arguments...));
    if (neighbors == nullptr) return mpi.function(arguments...);
    for (const int source : neighbors->sources) {
      add_operation_wait_target(mpi.thread,
                                make_message(RecordKind::receive, ref, source, MPI_ANY_TAG, 0));
    }
    const int result = mpi.function(arguments...);
    if (result != MPI_SUCCESS) return result;
    const auto log_edge = [&](const Operation& message) { log_message(mpi.thread, message); };
    for_each_edge<RecordKind::send>(*neighbors, ref, 0, log_edge, arguments...);
    visit.log_return();
    for_each_edge<RecordKind::receive>(*neighbors, ref, 0, log_edge, arguments...);
    return result;
  }
};

template <bool is_persistent>
struct StartNeighborCollective {
  static int run_recorded(auto mpi, auto... arguments) {
    const Visit visit = mpi.begin_visit();
    const int result = mpi.function(arguments...);
    const MPI_Comm handle = get_from_end<is_persistent ? 2 : 1>(arguments...);
    const Communicator communicator = get_communicator(handle);
    const auto neighbors = lookup_handle(handles.topologies, handle);
    if (result != MPI_SUCCESS || communicator.ref == 0 || neighbors == nullptr) return result;
    const auto channel =
        static_cast<std::uint32_t>(is_persistent ? count_persistent_collective(communicator) : 0);
    std::vector<Operation> messages;
    messages.reserve(neighbors->sources.size() + neighbors->destinations.size());
    const auto add_edge = [&](const Operation& message) { messages.push_back(message); };
    for_each_edge<RecordKind::receive>(*neighbors, communicator.ref, channel, add_edge,
                                       arguments...);
    for_each_edge<RecordKind::send>(*neighbors, communicator.ref, channel, add_edge, arguments...);
    add_request(mpi.thread, *get_from_end(arguments...), messages, is_persistent);
    return result;
  }
};

}  // namespace kappa::recorder
