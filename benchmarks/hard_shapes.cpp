// Shapes that each make one table of an analyser large.
#include "benchmarks/shapes.h"

namespace kappa {
namespace {

/// Every rank computes, sends to the next and receives from the one before.
void simulate_ring_shift(SimulatedRun& run, OTF2_RegionRef work) {
  const std::uint32_t rank_count = run.size.rank_count;
  std::vector<Nanoseconds> arrivals(rank_count);
  for (std::uint32_t rank = 0; rank < rank_count; ++rank) {
    run.get_thread(rank).add_compute(work, rank == 0 ? 15'000 : 10'000);
    arrivals[(rank + 1) % rank_count] =
        run.get_thread(rank).add_send({(rank + 1) % rank_count, 0, 64});
  }
  for (std::uint32_t rank = 0; rank < rank_count; ++rank) {
    run.get_thread(rank).add_receive({(rank + rank_count - 1) % rank_count, 0, 64}, arrivals[rank]);
  }
}

}  // namespace

void simulate_recursion(SimulatedRun& run) {
  constexpr int max_depth = 5'000;
  const auto descend = run.intern_region("descend"), work = run.intern_region("visit");
  while (run.needs_more_events()) {
    int depth = 0;
    for (; depth < max_depth && run.needs_more_events(); ++depth) {
      run.enter_all(descend);
      simulate_ring_shift(run, work);
    }
    for (; depth > 0; --depth) run.leave_all(descend);
  }
}

// 160 x 160 callers with three callees each make 102,400 call paths.
void simulate_call_paths(SimulatedRun& run) {
  std::vector<OTF2_RegionRef> functions(160);
  for (std::size_t i = 0; i < functions.size(); ++i)
    functions[i] = run.intern_region("function_" + std::to_string(i));
  const auto work = run.intern_region("kernel");
  while (run.needs_more_events()) {
    for (const OTF2_RegionRef outer : functions) {
      if (!run.needs_more_events()) return;
      run.enter_all(outer);
      for (const OTF2_RegionRef inner : functions) {
        run.enter_all(inner);
        simulate_ring_shift(run, work);
        run.leave_all(inner);
      }
      run.leave_all(outer);
    }
  }
}

void simulate_huge_waitall(SimulatedRun& run) {
  const std::uint32_t rank_count = run.size.rank_count;
  const std::uint32_t half = run.size.event_count / rank_count / 16;
  run.get_thread(0).add_compute(run.intern_region("prepare"), 2'000 * Nanoseconds{half});
  exchange_messages(run, 2 * half, 64, [=](std::uint32_t rank, std::uint32_t i) {
    return (rank + (i < half ? 1 : rank_count - 1)) % rank_count;
  });
}

// Each message has a tag of its own, and the last to be sent is the first to be received.
void simulate_out_of_order(SimulatedRun& run) {
  const std::uint32_t rank_count = run.size.rank_count;
  const std::uint32_t messages = run.size.event_count / (rank_count - 1) / 8;
  const auto work = run.intern_region("produce");
  std::vector<Nanoseconds> arrivals(messages);
  for (std::uint32_t rank = 1; rank < rank_count; ++rank) {
    for (std::uint32_t tag = 0; tag < messages; ++tag) {
      run.get_thread(rank).add_compute(work, 3'000);
      arrivals[tag] = run.get_thread(rank).add_send({0, tag});
    }
    for (std::uint32_t tag = messages; tag-- > 0;)
      run.get_thread(0).add_receive({rank, tag}, arrivals[tag]);
  }
}

void simulate_unmatched(SimulatedRun& run) {
  const auto work = run.intern_region("produce");
  while (run.needs_more_events()) {
    for (std::uint32_t rank = 0; rank < run.size.rank_count; ++rank) {
      run.get_thread(rank).add_send({(rank + 1) % run.size.rank_count, 99});
    }
    simulate_ring_shift(run, work);
  }
}

void simulate_all_to_all(SimulatedRun& run) {
  const std::uint32_t rank_count = run.size.rank_count;
  const auto transpose = run.intern_region("transpose"), work = run.intern_region("transform");
  while (run.needs_more_events()) {
    for (std::uint32_t rank = 0; rank < rank_count; ++rank)
      run.get_thread(rank).add_compute(work, 300'000);
    run.enter_all(transpose);
    exchange_messages(run, rank_count - 1, 512, [=](std::uint32_t rank, std::uint32_t i) {
      return (rank + 1 + i) % rank_count;
    });
    run.leave_all(transpose);
  }
}

void simulate_communicators(SimulatedRun& run) {
  constexpr std::uint32_t count = 5'000;
  const auto work = run.intern_region("update");
  std::vector<std::uint64_t> members;
  for (std::uint32_t communicator_index = 0; run.needs_more_events();
       communicator_index = (communicator_index + 1) % count) {
    members.clear();
    for (std::uint32_t i = 0; i < std::min(run.size.rank_count, 2 + communicator_index % 7); ++i) {
      members.push_back((communicator_index + i) % run.size.rank_count);
      run.get_thread(members.back()).add_compute(work, 10'000);
    }
    run.add_collective(run.mpi_allreduce, OTF2_COLLECTIVE_OP_ALLREDUCE, 8,
                       run.intern_communicator(communicator_index, members), members);
  }
}

}  // namespace kappa
