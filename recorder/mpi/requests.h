// Starting and completing requests.
#pragma once

#include <span>

#include "recorder/mpi/handles.h"

namespace kappa::recorder {

#if defined(KAPPA_STANDARD_ABI)
inline Word get_received_bytes(const MPI_Status& status) {
  MPI_Count bytes = 0;
  PMPI_Get_elements_x(&status, MPI_BYTE, &bytes);
  return bytes;
}
inline bool was_cancelled(const MPI_Status& status) {
  int cancelled = 0;
  PMPI_Test_cancelled(&status, &cancelled);
  return cancelled != 0;
}
// These fields are part of the two other ABIs, and cost no call.
#elif defined(OPEN_MPI)
inline Word get_received_bytes(const MPI_Status& status) { return status._ucount; }
inline bool was_cancelled(const MPI_Status& status) { return status._cancelled != 0; }
#else
inline Word get_received_bytes(const MPI_Status& status) {
  return pack_halves(status.count_lo,
                     static_cast<std::uint32_t>(status.count_hi_and_cancelled) >> 1);
}
inline bool was_cancelled(const MPI_Status& status) {
  return (status.count_hi_and_cancelled & 1) != 0;
}
#endif

inline WaitTarget make_message_wait_target(WaitTarget::Type type, std::uint32_t communicator,
                                           int peer, int tag) {
  return {type, communicator, peer == MPI_ANY_SOURCE ? WaitTarget::any : peer,
          tag == MPI_ANY_TAG ? WaitTarget::any : tag};
}

/// Logs the message in `status`. `request` is its operation id, or 0 for a blocking receive.
inline void log_receive(Thread& thread, std::uint32_t communicator, const MPI_Status& status,
                        std::uint32_t request = 0) {
  if (communicator == 0 || status.MPI_SOURCE < 0) return;
  thread.log.write_event(RecordKind::receive, communicator, status.MPI_SOURCE,
                         pack_halves(status.MPI_TAG, request), get_received_bytes(status));
}

/// A message or collective of a request. A request may have several, or none.
struct Operation {
  /// Where the envelope and the cancellation of a message are read when it completes.
  enum class Envelope : std::uint8_t {
    status,
    fields,   // `peer`, `tag` and `bytes`, since MPI does not fill the status
    unknown,  // a wildcard receive for which MPI does not fill the status
  };

  RecordKind kind = RecordKind::tick;  // send, receive, collective or rma_request
  Envelope envelope = Envelope::status;
  std::uint8_t collective = 0;     // an OTF2_CollectiveOp
  std::uint32_t id = 0;            // 0 while it is not active
  std::uint32_t communicator = 0;  // or the window; 0 for an operation that is not recorded
  std::int32_t peer = 0;           // or the root
  std::int32_t tag = 0;            // or the collective's number
  Word bytes = 0;
  Word received_bytes = 0;
};

inline Operation make_message(RecordKind kind, std::uint32_t communicator, int peer, int tag,
                              Word bytes,
                              Operation::Envelope envelope = Operation::Envelope::status) {
  return {.kind = kind,
          .envelope = envelope,
          .communicator = peer != MPI_PROC_NULL ? communicator : 0,
          .peer = peer,
          .tag = tag,
          .bytes = bytes};
}

/// Logs a send or receive from its own fields. Its `id` is 0 if it belongs to no request.
inline void log_message(Thread& thread, const Operation& message) {
  if (message.communicator == 0) return;
  thread.log.write_event(message.kind, message.communicator, message.peer,
                         pack_halves(message.tag, message.id), message.bytes);
}

/// Publishes for watchers that the open call waits for `operation`.
inline void add_operation_wait_target(Thread& thread, const Operation& operation) {
  if (operation.communicator == 0 || operation.kind == RecordKind::rma_request) return;
  thread.add_wait_target(
      operation.kind == RecordKind::collective
          ? WaitTarget{WaitTarget::collective, operation.communicator, 0, operation.tag}
          : make_message_wait_target(
                operation.kind == RecordKind::send ? WaitTarget::send : WaitTarget::receive,
                operation.communicator, operation.peer, operation.tag));
}

/// Stores the request `handle`, and logs the start of its `operations` unless `is_persistent`.
void add_request(Thread& thread, MPI_Request handle, std::span<const Operation> operations,
                 bool is_persistent = false);
/// Logs the start of a persistent request. Open MPI may replace `old_handle` by `new_handle` then.
void start_persistent_request(Thread& thread, MPI_Request old_handle, MPI_Request new_handle);
/// Removes the request `handle`, and logs its active sends as complete.
void free_request(Thread& thread, MPI_Request handle);

struct Request;

/// A wait or test. It removes its requests from the table for the duration of the call, because MPI
/// may give the handle of a completed request to another thread before the call returns.
class Completion {
 public:
  Completion(Thread& thread, Registers caller, Call call, bool is_poll, int count,
             const MPI_Request* requests);
  Completion(const Completion&) = delete;
  ~Completion();

  /// Returns `user_status`, or storage for `count` statuses if the program ignores them.
  MPI_Status* get_statuses(MPI_Status* user_status, int count);
  /// Logs the call as a visit of its own and not a failed poll, even if it completed no request.
  void mark_successful();
  /// Logs the completion of request `index` of the call's array.
  void complete_request(int index, const MPI_Status& status);
  /// Logs `count` completions after a call that returned `result`. `statuses[i]` belongs to request
  /// `indices[i]`, or to request i if `indices` is null.
  void complete_requests(int result, int count, const int* indices, const MPI_Status* statuses);

  Thread& thread;

 private:
  static constexpr int inline_capacity = 16;

  std::uint32_t node_;
  Word start_ticks_;
  Word return_ticks_ = 0;
  Word polling_start_ticks_;
  bool is_poll_;
  const MPI_Request* handles_;
  std::span<Request*> requests_;  // null where the handle is unknown
  std::array<Request*, inline_capacity> inline_requests_;
  std::array<MPI_Status, inline_capacity> inline_statuses_;
  std::vector<Request*> heap_requests_;
  std::vector<MPI_Status> heap_statuses_;
};

}  // namespace kappa::recorder
