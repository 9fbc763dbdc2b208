// The wrappers of partitioned communication. Each transfer is recorded as two messages. The
// handshake runs from the sender's MPI_Start to its MPI_Wait, and shows a late receiver. The data
// is sent by whichever thread marks the last partition ready, and shows a late sender.
#pragma once

#include "model/reserved_tags.h"
#include "recorder/mpi/requests.h"

namespace kappa::recorder {

template <RecordKind kind>
struct InitPartitioned {
  static int run_recorded(auto mpi, void* data, int partition_count, MPI_Count count,
                          MPI_Datatype type, int peer, int tag, MPI_Comm handle, MPI_Info hints,
                          MPI_Request* request) {
    const Visit visit = mpi.begin_visit();
    const int result =
        mpi.function(data, partition_count, count, type, peer, tag, handle, hints, request);
    const std::uint32_t ref = get_communicator(handle).ref;
    if (result != MPI_SUCCESS || ref == 0 || peer == MPI_PROC_NULL) return result;
    // Requests with one envelope match in the order of their creation.
    const Word number =
        count_occurrence(combine_hashes(make_header_word(kind, ref, peer), static_cast<Word>(tag)));
    const auto channel = static_cast<std::uint32_t>(combine_hashes(number, static_cast<Word>(tag)));
    const std::uint32_t data_tag =
        model::make_reserved_tag(model::ReservedTag::partition_data, channel);
    const std::uint32_t handshake_tag =
        model::make_reserved_tag(model::ReservedTag::partition_handshake, channel);
    const Word bytes = partition_count * get_byte_count(count, type);
    constexpr auto envelope = Operation::Envelope::fields;
    const Operation messages[] = {
        make_message(kind, ref, peer, static_cast<int>(data_tag), bytes, envelope),
        make_message(kind, ref, peer, static_cast<int>(handshake_tag), 0, envelope)};
    const bool receives_data = kind == RecordKind::receive;
    add_request(mpi.thread, *request, std::span{messages}.last(receives_data ? 2 : 1), true);
    if (kind == RecordKind::send) {
      const HandlesLock lock;
      handles.partitioned_sends[to_handle_key(*request)] = {ref, peer, data_tag, partition_count,
                                                            0,   bytes};
    }
    return result;
  }
};

/// MPI_Pready, MPI_Pready_range and MPI_Pready_list.
struct MarkReady {
  static int run_recorded(auto mpi, auto... arguments) {
    const Visit visit = mpi.begin_visit();
    // The count comes first: once MPI has the last partition, the request may complete and restart.
    add_ready_partitions(mpi.thread, get_from_end(arguments...), count_partitions(arguments...));
    return mpi.function(arguments...);
  }

  static int count_partitions(int /*partition*/, MPI_Request /*request*/) { return 1; }
  static int count_partitions(int low, int high, MPI_Request /*request*/) { return high - low + 1; }
  static int count_partitions(int length, const int* /*list*/, MPI_Request /*request*/) {
    return length;
  }

  static void add_ready_partitions(Thread& thread, MPI_Request handle, int count) {
    const HandlesLock lock;
    PartitionedSend* send = handles.partitioned_sends.find(to_handle_key(handle));
    if (send == nullptr || (send->ready_count += count) < send->partition_count) return;
    send->ready_count = 0;
    log_message(thread, make_message(RecordKind::send, send->communicator, send->peer,
                                     static_cast<int>(send->tag), send->bytes));
  }
};

}  // namespace kappa::recorder
