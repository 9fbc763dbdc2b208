// The MPI calls of ThreadBuilder.
#include <algorithm>

#include "tests/support/trace_builder.h"

namespace kappa {

struct ThreadBuilder::Request {
  enum class Kind : char { send, receive, collective } kind;
  int rank, peer;
  MpiArguments arguments;
  bool blocking = false;
  OTF2_CollectiveOp operation{};
  std::uint64_t id = 0, sent = 0, received = 0;
  Duration posted{};
  ReadyTime partner_posted;
  std::function<ReadyTime()> ready;

  bool is_matching_send(int destination, int source, const MpiArguments& receive_arguments) const {
    return kind == Kind::send && peer == destination && arguments.comm == receive_arguments.comm &&
           (source == any_source || (source == rank && arguments.tag == receive_arguments.tag));
  }
};

namespace {

bool is_one_to_all(OTF2_CollectiveOp operation) {
  return operation == OTF2_COLLECTIVE_OP_BCAST || operation == OTF2_COLLECTIVE_OP_SCATTER;
}
bool is_all_to_one(OTF2_CollectiveOp operation) {
  return operation == OTF2_COLLECTIVE_OP_REDUCE || operation == OTF2_COLLECTIVE_OP_GATHER;
}

}  // namespace

ThreadBuilder::RequestPtr ThreadBuilder::post_message(bool is_send, int peer,
                                                      MpiArguments arguments, bool blocking,
                                                      bool synchronous) {
  const auto request = std::make_shared<Request>(Request{
      is_send ? Request::Kind::send : Request::Kind::receive, rank_, peer, arguments, blocking});
  const bool is_eager =
      is_send && !synchronous && arguments.bytes < builder_.options_.rendezvous_bytes;
  request->ready = [is_eager, raw_request = request.get()] {
    return is_eager ? raw_request->posted : raw_request->partner_posted;
  };
  add_action([=, this] {
    request->posted = now_;
    if (is_send && blocking) {
      OTF2_EvtWriter_MpiSend(writer_, nullptr, make_timestamp(),
                             builder_.to_communicator_rank(arguments.comm, peer), arguments.comm,
                             arguments.tag, arguments.bytes);
    } else if (is_send) {
      OTF2_EvtWriter_MpiIsend(writer_, nullptr, make_timestamp(),
                              builder_.to_communicator_rank(arguments.comm, peer), arguments.comm,
                              arguments.tag, arguments.bytes, request->id);
    } else if (!blocking) {
      OTF2_EvtWriter_MpiIrecvRequest(writer_, nullptr, make_timestamp(), request->id);
    }
    const auto other = std::ranges::find_if(builder_.unmatched_, [&](const RequestPtr& pending) {
      return is_send
                 ? pending->kind == Request::Kind::receive &&
                       request->is_matching_send(pending->rank, pending->peer, pending->arguments)
                 : pending->is_matching_send(rank_, peer, arguments);
    });
    if (other == builder_.unmatched_.end()) return builder_.unmatched_.push_back(request);
    Request& send = is_send ? *request : **other;
    Request& receive = is_send ? **other : *request;
    send.partner_posted = receive.posted;
    receive.partner_posted = send.posted;
    receive.peer = send.rank;
    receive.arguments = send.arguments;
    builder_.unmatched_.erase(other);
  });
  return request;
}

ThreadBuilder::RequestPtr ThreadBuilder::post_collective(OTF2_CollectiveOp operation, int root,
                                                         MpiArguments arguments) {
  const auto request = std::make_shared<Request>(
      Request{Request::Kind::collective, rank_, root, arguments, true, operation});
  const std::pair key{arguments.comm, collectives_[arguments.comm]++};
  std::vector<int> awaited_ranks = arguments.comm == ArchiveWriter::self
                                       ? std::vector{rank_}
                                       : builder_.members_.at(arguments.comm);
  const auto own_member = std::ranges::find(awaited_ranks, rank_);
  if (operation != OTF2_COLLECTIVE_OP_BARRIER) request->sent = request->received = arguments.bytes;
  if (is_one_to_all(operation)) {
    awaited_ranks = {root};
    if (rank_ != root) request->sent = 0;
  } else if (is_all_to_one(operation) && rank_ != root) {
    awaited_ranks.clear();
    request->received = 0;
  } else if (operation == OTF2_COLLECTIVE_OP_SCAN) {
    awaited_ranks.erase(own_member, awaited_ranks.end());
  } else if (builder_.first_sides_.contains(arguments.comm)) {
    const auto middle = awaited_ranks.begin() + builder_.first_sides_.at(arguments.comm);
    awaited_ranks = own_member < middle ? std::vector(middle, awaited_ranks.end())
                                        : std::vector(awaited_ranks.begin(), middle);
  }
  request->ready = [this, key, awaited_ranks]() -> ReadyTime {
    Duration latest{};
    for (const int member : awaited_ranks) {
      if (!builder_.arrivals_[key].contains(member)) return {};
      latest = std::max(latest, builder_.arrivals_[key][member]);
    }
    return latest;
  };
  add_action([this, key] { builder_.arrivals_[key][rank_] = now_; });
  return request;
}

void ThreadBuilder::write_completion(const Request& request) {
  if (!request.blocking && !builder_.options_.completion_records) return;
  const auto [tag, bytes, comm] = request.arguments;
  const std::uint32_t peer = builder_.to_communicator_rank(comm, request.peer);
  if (request.kind == Request::Kind::collective) {
    const std::uint32_t root = is_one_to_all(request.operation) || is_all_to_one(request.operation)
                                   ? peer
                                   : OTF2_UNDEFINED_UINT32;
    if (request.blocking) {
      OTF2_EvtWriter_MpiCollectiveEnd(writer_, nullptr, make_timestamp(), request.operation, comm,
                                      root, request.sent, request.received);
    } else {
      OTF2_EvtWriter_NonBlockingCollectiveComplete(writer_, nullptr, make_timestamp(),
                                                   request.operation, comm, root, request.sent,
                                                   request.received, request.id);
    }
  } else if (request.kind == Request::Kind::send) {
    if (!request.blocking)
      OTF2_EvtWriter_MpiIsendComplete(writer_, nullptr, make_timestamp(), request.id);
  } else if (request.blocking) {
    OTF2_EvtWriter_MpiRecv(writer_, nullptr, make_timestamp(), peer, comm, tag, bytes);
  } else {
    OTF2_EvtWriter_MpiIrecv(writer_, nullptr, make_timestamp(), peer, comm, tag, bytes, request.id);
  }
}

ThreadBuilder& ThreadBuilder::finish_blocking(const std::vector<RequestPtr>& requests) {
  for (const RequestPtr& request : requests) wait_until([request] { return request->ready(); });
  add_compute(builder_.options_.call_cost);
  for (const RequestPtr& request : requests)
    add_action([this, request] { write_completion(*request); });
  return leave_region();
}

ThreadBuilder& ThreadBuilder::start_request(const RequestPtr& request) {
  request->blocking = false;
  // Ids are unique within a process, since another thread may complete a request.
  request->id = (std::uint64_t{1} << 20) * thread_ + requests_.size() + 1;
  open_requests_.push_back(static_cast<int>(requests_.size()));
  requests_.push_back(request);
  return finish_call();
}

ThreadBuilder& ThreadBuilder::add_send(int destination, MpiArguments arguments) {
  return finish_blocking(
      {enter_region("MPI_Send").post_message(true, destination, arguments, true)});
}

ThreadBuilder& ThreadBuilder::add_ssend(int destination, MpiArguments arguments) {
  return finish_blocking(
      {enter_region("MPI_Ssend").post_message(true, destination, arguments, true, true)});
}

ThreadBuilder& ThreadBuilder::add_receive(int source, MpiArguments arguments) {
  return finish_blocking({enter_region("MPI_Recv").post_message(false, source, arguments, true)});
}

ThreadBuilder& ThreadBuilder::add_sendrecv(int destination, int source, MpiArguments arguments) {
  enter_region("MPI_Sendrecv");
  return finish_blocking({post_message(true, destination, arguments, true),
                          post_message(false, source, arguments, true)});
}

ThreadBuilder& ThreadBuilder::add_isend(int destination, MpiArguments arguments) {
  return start_request(enter_region("MPI_Isend").post_message(true, destination, arguments, false));
}

ThreadBuilder& ThreadBuilder::add_irecv(int source, MpiArguments arguments) {
  return start_request(enter_region("MPI_Irecv").post_message(false, source, arguments, false));
}

ThreadBuilder& ThreadBuilder::add_iallreduce(MpiArguments arguments) {
  const RequestPtr request =
      enter_region("MPI_Iallreduce").post_collective(OTF2_COLLECTIVE_OP_ALLREDUCE, 0, arguments);
  add_action([this, request] {
    OTF2_EvtWriter_NonBlockingCollectiveRequest(writer_, nullptr, make_timestamp(), request->id);
  });
  return start_request(request);
}

ThreadBuilder& ThreadBuilder::complete_requests(const std::string& call,
                                                const std::vector<int>& requests) {
  std::vector<RequestPtr> selected;
  for (const int number : requests) {
    selected.push_back(requests_.at(number));
    std::erase(open_requests_, number);
  }
  return enter_region(call).finish_blocking(selected);
}

ThreadBuilder& ThreadBuilder::add_wait(int request) {
  return complete_requests("MPI_Wait", {request});
}

ThreadBuilder& ThreadBuilder::add_waitall() {
  return complete_requests("MPI_Waitall", std::vector{open_requests_});
}

ThreadBuilder& ThreadBuilder::cancel_request(int request) {
  std::erase(open_requests_, request);
  enter_region("MPI_Cancel").finish_call().enter_region("MPI_Wait");
  add_action([this, cancelled = requests_.at(request)] {
    std::erase(builder_.unmatched_, cancelled);
    OTF2_EvtWriter_MpiRequestCancelled(writer_, nullptr, make_timestamp(), cancelled->id);
  });
  return finish_call();
}

ThreadBuilder& ThreadBuilder::poll_until(const std::string& call, Duration interval,
                                         const std::function<ReadyTime()>& ready,
                                         const RequestPtr& tested) {
  return add_blocking_action([=, this] {
    const ReadyTime ready_time = ready();
    while (ready_time && now_ < *ready_time) {
      write_enter(call);
      if (tested) OTF2_EvtWriter_MpiRequestTest(writer_, nullptr, make_timestamp(), tested->id);
      now_ += builder_.options_.call_cost;
      write_leave();
      now_ += interval - builder_.options_.call_cost;
    }
    return ready_time || is_forced_;
  });
}

ThreadBuilder& ThreadBuilder::add_test_loop(int request, Duration interval) {
  const RequestPtr tested = requests_.at(request);
  return poll_until("MPI_Test", interval, tested->ready, tested)
      .complete_requests("MPI_Test", {request});
}

ThreadBuilder::ReadyTime ThreadBuilder::find_pending_send(int source, MpiArguments arguments) {
  for (const RequestPtr& pending : builder_.unmatched_) {
    if (pending->is_matching_send(rank_, source, arguments)) return pending->posted;
  }
  return {};
}

ThreadBuilder& ThreadBuilder::add_probe(int source, MpiArguments arguments) {
  return enter_region("MPI_Probe")
      .wait_until([=, this] { return find_pending_send(source, arguments); })
      .finish_call();
}

ThreadBuilder& ThreadBuilder::add_iprobe_loop(int source, Duration interval,
                                              MpiArguments arguments) {
  poll_until(
      "MPI_Iprobe", interval, [=, this] { return find_pending_send(source, arguments); }, nullptr);
  return enter_region("MPI_Iprobe").finish_call();
}

ThreadBuilder& ThreadBuilder::add_collective(const std::string& call, OTF2_CollectiveOp operation,
                                             int root, MpiArguments arguments) {
  enter_region(call).add_action(
      [this] { OTF2_EvtWriter_MpiCollectiveBegin(writer_, nullptr, make_timestamp()); });
  return finish_blocking({post_collective(operation, root, arguments)});
}

ThreadBuilder& ThreadBuilder::add_synchronizing_call(const std::string& call,
                                                     MpiArguments arguments,
                                                     const Record& final_records) {
  wait_until(enter_region(call).post_collective(OTF2_COLLECTIVE_OP_BARRIER, 0, arguments)->ready)
      .add_compute(builder_.options_.call_cost);
  if (final_records) add_records(final_records);
  return leave_region();
}

ThreadBuilder& ThreadBuilder::add_barrier(MpiArguments arguments) {
  return add_collective("MPI_Barrier", OTF2_COLLECTIVE_OP_BARRIER, 0, arguments);
}

ThreadBuilder& ThreadBuilder::add_allreduce(MpiArguments arguments) {
  return add_collective("MPI_Allreduce", OTF2_COLLECTIVE_OP_ALLREDUCE, 0, arguments);
}

ThreadBuilder& ThreadBuilder::add_bcast(int root, MpiArguments arguments) {
  return add_collective("MPI_Bcast", OTF2_COLLECTIVE_OP_BCAST, root, arguments);
}

ThreadBuilder& ThreadBuilder::add_reduce(int root, MpiArguments arguments) {
  return add_collective("MPI_Reduce", OTF2_COLLECTIVE_OP_REDUCE, root, arguments);
}

ThreadBuilder& ThreadBuilder::add_scan(MpiArguments arguments) {
  return add_collective("MPI_Scan", OTF2_COLLECTIVE_OP_SCAN, 0, arguments);
}

}  // namespace kappa
