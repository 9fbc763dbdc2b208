#include "recorder/mpi/requests.h"

#include "recorder/mpi/request_table.h"

namespace kappa::recorder {
namespace {

RequestTable& request_table = *new RequestTable;  // never destroyed, like `handles`
std::uint32_t last_operation_id = 0;

void log_start(Thread& thread, Operation& operation) {
  if (++last_operation_id == 0) ++last_operation_id;
  operation.id = last_operation_id;
  if (operation.kind == RecordKind::send) {
    log_message(thread, operation);
  } else if (operation.kind == RecordKind::receive) {
    thread.log.write_event(RecordKind::post_receive, 0, operation.id);
  } else if (operation.kind == RecordKind::rma_request) {
    thread.log.write_event(RecordKind::rma_request, operation.communicator, operation.id);
  } else {
    thread.log.write_event(RecordKind::collective_start, operation.communicator, operation.id);
  }
}

void log_completion(Thread& thread, const Operation& operation, const MPI_Status& status) {
  if (operation.kind == RecordKind::collective) {
    thread.log.write_event(RecordKind::collective, operation.communicator, operation.peer,
                           pack_halves(operation.collective, operation.id), operation.bytes,
                           operation.received_bytes);
  } else if (operation.kind == RecordKind::rma_request) {
    thread.log.write_event(RecordKind::rma_complete, operation.communicator, operation.id);
  } else if (operation.envelope == Operation::Envelope::status && was_cancelled(status)) {
    thread.log.write_event(RecordKind::cancelled, 0, operation.id);
  } else if (operation.kind == RecordKind::send ||
             operation.envelope == Operation::Envelope::unknown) {
    // For a receive, the analysis then infers the envelope from the sends that are left over.
    thread.log.write_event(RecordKind::send_complete, 0, operation.id);
  } else if (operation.envelope == Operation::Envelope::fields) {
    log_message(thread, operation);
  } else {
    log_receive(thread, operation.communicator, status, operation.id);
  }
}

}  // namespace

void add_request(Thread& thread, MPI_Request handle, std::span<const Operation> operations,
                 bool is_persistent) {
  const HandlesLock lock;
  Request& request = request_table.allocate_request();
  request.is_persistent = is_persistent;
  for (const Operation& operation : operations) {
    if (operation.communicator == 0) continue;
    request.operations.push_back(operation);
    if (!is_persistent) log_start(thread, request.operations.back());
  }
  request_table.insert(request, handle, thread.index);
}

void start_persistent_request(Thread& thread, MPI_Request old_handle, MPI_Request new_handle) {
  const HandlesLock lock;
  Request* request = request_table.extract(old_handle, thread.index);
  if (request == nullptr) return;
  for (Operation& operation : request->operations) {
    if (operation.kind == RecordKind::collective) {
      auto& definition = process.get_definition<CommunicatorDefinition>(operation.communicator);
      operation.tag = static_cast<std::int32_t>(++definition.collective_count);
    }
    log_start(thread, operation);
  }
  request_table.insert(*request, new_handle, thread.index);
}

void free_request(Thread& thread, MPI_Request handle) {
  const HandlesLock lock;
  handles.partitioned_sends.erase(to_handle_key(handle));
  Request* request = request_table.extract(handle, thread.index);
  if (request == nullptr) return;
  for (const Operation& operation : request->operations) {
    if (operation.id != 0 && operation.kind == RecordKind::send) {
      thread.log.write_event(RecordKind::send_complete, 0, operation.id);
    }
  }
  request_table.release_request(*request);
}

Completion::Completion(Thread& calling_thread, Registers caller, Call call, bool is_poll, int count,
                       const MPI_Request* requests)
    : thread{calling_thread},
      node_{thread.find_call_node(caller, call)},
      start_ticks_{read_ticks()},
      polling_start_ticks_{thread.get_position().polling_start_ticks},
      is_poll_{is_poll},
      handles_{requests} {
  if (is_poll) {  // a poll's enter event is logged only if it succeeds
    thread.sync_pause_state(start_ticks_);
    thread.open_scope(node_, start_ticks_);
    thread.get_position().polling_start_ticks = polling_start_ticks_;
  } else {
    thread.enter_scope(node_, start_ticks_);
  }
  set_open_call(thread, this, caller, !is_poll);
  if (requests == nullptr || count <= 0) return;
  if (count > inline_capacity) heap_requests_.resize(count);
  requests_ = {count > inline_capacity ? heap_requests_.data() : inline_requests_.data(),
               static_cast<std::size_t>(count)};
  const HandlesLock lock;
  for (int index = 0; index < count; ++index) {
    requests_[index] = request_table.extract(requests[index], thread.index);
    if (requests_[index] == nullptr) continue;
    for (const Operation& operation : requests_[index]->operations) {
      if (operation.id != 0) add_operation_wait_target(thread, operation);
    }
  }
}

Completion::~Completion() {
  if (!requests_.empty()) {
    const HandlesLock lock;
    for (std::size_t index = requests_.size(); index-- > 0;) {
      if (requests_[index] == nullptr) continue;
      // MPI resets the handle of each request that it has deallocated, also after an error.
      if (handles_[index] == MPI_REQUEST_NULL) {
        request_table.release_request(*requests_[index]);
      } else {
        request_table.restore_request(*requests_[index]);
      }
    }
  }
  if (return_ticks_ != 0) {
    thread.get_position().polling_start_ticks = 0;
    thread.leave_scope(return_ticks_);
  } else if (is_poll_) {
    const Word time = read_ticks();
    thread.close_scope(time);
    thread.log.write_poll(node_, start_ticks_, time, process.max_poll_gap);
    thread.get_position().polling_start_ticks =
        polling_start_ticks_ != 0 ? polling_start_ticks_ : start_ticks_;
  } else {
    thread.leave_scope(read_ticks());
  }
  set_busy(false);
}

MPI_Status* Completion::get_statuses(MPI_Status* user_status, int count) {
  // NOLINTNEXTLINE(misc-redundant-expression): the standard lets the two differ
  if (user_status != MPI_STATUS_IGNORE && user_status != MPI_STATUSES_IGNORE) return user_status;
  if (count <= inline_capacity) return inline_statuses_.data();
  heap_statuses_.resize(count);
  return heap_statuses_.data();
}

void Completion::mark_successful() {
  if (return_ticks_ != 0) return;
  return_ticks_ = read_ticks();
  if (is_poll_) {
    thread.log_counters(start_ticks_);
    thread.log.write_event_at(start_ticks_, RecordKind::enter, node_);
  }
  thread.log.write_event_at(return_ticks_, RecordKind::tick);
}

void Completion::complete_request(int index, const MPI_Status& status) {
  if (static_cast<std::size_t>(index) >= requests_.size() || requests_[index] == nullptr) return;
  for (Operation& operation : requests_[index]->operations) {
    if (operation.id == 0) continue;
    mark_successful();
    log_completion(thread, operation, status);
    operation.id = 0;
  }
}

void Completion::complete_requests(int result, int count, const int* indices,
                                   const MPI_Status* statuses) {
  if (result != MPI_SUCCESS && result != MPI_ERR_IN_STATUS) return;
  mark_successful();
  for (int status_index = 0; status_index < count; ++status_index) {
    if (result == MPI_SUCCESS || statuses[status_index].MPI_ERROR != MPI_ERR_PENDING) {
      complete_request(indices != nullptr ? indices[status_index] : status_index,
                       statuses[status_index]);
    }
  }
}

}  // namespace kappa::recorder
