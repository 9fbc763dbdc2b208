// The programs whose traces kappa-generate can simulate.
#pragma once

#include "benchmarks/simulated_run.h"

namespace kappa {

void simulate_halo(SimulatedRun& run);
void simulate_collectives(SimulatedRun& run);
void simulate_master_worker(SimulatedRun& run);
void simulate_pipeline(SimulatedRun& run);

void simulate_openmp(SimulatedRun& run);
void simulate_tasks(SimulatedRun& run);

void simulate_recursion(SimulatedRun& run);
void simulate_call_paths(SimulatedRun& run);
void simulate_huge_waitall(SimulatedRun& run);
void simulate_out_of_order(SimulatedRun& run);
void simulate_unmatched(SimulatedRun& run);
void simulate_all_to_all(SimulatedRun& run);
void simulate_communicators(SimulatedRun& run);

/// Every rank exchanges messages with `count` neighbours, and completes them in one MPI_Waitall.
/// Direction `count - 1 - i` of `get_neighbour` must be the opposite of direction `i`.
void exchange_messages(
    SimulatedRun& run, std::uint32_t count, std::uint32_t bytes,
    const std::function<std::uint32_t(std::uint32_t rank, std::uint32_t i)>& get_neighbour);

}  // namespace kappa
