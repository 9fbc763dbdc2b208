#include "tests/support/random_program.h"

#include <algorithm>
#include <numeric>

namespace kappa {

// Both ends of each operation are added at once, so the order of adding is one in which it can run.
RandomProgram::RandomProgram(unsigned seed, RandomOptions options)
    : builder{2 + static_cast<int>(seed % 4)}, random_{seed}, options_{options} {
  std::vector<int> all_ranks(builder.get_rank_count());
  std::iota(all_ranks.begin(), all_ranks.end(), 0);
  std::vector<int> subset_ranks = all_ranks;
  std::ranges::shuffle(subset_ranks, random_);
  subset_ranks.resize(2 + pick_below(builder.get_rank_count() - 1));
  const OTF2_CommRef subset = builder.add_communicator(subset_ranks);

  for (int step = 0; step < 50; ++step) {
    for (const int rank : all_ranks) add_work(builder.get_rank(rank));
    const bool in_world = pick_below(3) != 0;
    const std::vector<int>& members = in_world ? all_ranks : subset_ranks;
    const MpiArguments arguments{
        .tag = static_cast<std::uint32_t>(pick_below(2)),
        .bytes = options.has_progress_dependence && pick_below(4) == 0 ? 100'000U : 8U,
        .comm = in_world ? ArchiveWriter::world : subset};
    switch (pick_below(options.has_threads ? 10 : 8)) {
      case 0:
        add_collective(members, arguments);
        break;
      case 1:
        add_ring_shift(members, arguments);
        break;
      case 2:
      case 3:
        complete_requests(pick_below(builder.get_rank_count()), false);
        break;
      case 8:
      case 9:
        add_parallel_region(pick_below(builder.get_rank_count()));
        break;
      default:
        add_message(members, arguments);
    }
  }
  collectives_.push_back({"wait-at-finalize", 0, {}});
  for (const int rank : all_ranks) {
    complete_requests(rank, true);
    collectives_.back().calls.push_back(add_call(rank));
  }
}

void RandomProgram::add_work(ThreadBuilder& thread) {
  const Duration duration = 2ns * pick_below(1'000'000);
  switch (pick_below(4)) {
    case 0:
      thread.add_compute("solve", duration / options_.solve_divisor);
      break;
    case 1:
      thread.enter_region("update")
          .add_compute(duration)
          .add_compute("solve", duration / options_.solve_divisor)
          .leave_region();
      break;
    case 2:
      thread.add_compute(duration / 100);
      break;
    default:
      thread.add_compute("pack", duration);
  }
}

void RandomProgram::add_message(const std::vector<int>& members, MpiArguments arguments) {
  const int size = static_cast<int>(members.size());
  const int first = pick_below(size);
  const int source = members[first];
  const int destination = members[(first + 1 + pick_below(size - 1)) % size];
  const Call send = add_call(source);
  const Call receive = add_call(destination);
  Message& new_message = messages_.emplace_back(Message{send, send, receive, receive});
  const int mode = pick_below(4);
  if (mode == 0) {
    builder.get_rank(source).add_ssend(destination, arguments);
  } else if (mode == 1) {
    builder.get_rank(source).add_send(destination, arguments);
  } else {
    builder.get_rank(source).add_isend(destination, arguments);
    open_requests_[source].push_back({requests_[source]++, &new_message.send_done});
  }
  if (pick_below(2) == 0 || (mode == 0 && !options_.has_progress_dependence)) {
    builder.get_rank(destination).add_receive(source, arguments);
  } else {
    builder.get_rank(destination).add_irecv(source, arguments);
    open_requests_[destination].push_back({requests_[destination]++, &new_message.receive_done});
  }
}

void RandomProgram::add_ring_shift(const std::vector<int>& members, MpiArguments arguments) {
  const std::size_t size = members.size();
  for (std::size_t i = 0; i < size; ++i) {
    builder.get_rank(members[i])
        .add_sendrecv(members[(i + 1) % size], members[(i + size - 1) % size], arguments);
    add_call(members[i]);
  }
  for (std::size_t i = 0; i < size; ++i) {
    const int destination = members[(i + 1) % size];
    const Call send{members[i], calls_[members[i]]}, receive{destination, calls_[destination]};
    messages_.push_back({send, send, receive, receive});
  }
}

void RandomProgram::add_collective(const std::vector<int>& members, MpiArguments arguments) {
  constexpr std::tuple<const char*, OTF2_CollectiveOp, const char*> choices[] = {
      {"MPI_Barrier", OTF2_COLLECTIVE_OP_BARRIER, "wait-at-barrier"},
      {"MPI_Allreduce", OTF2_COLLECTIVE_OP_ALLREDUCE, "wait-at-nxn"},
      {"MPI_Bcast", OTF2_COLLECTIVE_OP_BCAST, "late-broadcast"},
      {"MPI_Reduce", OTF2_COLLECTIVE_OP_REDUCE, "early-reduce"},
      {"MPI_Scan", OTF2_COLLECTIVE_OP_SCAN, "early-scan"}};
  const auto [call, operation, kind] = choices[pick_below(5)];
  collectives_.push_back({kind, members[pick_below(static_cast<int>(members.size()))], {}});
  for (const int rank : members) {
    builder.get_rank(rank).add_collective(call, operation, collectives_.back().root, arguments);
    collectives_.back().calls.push_back(add_call(rank));
  }
}

void RandomProgram::complete_requests(int rank, bool completes_all) {
  std::vector<Request>& open_requests = open_requests_[rank];
  if (open_requests.empty()) return;
  std::ranges::shuffle(open_requests, random_);
  const Call call = add_call(rank);
  std::vector<int> selected;
  do {
    selected.push_back(open_requests.back().number);
    *open_requests.back().completion_call = call;
    open_requests.pop_back();
  } while (!open_requests.empty() && (completes_all || pick_below(3) != 0));
  builder.get_rank(rank).complete_requests(selected.size() == 1 ? "MPI_Wait" : "MPI_Waitall",
                                           selected);
}

void RandomProgram::add_parallel_region(int rank) {
  const int kind = pick_below(5);
  builder.get_rank(rank).add_parallel(2 + pick_below(2), [&](ThreadBuilder& thread, int number) {
    add_work(thread);
    if (kind == 0) thread.add_omp_barrier();
    if (kind == 1) thread.add_critical(1us * pick_below(900));
    if (kind == 2 && number == 0)
      thread.add_parallel(2, [&](ThreadBuilder& inner, int) { add_work(inner); }, 15);
    for (int tasks = kind >= 3 ? pick_below(4) : 0; tasks > 0; --tasks)
      thread.add_task("cell", 1us * pick_below(900));
    if (kind == 4) thread.add_taskwait();
    add_work(thread);
  });
}

RandomProgram::WaitList RandomProgram::compute_expected_waits() {
  builder.write_archive();
  std::map<Call, ThreadBuilder::Visit> times;
  for (int rank = 0; rank < builder.get_rank_count(); ++rank) {
    int number = 0;  // MPI_Init
    for (const auto& visit : builder.get_rank(rank).visits) {
      if (visit.path.back().starts_with("MPI_")) times[{rank, number++}] = visit;
    }
  }
  WaitList waits;
  const auto make_key = [&](const std::string& kind, Call call) {
    return std::tuple{kind, call.rank, times.at(call).enter_time.count()};
  };
  const auto add_wait = [&](const std::string& kind, Call call, Call awaited,
                            Duration::rep booked_time = 0) {
    const auto duration = (std::min(times.at(awaited).enter_time, times.at(call).leave_time) -
                           times.at(call).enter_time)
                              .count() -
                          booked_time;
    if (duration > 0) waits[make_key(kind, call)] = std::max(waits[make_key(kind, call)], duration);
  };
  for (const Message& message : messages_)
    add_wait("late-sender", message.receive_done, message.send);
  for (const Message& message : messages_) {
    if (times.at(message.receive).enter_time >= times.at(message.send_done).leave_time) continue;
    const auto late_sender = waits.find(make_key("late-sender", message.send_done));
    add_wait("late-receiver", message.send_done, message.receive,
             late_sender == waits.end() ? 0 : late_sender->second);
  }
  for (const auto& [kind, root, calls] : collectives_) {
    for (const Call& own_call : calls) {
      for (const Call& other : calls) {
        if (kind == "late-broadcast" && other.rank != root) continue;
        if (kind == "early-reduce" && own_call.rank != root) continue;
        if (kind == "early-scan" && &other > &own_call) continue;
        add_wait(kind, own_call, other);
      }
    }
  }
  return waits;
}

}  // namespace kappa
