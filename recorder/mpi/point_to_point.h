// The wrappers of the routines that send, receive, probe, wait and test. Each has a `run_recorded`
// that takes the Invocation and the routine's arguments. Datatype sizes are queried only after MPI
// has accepted the arguments, so an invalid argument fails in the program's own call.
#pragma once

#include "recorder/mpi/requests.h"

namespace kappa::recorder {

inline void add_message_wait_target(Thread& thread, WaitTarget::Type type,
                                    std::uint32_t communicator, int peer, int tag) {
  if (communicator != 0 && peer != MPI_PROC_NULL) {
    thread.add_wait_target(make_message_wait_target(type, communicator, peer, tag));
  }
}

inline void log_send(Thread& thread, std::uint32_t communicator, int peer, int tag, MPI_Count count,
                     MPI_Datatype type) {
  if (communicator != 0 && peer != MPI_PROC_NULL) {
    thread.log.write_event(RecordKind::send, communicator, peer, pack_halves(tag, 0),
                           get_byte_count(count, type));
  }
}

/// `pointer` is the program's status, or `local` if it passed MPI_STATUS_IGNORE.
struct Status {
  explicit Status(MPI_Status* user_status)
      : pointer{user_status == MPI_STATUS_IGNORE ? &local : user_status} {}
  MPI_Status local;
  MPI_Status* pointer;
};

struct Send {
  static int run_recorded(auto mpi, void* data, auto count, MPI_Datatype type, int peer, int tag,
                          MPI_Comm handle) {
    const Visit visit = mpi.begin_visit();
    const std::uint32_t ref = get_communicator(handle).ref;
    add_message_wait_target(mpi.thread, WaitTarget::send, ref, peer, tag);
    const int result = mpi.function(data, count, type, peer, tag, handle);
    if (result == MPI_SUCCESS) log_send(mpi.thread, ref, peer, tag, count, type);
    return result;
  }
};

struct Receive {
  static int run_recorded(auto mpi, void* data, auto count, MPI_Datatype type, int peer, int tag,
                          MPI_Comm handle, MPI_Status* user_status) {
    Visit visit = mpi.begin_visit();
    const std::uint32_t ref = get_communicator(handle).ref;
    add_message_wait_target(mpi.thread, WaitTarget::receive, ref, peer, tag);
    const Status status{user_status};
    const int result = mpi.function(data, count, type, peer, tag, handle, status.pointer);
    visit.log_return();
    if (result == MPI_SUCCESS) log_receive(mpi.thread, ref, *status.pointer);
    return result;
  }
};

struct SendReceive {
  static int run_recorded(auto mpi, void* data, auto count, MPI_Datatype type, int destination,
                          int tag, void* buffer, auto buffer_count, MPI_Datatype buffer_type,
                          int source, int receive_tag, MPI_Comm handle, MPI_Status* user_status) {
    return run_exchange(mpi, count, type, destination, tag, source, receive_tag, handle,
                        user_status, [&](MPI_Status* status) {
                          return mpi.function(data, count, type, destination, tag, buffer,
                                              buffer_count, buffer_type, source, receive_tag,
                                              handle, status);
                        });
  }
  static int run_recorded(auto mpi, void* data, auto count, MPI_Datatype type, int destination,
                          int tag, int source, int receive_tag, MPI_Comm handle,
                          MPI_Status* user_status) {
    return run_exchange(mpi, count, type, destination, tag, source, receive_tag, handle,
                        user_status, [&](MPI_Status* status) {
                          return mpi.function(data, count, type, destination, tag, source,
                                              receive_tag, handle, status);
                        });
  }

