// The program's requests, by handle. The caller holds a HandlesLock.
#pragma once

#include "recorder/mpi/requests.h"

namespace kappa::recorder {

struct Request {
  std::vector<Operation> operations;  // keeps its capacity when the request is reused
  bool is_persistent = false;
  Word key = 0;             // in the table
  Request* next = nullptr;  // in its queue, or in the free list
};

/// MPI may give one handle to all requests that are complete when they start, so each pair of a
/// handle and a starting thread has a FIFO queue of requests.
class RequestTable {
 public:
  /// Returns a request with no operations.
  Request& allocate_request() {
    Request* request = free_list_ != nullptr ? free_list_ : new Request;
    free_list_ = request->next;
    request->operations.clear();
    return *request;
  }

  /// Stores `request` under `handle`, as started by the thread `thread_index`.
  void insert(Request& request, MPI_Request handle, std::uint32_t thread_index) {
    if (thread_index >= has_inserted_.size()) has_inserted_.resize(thread_index + 1);
    if (std::exchange(has_inserted_[thread_index], 1) == 0) thread_indices_.push_back(thread_index);
    request.key = make_key(handle, thread_index);
    request.next = nullptr;
    Queue& queue = queues_[request.key];
    // Otherwise the earlier request has completed in a call that was not recorded.
    while (queue.first != nullptr &&
           !(can_share_handle(request) && can_share_handle(*queue.first))) {
      add_to_free_list(*std::exchange(queue.first, queue.first->next));
    }
    (queue.first == nullptr ? queue.first : queue.last->next) = &request;
    queue.last = &request;
  }

  /// Removes the oldest request with `handle`, preferring those that `thread_index` started. The
  /// caller passes it on to `restore_request` or `release_request`. Returns null if there is none.
  Request* extract(MPI_Request handle, std::uint32_t thread_index) {
    if (handle == MPI_REQUEST_NULL) return nullptr;
    if (Request* request = pop_front(make_key(handle, thread_index))) return request;
    for (const std::uint32_t other_index : thread_indices_) {
      if (Request* request = pop_front(make_key(handle, other_index))) return request;
    }
    return nullptr;
  }

  /// Undoes `extract`.
  void restore_request(Request& request) {
    Queue& queue = queues_[request.key];
    if (queue.first == nullptr) queue.last = &request;
    request.next = std::exchange(queue.first, &request);
  }

  void release_request(Request& request) {
    const Queue* queue = queues_.find(request.key);
    if (queue != nullptr && queue->first == nullptr) queues_.erase(request.key);
    add_to_free_list(request);
  }

 private:
  struct Queue {
    Request* first = nullptr;
    Request* last = nullptr;
  };

  /// A handle is an address or a 32-bit number, so its top 16 bits carry no information.
  static Word make_key(MPI_Request handle, std::uint32_t thread_index) {
    return to_handle_key(handle) ^ Word { thread_index } << 48;
  }
  /// A receive has a status of its own, and therefore a handle of its own.
  static bool can_share_handle(const Request& request) {
    return !request.is_persistent &&
           !std::ranges::contains(request.operations, RecordKind::receive, &Operation::kind);
  }
  Request* pop_front(Word key) {
    Queue* queue = queues_.find(key);
    if (queue == nullptr || queue->first == nullptr) return nullptr;
    return std::exchange(queue->first, queue->first->next);
  }
  void add_to_free_list(Request& request) { request.next = std::exchange(free_list_, &request); }

  HandleTable<Queue> queues_;
  Request* free_list_ = nullptr;
  std::vector<std::uint32_t> thread_indices_;  // of the threads that have inserted requests
  std::vector<std::uint8_t> has_inserted_;     // by thread index
};

}  // namespace kappa::recorder
