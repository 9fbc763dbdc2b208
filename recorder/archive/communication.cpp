#include "recorder/archive/communication.h"

#include <utility>

namespace kappa::recorder {

bool CommunicationWriter::should_keep(Event event) {
  return traffic_filter_ == nullptr || traffic_filter_->should_keep(get_traffic_count(event));
}

void CommunicationWriter::add_open_request(std::uint32_t request, bool is_receive) {
  if (traffic_filter_ != nullptr) open_requests_[request] = is_receive;
}

bool CommunicationWriter::erase_open_request(std::uint32_t request) {
  return traffic_filter_ == nullptr || open_requests_.erase(request) != 0;
}

void CommunicationWriter::cancel_open_receives(Word time) {
  for (const auto& [request, is_receive] : std::exchange(open_requests_, {})) {
    if (is_receive) location_.write_record(OTF2_EvtWriter_MpiRequestCancelled, time, request);
  }
  collective_begin_time_.reset();
}

void CommunicationWriter::write_event(Event event, Word time) {
  switch (event.get_kind()) {
    case RecordKind::send:
      return write_send(event, time);
    case RecordKind::receive:
      return write_receive(event, time);
    case RecordKind::post_receive:
      add_open_request(event.get_value(), true);
      return location_.write_record(OTF2_EvtWriter_MpiIrecvRequest, time, event.get_value());
    case RecordKind::send_complete:
    case RecordKind::cancelled:
      if (!erase_open_request(event.get_value())) return;
      return location_.write_record(event.get_kind() == RecordKind::cancelled
                                        ? OTF2_EvtWriter_MpiRequestCancelled
                                        : OTF2_EvtWriter_MpiIsendComplete,
                                    time, event.get_value());
    case RecordKind::collective_begin:
    case RecordKind::rma_begin:
      if (should_keep(event)) collective_begin_time_ = time;
      return;
    case RecordKind::collective_start:
      if (!should_keep(event)) return;
      add_open_request(event.get_value(), false);
      return location_.write_record(OTF2_EvtWriter_NonBlockingCollectiveRequest, time,
                                    event.get_value());
    case RecordKind::collective:
      return write_collective(event, time);
    case RecordKind::collective_io:
    case RecordKind::file_open:
    case RecordKind::file_close:
    case RecordKind::io_begin:
    case RecordKind::io_end:
      return write_file_access(event, time);
    default:
      return write_one_sided(event, time);
  }
}

void CommunicationWriter::write_send(Event event, Word time) {
  if (!should_keep(event)) return;
  const std::uint32_t request = get_high_half(event[0]);
  const OTF2_CommRef communicator = location_.get_archive_id(event.get_ref());
  if (request == 0) {
    return location_.write_record(OTF2_EvtWriter_MpiSend, time, event.get_value(), communicator,
                                  get_low_half(event[0]), event[1]);
  }
  add_open_request(request, false);
  location_.write_record(OTF2_EvtWriter_MpiIsend, time, event.get_value(), communicator,
                         get_low_half(event[0]), event[1], request);
}

void CommunicationWriter::write_receive(Event event, Word time) {
  const std::uint32_t request = get_high_half(event[0]);
  const bool is_posted = request != 0 && erase_open_request(request);
  if (!should_keep(event)) {
    if (is_posted) location_.write_record(OTF2_EvtWriter_MpiRequestCancelled, time, request);
  } else if (is_posted) {
    location_.write_record(OTF2_EvtWriter_MpiIrecv, time, event.get_value(),
                           location_.get_archive_id(event.get_ref()), get_low_half(event[0]),
                           event[1], request);
  } else {
    location_.write_record(OTF2_EvtWriter_MpiRecv, time, event.get_value(),
                           location_.get_archive_id(event.get_ref()), get_low_half(event[0]),
                           event[1]);
  }
}

void CommunicationWriter::write_collective(Event event, Word time) {
  const std::uint32_t request = get_high_half(event[0]);
  const OTF2_CommRef communicator = location_.get_archive_id(event.get_ref());
  if (request != 0 && erase_open_request(request)) {
    location_.write_record(OTF2_EvtWriter_NonBlockingCollectiveComplete, time,
                           get_low_half(event[0]), communicator, event.get_value(), event[1],
                           event[2], request);
  } else if (request == 0 && collective_begin_time_) {
    location_.write_record(OTF2_EvtWriter_MpiCollectiveBegin,
                           *std::exchange(collective_begin_time_, {}));
    location_.write_record(OTF2_EvtWriter_MpiCollectiveEnd, time, get_low_half(event[0]),
                           communicator, event.get_value(), event[1], event[2]);
  }
}

void CommunicationWriter::complete_transfers(std::uint32_t window, Word time) {
  for (const Word id : std::exchange(transfers_[window], {})) {
    location_.write_record(OTF2_EvtWriter_RmaOpCompleteNonBlocking, time, window, id);
  }
}

void CommunicationWriter::write_one_sided(Event event, Word time) {
  constexpr OTF2_RmaSyncLevel process = OTF2_RMA_SYNC_LEVEL_PROCESS;
  constexpr OTF2_RmaSyncLevel process_and_memory = process | OTF2_RMA_SYNC_LEVEL_MEMORY;
  const OTF2_RmaWinRef window = location_.get_archive_id(event.get_ref());
  const std::uint32_t value = event.get_value();
  const auto add_transfer = [&] {
    // An epoch that is only ever flushed would otherwise grow the list without end.
    if (transfers_[window].size() >= 65536) complete_transfers(window, time);
    return transfers_[window].emplace_back(++matching_id_);
  };
  switch (event.get_kind()) {
    case RecordKind::rma_end:
      if (!collective_begin_time_) return;
      location_.write_record(OTF2_EvtWriter_RmaCollectiveBegin,
                             *std::exchange(collective_begin_time_, {}));
      complete_transfers(window, time);
      if (value == OTF2_COLLECTIVE_OP_CREATE_HANDLE)
        location_.write_record(OTF2_EvtWriter_RmaWinCreate, time, window);
      if (value == OTF2_COLLECTIVE_OP_DESTROY_HANDLE)
        location_.write_record(OTF2_EvtWriter_RmaWinDestroy, time, window);
      return location_.write_record(
          OTF2_EvtWriter_RmaCollectiveEnd, time, value,
          value == OTF2_COLLECTIVE_OP_BARRIER ? process_and_memory : process, window,
          OTF2_COLLECTIVE_ROOT_NONE, 0, 0);
    case RecordKind::rma_open_epoch:
    case RecordKind::rma_close_epoch: {
      const bool is_closing = event.get_kind() == RecordKind::rma_close_epoch;
      if (is_closing) complete_transfers(window, time);
      const auto [group, is_new] = groups_.try_emplace(value);
      if (is_new) group->second = location_.definitions.define_rank_group(location_.rank, value);
      return location_.write_record(OTF2_EvtWriter_RmaGroupSync, time,
                                    is_closing ? process_and_memory : process, window,
                                    group->second);
    }
    case RecordKind::rma_request_lock:
      return location_.write_record(OTF2_EvtWriter_RmaRequestLock, time, window, value, 0,
                                    event[0] != 0 ? OTF2_LOCK_EXCLUSIVE : OTF2_LOCK_SHARED);
    case RecordKind::rma_unlock:
      complete_transfers(window, time);
      return location_.write_record(OTF2_EvtWriter_RmaReleaseLock, time, window, value, 0);
    case RecordKind::rma_put:
    case RecordKind::rma_get:
      return location_.write_record(
          event.get_kind() == RecordKind::rma_put ? OTF2_EvtWriter_RmaPut : OTF2_EvtWriter_RmaGet,
          time, window, value, event[0], add_transfer());
    case RecordKind::rma_atomic:
      return location_.write_record(OTF2_EvtWriter_RmaAtomic, time, window, value,
                                    OTF2_RMA_ATOMIC_TYPE_ACCUMULATE, event[0], 0, add_transfer());
    case RecordKind::rma_request:
      if (transfers_[window].empty()) return;
      requested_transfers_[value] = transfers_[window].back();
      return transfers_[window].pop_back();
    case RecordKind::rma_complete:
      if (const auto transfer = requested_transfers_.extract(value))
        location_.write_record(OTF2_EvtWriter_RmaOpCompleteNonBlocking, time, window,
                               transfer.mapped());
      return;
    default:
      return;
  }
}

void CommunicationWriter::write_file_access(Event event, Word time) {
  const OTF2_IoHandleRef file = location_.get_archive_id(event.get_ref());
  switch (event.get_kind()) {
    case RecordKind::collective_io:
      drops_access_ = !should_keep(event);
      return;
    case RecordKind::file_open:
      return location_.write_record(OTF2_EvtWriter_IoCreateHandle, time, file,
                                    event.get_value() == 1   ? OTF2_IO_ACCESS_MODE_READ_ONLY
                                    : event.get_value() == 2 ? OTF2_IO_ACCESS_MODE_WRITE_ONLY
                                                             : OTF2_IO_ACCESS_MODE_READ_WRITE,
                                    OTF2_IO_CREATION_FLAG_NONE, OTF2_IO_STATUS_FLAG_NONE);
    case RecordKind::file_close:
      return location_.write_record(OTF2_EvtWriter_IoDestroyHandle, time, file);
    case RecordKind::io_begin: {
      static_assert(io_read == OTF2_IO_OPERATION_MODE_READ &&
                    io_write == OTF2_IO_OPERATION_MODE_WRITE &&
                    io_flush == OTF2_IO_OPERATION_MODE_FLUSH);
      if (drops_access_) return;
      const bool collective = (event.get_value() & io_collective) != 0;
      return location_.write_record(
          OTF2_EvtWriter_IoOperationBegin, time, file, event.get_value() & ~io_collective,
          collective ? OTF2_IO_OPERATION_FLAG_COLLECTIVE : OTF2_IO_OPERATION_FLAG_NONE, event[0],
          ++matching_id_);
    }
    default:
      if (std::exchange(drops_access_, false)) return;
      return location_.write_record(OTF2_EvtWriter_IoOperationComplete, time, file, event[0],
                                    matching_id_);
  }
}

}  // namespace kappa::recorder