  static int run_exchange(auto mpi, MPI_Count count, MPI_Datatype type, int destination, int tag,
                          int source, int receive_tag, MPI_Comm handle, MPI_Status* user_status,
                          auto invoke) {
    Visit visit = mpi.begin_visit();
    const std::uint32_t ref = get_communicator(handle).ref;
    add_message_wait_target(mpi.thread, WaitTarget::send, ref, destination, tag);
    add_message_wait_target(mpi.thread, WaitTarget::receive, ref, source, receive_tag);
    const Status status{user_status};
    const int result = invoke(status.pointer);
    if (result != MPI_SUCCESS) return result;
    log_send(mpi.thread, ref, destination, tag, count, type);
    visit.log_return();
    log_receive(mpi.thread, ref, *status.pointer);
    return result;
  }
};

template <RecordKind kind, bool is_persistent>
struct StartMessage {
  static int run_recorded(auto mpi, void* data, auto count, MPI_Datatype type, int peer, int tag,
                          MPI_Comm handle, MPI_Request* request) {
    const Visit visit = mpi.begin_visit();
    const int result = mpi.function(data, count, type, peer, tag, handle, request);
    if (result != MPI_SUCCESS) return result;
    const Operation message =
        make_message(kind, get_communicator(handle).ref, peer, tag,
                     kind == RecordKind::send ? get_byte_count(count, type) : 0);
    add_request(mpi.thread, *request, {&message, 1}, is_persistent);
    return result;
  }
};
template <bool is_persistent>
using StartSend = StartMessage<RecordKind::send, is_persistent>;
template <bool is_persistent>
using StartReceive = StartMessage<RecordKind::receive, is_persistent>;

/// MPI_Isendrecv and MPI_Isendrecv_replace.
struct StartSendReceive {
  static int run_recorded(auto mpi, void* data, auto count, MPI_Datatype type, int destination,
                          int tag, auto... remaining_arguments) {
    const Visit visit = mpi.begin_visit();
    const int result = mpi.function(data, count, type, destination, tag, remaining_arguments...);
    if (result != MPI_SUCCESS) return result;
    const std::uint32_t ref = get_communicator(get_from_end<1>(remaining_arguments...)).ref;
    const int source = get_from_end<3>(remaining_arguments...);
    const int receive_tag = get_from_end<2>(remaining_arguments...);
    const Word bytes = get_byte_count(count, type);
    Word capacity = bytes;
    if constexpr (sizeof...(remaining_arguments) > 4)
      capacity = get_byte_count(get_from_end<5>(remaining_arguments...),
                                get_from_end<4>(remaining_arguments...));
    // MPICH does not fill the status of such a request.
    using enum Operation::Envelope;
    const bool has_wildcard = source == MPI_ANY_SOURCE || receive_tag == MPI_ANY_TAG;
    const Operation messages[] = {
        make_message(RecordKind::receive, ref, source, receive_tag, capacity,
                     has_wildcard ? wildcard_envelope : fields),
        make_message(RecordKind::send, ref, destination, tag, bytes, fields)};
    add_request(mpi.thread, *get_from_end(remaining_arguments...), messages);
    return result;
  }

#ifdef OPEN_MPI
  static constexpr auto wildcard_envelope = Operation::Envelope::status;
#else
  static constexpr auto wildcard_envelope = Operation::Envelope::unknown;
#endif
};

struct Start {
  static int run_recorded(auto mpi, auto... arguments) {
    const Visit visit = mpi.begin_visit();
    MPI_Request* requests = get_from_end(arguments...);
    int count = 1;
    if constexpr (sizeof...(arguments) == 2) count = get_from_end<1>(arguments...);
    const std::vector<MPI_Request> old_handles(requests,
                                               requests + (requests ? std::max(count, 0) : 0));
    const int result = mpi.function(arguments...);
    for (int index = 0; index < count && result == MPI_SUCCESS; ++index) {
      start_persistent_request(mpi.thread, old_handles[index], requests[index]);
    }
    return result;
  }
};

struct FreeRequest {
  static int run_recorded(auto mpi, MPI_Request* request) {
    const Visit visit = mpi.begin_visit();
    if (request != nullptr) free_request(mpi.thread, *request);
    return mpi.function(request);
  }
};

inline void register_matched_message(std::uint32_t /*communicator*/, MPI_Status* /*status*/) {}
inline void register_matched_message(std::uint32_t communicator, MPI_Message* message,
                                     MPI_Status* /*status*/) {
  if (*message == MPI_MESSAGE_NO_PROC) return;
  const HandlesLock lock;
  handles.messages[to_handle_key(*message)] = communicator;
}

struct Probe {
  static int run_recorded(auto mpi, int peer, int tag, MPI_Comm handle,
                          auto... remaining_arguments) {
    const Visit visit = mpi.begin_visit();
    const std::uint32_t ref = get_communicator(handle).ref;
    add_message_wait_target(mpi.thread, WaitTarget::receive, ref, peer, tag);
    const int result = mpi.function(peer, tag, handle, remaining_arguments...);
    if (result == MPI_SUCCESS) register_matched_message(ref, remaining_arguments...);
    return result;
  }
};

struct PollProbe {
  static int run_recorded(auto mpi, int peer, int tag, MPI_Comm handle, int* is_found,
                          auto... remaining_arguments) {
    Completion poll{mpi.thread, mpi.caller, mpi.call, true, 0, nullptr};
    const std::uint32_t ref = get_communicator(handle).ref;
    add_message_wait_target(mpi.thread, WaitTarget::receive, ref, peer, tag);
    const int result = mpi.function(peer, tag, handle, is_found, remaining_arguments...);
    if (result == MPI_SUCCESS && *is_found != 0) {
      poll.mark_successful();
      register_matched_message(ref, remaining_arguments...);
    }
    return result;
  }
};

struct ReceiveMatched {
  static int run_recorded(auto mpi, void* data, auto count, MPI_Datatype type, MPI_Message* message,
                          MPI_Status* user_status) {
    Visit visit = mpi.begin_visit();
    const std::uint32_t ref = extract_communicator(message);
    const Status status{user_status};
    const int result = mpi.function(data, count, type, message, status.pointer);
    visit.log_return();
    if (result == MPI_SUCCESS) log_receive(mpi.thread, ref, *status.pointer);
    return result;
  }
  static int run_recorded(auto mpi, void* data, auto count, MPI_Datatype type, MPI_Message* message,
                          MPI_Request* request) {
    const Visit visit = mpi.begin_visit();
    const std::uint32_t ref = extract_communicator(message);
    const int result = mpi.function(data, count, type, message, request);
    const Operation receive =
        make_message(RecordKind::receive, ref, MPI_ANY_SOURCE, MPI_ANY_TAG, 0);
    if (result == MPI_SUCCESS) add_request(mpi.thread, *request, {&receive, 1});
    return result;
  }

