// The common structures of MPI programs.
#include "benchmarks/shapes.h"

#include <cmath>
#include <queue>

namespace kappa {

void exchange_messages(
    SimulatedRun& run, std::uint32_t count, std::uint32_t bytes,
    const std::function<std::uint32_t(std::uint32_t, std::uint32_t)>& get_neighbour) {
  const auto get_tag = [](std::uint32_t direction) { return direction % 16; };
  std::vector<Nanoseconds> arrival_times(run.size.rank_count);
  for (std::uint32_t rank = 0; rank < run.size.rank_count; ++rank) {
    for (std::uint32_t i = 0; i < count; ++i) run.get_thread(rank).add_irecv(1 + i);
    for (std::uint32_t i = 0; i < count; ++i) {
      const std::uint32_t peer = get_neighbour(rank, i);
      arrival_times[peer] =
          std::max(arrival_times[peer],
                   run.get_thread(rank).add_isend({peer, get_tag(i), bytes}, 1 + count + i));
    }
  }
  for (std::uint32_t rank = 0; rank < run.size.rank_count; ++rank) {
    SimulatedThread& thread = run.get_thread(rank);
    thread.enter_region(run.mpi_waitall);
    thread.wait_until(arrival_times[rank]);
    thread.advance_time(300);
    for (std::uint32_t i = 0; i < count; ++i) {
      thread.record_event(SimulatedEvent::Kind::irecv,
                          {get_neighbour(rank, count - 1 - i), get_tag(i), bytes}, 1 + i);
    }
    for (std::uint32_t i = 0; i < count; ++i) {
      thread.record_event(SimulatedEvent::Kind::isend_complete, {}, 1 + count + i);
    }
    thread.leave_region(run.mpi_waitall);
  }
}

void simulate_halo(SimulatedRun& run) {
  const std::uint32_t rank_count = run.size.rank_count;
  auto height = static_cast<std::uint32_t>(std::sqrt(rank_count));
  while (rank_count % height != 0) --height;
  const std::uint32_t width = rank_count / height;
  const std::uint32_t directions = height == 1 ? 2 : 4;
  const auto get_neighbour = [=](std::uint32_t rank, std::uint32_t direction) {
    const std::uint32_t x = rank % width;
    if (direction == 0) return rank - x + (x + 1) % width;
    if (direction == directions - 1) return rank - x + (x + width - 1) % width;
    return (rank + (direction == 1 ? width : rank_count - width)) % rank_count;
  };
  const auto step = run.intern_region("time_step"), borders = run.intern_region("exchange_borders"),
             pack = run.intern_region("pack"), stencil = run.intern_region("stencil"),
             residual = run.intern_region("residual");
  for (std::uint64_t iteration = 1; run.needs_more_events(); ++iteration) {
    run.enter_all(step);
    run.enter_all(borders);
    for (std::uint32_t rank = 0; rank < rank_count; ++rank)
      run.get_thread(rank).add_compute(pack, 2'000);
    exchange_messages(run, directions, 2048, get_neighbour);
    run.leave_all(borders);
    for (std::uint32_t rank = 0; rank < rank_count; ++rank) {
      run.get_thread(rank).add_compute(stencil, rank % 16 == 1 ? 48'000 : 40'000);
    }
    if (iteration % 10 == 0) {
      run.enter_all(residual);
      run.add_collective(run.mpi_allreduce, OTF2_COLLECTIVE_OP_ALLREDUCE, 8);
      run.leave_all(residual);
    }
    run.leave_all(step);
  }
}

void simulate_collectives(SimulatedRun& run) {
  struct Phase {
    OTF2_RegionRef function, work, call;
    OTF2_CollectiveOp operation;
    std::uint32_t bytes;
  };
  const auto make_phase = [&](const std::string& name, const char* call,
                              OTF2_CollectiveOp operation, std::uint32_t bytes) {
    return Phase{run.intern_region(name), run.intern_region(name + "_local"),
                 run.intern_region(call), operation, bytes};
  };
  const Phase phases[] = {
      make_phase("parameters", "MPI_Bcast", OTF2_COLLECTIVE_OP_BCAST, 256),
      make_phase("transpose", "MPI_Alltoall", OTF2_COLLECTIVE_OP_ALLTOALL, 4096),
      make_phase("dot_product", "MPI_Allreduce", OTF2_COLLECTIVE_OP_ALLREDUCE, 8),
      make_phase("energy", "MPI_Reduce", OTF2_COLLECTIVE_OP_REDUCE, 8),
      make_phase("output", "MPI_Barrier", OTF2_COLLECTIVE_OP_BARRIER, 0)};
  while (run.needs_more_events()) {
    for (const auto& [function, work, call, operation, bytes] : phases) {
      run.enter_all(function);
      for (std::uint32_t rank = 0; rank < run.size.rank_count; ++rank) {
        run.get_thread(rank).add_compute(work, 20'000 + 6'000 * ((rank + operation) % 3));
      }
      run.add_collective(call, operation, bytes);
      run.leave_all(function);
    }
  }
}

void simulate_master_worker(SimulatedRun& run) {
  constexpr std::uint32_t result_tag = 1, item_tag = 2;
  const auto serve = run.intern_region("serve"), work = run.intern_region("work"),
             prepare = run.intern_region("prepare_item"),
             process = run.intern_region("process_item");
  SimulatedThread& master = run.get_thread(0);
  using Result = std::pair<Nanoseconds, std::uint32_t>;
  std::priority_queue<Result, std::vector<Result>, std::greater<>> results;
  master.enter_region(serve);
  for (std::uint32_t rank = 1; rank < run.size.rank_count; ++rank) {
    run.get_thread(rank).enter_region(work);
    results.emplace(run.get_thread(rank).add_send({0, result_tag, 64}), rank);
  }
  while (!results.empty()) {
    const auto [arrival, rank] = results.top();
    results.pop();
    SimulatedThread& worker = run.get_thread(rank);
    master.add_receive({rank, result_tag, 64}, arrival);
    master.add_compute(prepare, 4'000);
    worker.add_receive({0, item_tag, 512}, master.add_send({rank, item_tag, 512}));
    if (run.needs_more_events()) {
      worker.add_compute(process, 20'000 + run.pick_below(80'000));
      results.emplace(worker.add_send({0, result_tag, 64}), rank);
    } else {
      worker.leave_region(work);
    }
  }
  master.leave_region(serve);
}

void simulate_pipeline(SimulatedRun& run) {
  const auto sweep = run.intern_region("sweep"), block = run.intern_region("solve_block");
  while (run.needs_more_events()) {
    run.enter_all(sweep);
    for (int blocks = 0; blocks < 16; ++blocks) {
      Nanoseconds arrival = 0;
      for (std::uint32_t rank = 0; rank < run.size.rank_count; ++rank) {
        if (rank > 0) run.get_thread(rank).add_receive({rank - 1, 0, 1024}, arrival);
        run.get_thread(rank).add_compute(block, 30'000);
        if (rank + 1 < run.size.rank_count)
          arrival = run.get_thread(rank).add_send({rank + 1, 0, 1024});
      }
    }
    run.leave_all(sweep);
    run.add_collective(run.mpi_allreduce, OTF2_COLLECTIVE_OP_ALLREDUCE, 8);
  }
}

}  // namespace kappa
