// The wrappers of collective routines. Each operation's `get_volume` returns the bytes that a call
// sends and receives. It reads only the arguments that the standard makes significant on this rank.
#pragma once

#include <otf2/OTF2_Events.h>

#include "recorder/mpi/requests.h"

namespace kappa::recorder {

struct CollectiveVolume {
  OTF2_CollectiveOp operation;
  Word sent = 0;
  Word received = 0;
  std::uint32_t root = OTF2_COLLECTIVE_ROOT_NONE;
};

inline Word get_total_bytes(int peer_count, MPI_Count count, MPI_Datatype type) {
  return peer_count * get_byte_count(count, type);
}
inline Word get_total_bytes(int peer_count, const auto* counts, MPI_Datatype type) {
  Word count = 0;
  for (int peer = 0; peer < peer_count; ++peer) count += counts[peer];
  return get_byte_count(count, type);
}
inline Word get_total_bytes(int peer_count, const auto* counts, const MPI_Datatype* types) {
  Word bytes = 0;
  for (int peer = 0; peer < peer_count; ++peer) bytes += get_byte_count(counts[peer], types[peer]);
  return bytes;
}

/// Returns the volume of an operation in which `root` transfers `get_root_bytes()` and each member
/// `get_member_bytes()`. `from_root` is the direction of the data.
inline CollectiveVolume get_rooted_volume(OTF2_CollectiveOp operation, bool from_root,
                                          const Communicator& communicator, int root,
                                          auto get_root_bytes, auto get_member_bytes) {
  CollectiveVolume volume{operation, 0, 0, static_cast<std::uint32_t>(root)};
  if (communicator.is_inter && root == MPI_ROOT) volume.root = OTF2_COLLECTIVE_ROOT_SELF;
  if (communicator.is_inter && root == MPI_PROC_NULL) volume.root = OTF2_COLLECTIVE_ROOT_THIS_GROUP;
  if (root == (communicator.is_inter ? MPI_ROOT : communicator.rank))
    volume.sent = get_root_bytes();
  if (root >= 0) volume.received = get_member_bytes();
  if (!from_root) std::swap(volume.sent, volume.received);
  return volume;
}

/// Returns 0 if `data` is MPI_IN_PLACE.
inline Word get_buffer_bytes(const void* data, MPI_Count count, MPI_Datatype type) {
  return data == MPI_IN_PLACE ? 0 : get_byte_count(count, type);
}

using Data = const void*;

struct Barrier {
  static CollectiveVolume get_volume(const Communicator& /*over*/, auto...) {
    return {OTF2_COLLECTIVE_OP_BARRIER};
  }
};

struct Broadcast {
  static CollectiveVolume get_volume(const Communicator& communicator, Data, MPI_Count count,
                                     MPI_Datatype type, int root, auto...) {
    return get_rooted_volume(
        OTF2_COLLECTIVE_OP_BCAST, true, communicator, root,
        [&] { return get_total_bytes(communicator.peer_count, count, type); },
        [&] { return get_byte_count(count, type); });
  }
};

struct Reduce {
  static CollectiveVolume get_volume(const Communicator& communicator, Data, Data, MPI_Count count,
                                     MPI_Datatype type, MPI_Op, int root, auto...) {
    return get_rooted_volume(
        OTF2_COLLECTIVE_OP_REDUCE, false, communicator, root,
        [&] { return get_total_bytes(communicator.peer_count, count, type); },
        [&] { return get_byte_count(count, type); });
  }
};

struct Scatter {
  static CollectiveVolume get_volume(const Communicator& communicator, Data, MPI_Count count,
                                     MPI_Datatype type, Data receive_buffer,
                                     MPI_Count receive_count, MPI_Datatype receive_type, int root,
                                     auto...) {
    return get_rooted_volume(
        OTF2_COLLECTIVE_OP_SCATTER, true, communicator, root,
        [&] { return get_total_bytes(communicator.peer_count, count, type); },
        [&] { return get_buffer_bytes(receive_buffer, receive_count, receive_type); });
  }
  static CollectiveVolume get_volume(const Communicator& communicator, Data, const auto* counts,
                                     Data, MPI_Datatype type, Data receive_buffer,
                                     MPI_Count receive_count, MPI_Datatype receive_type, int root,
                                     auto...) {
    return get_rooted_volume(
        OTF2_COLLECTIVE_OP_SCATTERV, true, communicator, root,
        [&] { return get_total_bytes(communicator.peer_count, counts, type); },
        [&] { return get_buffer_bytes(receive_buffer, receive_count, receive_type); });
  }
};

struct Gather {
  static CollectiveVolume get_volume(const Communicator& communicator, Data data, MPI_Count count,
                                     MPI_Datatype type, Data, MPI_Count receive_count,
                                     MPI_Datatype receive_type, int root, auto...) {
    return get_rooted_volume(
        OTF2_COLLECTIVE_OP_GATHER, false, communicator, root,
        [&] { return get_total_bytes(communicator.peer_count, receive_count, receive_type); },
        [&] { return get_buffer_bytes(data, count, type); });
  }
  static CollectiveVolume get_volume(const Communicator& communicator, Data data, MPI_Count count,
                                     MPI_Datatype type, Data, const auto* receive_counts, Data,
                                     MPI_Datatype receive_type, int root, auto...) {
    return get_rooted_volume(
        OTF2_COLLECTIVE_OP_GATHERV, false, communicator, root,
        [&] { return get_total_bytes(communicator.peer_count, receive_counts, receive_type); },
        [&] { return get_buffer_bytes(data, count, type); });
  }
};

struct AllReduce {
  static CollectiveVolume get_volume(const Communicator& communicator, Data, Data, MPI_Count count,
                                     MPI_Datatype type, auto...) {
    const Word bytes = get_total_bytes(communicator.peer_count, count, type);
    return {OTF2_COLLECTIVE_OP_ALLREDUCE, bytes, bytes};
  }
};

struct AllGather {
  static CollectiveVolume get_volume(const Communicator& communicator, Data data, MPI_Count count,
                                     MPI_Datatype type, Data, MPI_Count receive_count,
                                     MPI_Datatype receive_type, auto...) {
    const Word received = get_total_bytes(communicator.peer_count, receive_count, receive_type);
    return {OTF2_COLLECTIVE_OP_ALLGATHER,
            data == MPI_IN_PLACE ? received : get_total_bytes(communicator.peer_count, count, type),
            received};
  }
  static CollectiveVolume get_volume(const Communicator& communicator, Data data, MPI_Count count,
                                     MPI_Datatype type, Data, const auto* receive_counts, Data,
                                     MPI_Datatype receive_type, auto...) {
    return {OTF2_COLLECTIVE_OP_ALLGATHERV,
            data == MPI_IN_PLACE ? get_total_bytes(communicator.peer_count,
                                                   receive_counts[communicator.rank], receive_type)
                                 : get_total_bytes(communicator.peer_count, count, type),
            get_total_bytes(communicator.peer_count, receive_counts, receive_type)};
  }
};

struct AllToAll {
  static CollectiveVolume get_volume(const Communicator& communicator, Data data, MPI_Count count,
                                     MPI_Datatype type, Data, MPI_Count receive_count,
                                     MPI_Datatype receive_type, auto...) {
    const Word received = get_total_bytes(communicator.peer_count, receive_count, receive_type);
    return {OTF2_COLLECTIVE_OP_ALLTOALL,
            data == MPI_IN_PLACE ? received : get_total_bytes(communicator.peer_count, count, type),
            received};
  }
  template <class Types>
  static CollectiveVolume get_volume(const Communicator& communicator, Data data,
                                     const auto* counts, Data, Types types, Data,
                                     const auto* receive_counts, Data, Types receive_types,
                                     auto...) {
    const Word received = get_total_bytes(communicator.peer_count, receive_counts, receive_types);
    return {
        std::is_same_v<Types, MPI_Datatype> ? OTF2_COLLECTIVE_OP_ALLTOALLV
                                            : OTF2_COLLECTIVE_OP_ALLTOALLW,
        data == MPI_IN_PLACE ? received : get_total_bytes(communicator.peer_count, counts, types),
        received};
  }
};

struct ReduceScatter {
  static CollectiveVolume get_volume(const Communicator& communicator, Data, Data, MPI_Count count,
                                     MPI_Datatype type, auto...) {
    const Word bytes = get_total_bytes(communicator.peer_count, count, type);
    return {OTF2_COLLECTIVE_OP_REDUCE_SCATTER_BLOCK, bytes, bytes};
  }
  static CollectiveVolume get_volume(const Communicator& communicator, Data, Data,
                                     const auto* counts, MPI_Datatype type, MPI_Op, MPI_Comm handle,
                                     auto...) {
    int size = 0;
    PMPI_Comm_size(handle, &size);
    return {OTF2_COLLECTIVE_OP_REDUCE_SCATTER, get_total_bytes(size, counts, type),
            get_total_bytes(communicator.peer_count, counts[communicator.rank], type)};
  }
};

template <bool inclusive>
struct Scan {
  static CollectiveVolume get_volume(const Communicator& communicator, Data, Data, MPI_Count count,
                                     MPI_Datatype type, auto...) {
    const int self_count = inclusive ? 1 : 0;
    return {
        inclusive ? OTF2_COLLECTIVE_OP_SCAN : OTF2_COLLECTIVE_OP_EXSCAN,
        get_total_bytes(communicator.peer_count - communicator.rank - 1 + self_count, count, type),
        get_total_bytes(communicator.rank + self_count, count, type)};
  }
};

/// Logs the begin and the end of a blocking collective on `communicator` that has just returned.
inline void log_collective(Visit& visit, const Communicator& communicator,
                           const CollectiveVolume& volume) {
  if (communicator.ref == 0) return;
  visit.thread.log.write_event(RecordKind::collective_begin, communicator.ref);
  visit.log_return();
  visit.thread.log.write_event(RecordKind::collective, communicator.ref, volume.root,
                               pack_halves(volume.operation, 0), volume.sent, volume.received);
}

/// Returns the request operation for collective `number` of the communicator with this ref.
inline Operation make_collective(std::uint32_t communicator, Word number,
                                 const CollectiveVolume& volume) {
  return {.kind = RecordKind::collective,
          .collective = volume.operation,
          .communicator = communicator,
          .peer = static_cast<std::int32_t>(volume.root),
          .tag = static_cast<std::int32_t>(number),
          .bytes = volume.sent,
          .received_bytes = volume.received};
}

/// Returns the sequence number, from 1, of a new persistent collective on `communicator`.
inline Word count_persistent_collective(const Communicator& communicator) {
  return count_occurrence(communicator.get_definition().identity);
}

template <class Pattern>
struct Collective {
  static int run_recorded(auto mpi, auto... arguments) {
    Visit visit = mpi.begin_visit();
    const Communicator communicator = get_communicator(get_from_end(arguments...));
    enter_collective(mpi.thread, communicator);
    const int result = mpi.function(arguments...);
    if (result == MPI_SUCCESS && communicator.ref != 0) {
      log_collective(visit, communicator, Pattern::get_volume(communicator, arguments...));
    }
    return result;
  }
};

template <class Pattern>
struct StartCollective {
  static int run_recorded(auto mpi, auto... arguments) {
    const Visit visit = mpi.begin_visit();
    const Communicator communicator = get_communicator(get_from_end<1>(arguments...));
    const Word number = enter_collective(mpi.thread, communicator);
    const int result = mpi.function(arguments...);
    if (result != MPI_SUCCESS || communicator.ref == 0) return result;
    const Operation collective =
        make_collective(communicator.ref, number, Pattern::get_volume(communicator, arguments...));
    add_request(mpi.thread, *get_from_end(arguments...), {&collective, 1});
    return result;
  }
};

/// Persistent collectives match in the order of their creation and may start in any order, so each
/// is recorded on a communicator of its own.
template <class Pattern>
struct InitCollective {
  static int run_recorded(auto mpi, auto... arguments) {
    const Visit visit = mpi.begin_visit();
    const Communicator communicator = get_communicator(get_from_end<2>(arguments...));
    const int result = mpi.function(arguments...);
    if (result != MPI_SUCCESS || communicator.ref == 0) return result;
    const Operation collective =
        make_collective(define_channel(communicator.ref, count_persistent_collective(communicator)),
                        0, Pattern::get_volume(communicator, arguments...));
    add_request(mpi.thread, *get_from_end(arguments...), {&collective, 1}, true);
    return result;
  }
};

}  // namespace kappa::recorder