  static std::uint32_t extract_communicator(const MPI_Message* message) {
    if (message == nullptr) return 0;
    const std::uint32_t ref = lookup_handle(handles.messages, *message);
    const HandlesLock lock;
    handles.messages.erase(to_handle_key(*message));
    return ref;
  }
};

/// A poll that completes no request. `flag_offset` counts from the last argument to its result.
template <std::size_t flag_offset>
struct PollFlag {
  static int run_recorded(auto mpi, auto... arguments) {
    Completion poll{mpi.thread, mpi.caller, mpi.call, true, 0, nullptr};
    const int result = mpi.function(arguments...);
    if (result == MPI_SUCCESS && *get_from_end<flag_offset>(arguments...) != 0)
      poll.mark_successful();
    return result;
  }
};

/// MPI_Wait and MPI_Waitall; with a flag before the status, MPI_Test and MPI_Testall.
template <bool is_poll>
struct CompleteAll {
  static int run_recorded(auto mpi, MPI_Request* request, auto... remaining_arguments) {
    return run_completion(mpi, 1, request, get_from_end(remaining_arguments...),
                          get_flag(remaining_arguments...),
                          [&](auto... results) { return mpi.function(request, results...); });
  }
  static int run_recorded(auto mpi, int count, MPI_Request* requests, auto... remaining_arguments) {
    return run_completion(mpi, count, requests, get_from_end(remaining_arguments...),
                          get_flag(remaining_arguments...), [&](auto... results) {
                            return mpi.function(count, requests, results...);
                          });
  }

  static int* get_flag(MPI_Status* /*status*/) { return nullptr; }
  static int* get_flag(int* is_done, MPI_Status* /*status*/) { return is_done; }
  static int run_completion(auto mpi, int count, MPI_Request* requests, MPI_Status* user_status,
                            int* is_done, auto invoke) {
    Completion call{mpi.thread, mpi.caller, mpi.call, is_poll, count, requests};
    MPI_Status* statuses = call.get_statuses(user_status, count);
    int result = MPI_SUCCESS;
    if constexpr (is_poll) {
      result = invoke(is_done, statuses);
      if (is_done == nullptr || *is_done == 0) return result;
    } else {
      result = invoke(statuses);
    }
    call.complete_requests(result, count, nullptr, statuses);
    return result;
  }
};
using WaitAll = CompleteAll<false>;
using TestAll = CompleteAll<true>;

struct WaitAny {
  static int run_recorded(auto mpi, int count, MPI_Request* requests, int* index,
                          MPI_Status* user_status) {
    Completion call{mpi.thread, mpi.caller, mpi.call, false, count, requests};
    MPI_Status* status = call.get_statuses(user_status, 1);
    const int result = mpi.function(count, requests, index, status);
    if (result == MPI_SUCCESS && *index != MPI_UNDEFINED) call.complete_request(*index, *status);
    return result;
  }
};

struct TestAny {
  static int run_recorded(auto mpi, int count, MPI_Request* requests, int* index, int* is_done,
                          MPI_Status* user_status) {
    Completion call{mpi.thread, mpi.caller, mpi.call, true, count, requests};
    MPI_Status* status = call.get_statuses(user_status, 1);
    const int result = mpi.function(count, requests, index, is_done, status);
    if (result == MPI_SUCCESS && *is_done != 0 && *index != MPI_UNDEFINED) {
      call.complete_requests(result, 1, index, status);
    }
    return result;
  }
};

template <bool is_poll>
struct CompleteSome {
  static int run_recorded(auto mpi, int count, MPI_Request* requests, int* completed_count,
                          int* indices, MPI_Status* user_status) {
    Completion call{mpi.thread, mpi.caller, mpi.call, is_poll, count, requests};
    MPI_Status* statuses = call.get_statuses(user_status, count);
    const int result = mpi.function(count, requests, completed_count, indices, statuses);
    if (completed_count != nullptr && *completed_count > 0)
      call.complete_requests(result, *completed_count, indices, statuses);
    return result;
  }
};

}  // namespace kappa::recorder
