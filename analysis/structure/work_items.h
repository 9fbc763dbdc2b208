// The work items of a master/worker phase, independent of which worker processed them.
#pragma once

#include "analysis/structure/structure.h"
#include "analysis/wait.h"

namespace kappa::analysis {

/// Time without waits.
struct WorkTime {
  model::Ticks compute_time = 0;  // grows with the size of an item
  model::Ticks message_time = 0;  // is the same for any size of item

  model::Ticks get_total() const { return compute_time + message_time; }
  WorkTime operator+(const WorkTime& other) const {
    return {compute_time + other.compute_time, message_time + other.message_time};
  }
  WorkTime operator-(const WorkTime& other) const {
    return {compute_time - other.compute_time, message_time - other.message_time};
  }
};

struct WorkItem {
  WorkTime prepare_time;  // on the master, independent of any request
  WorkTime reply_time;    // on the master, from the request to the reply
  WorkTime work;          // on the worker, until it is free again
};

/// The items that are assigned between two collective operations.
struct DispatchRound {
  std::vector<WorkItem> items;
  model::Ticks termination_time = 0;  // the master's mean time for a termination message
};

struct WorkItems {
  std::vector<DispatchRound> rounds;
  std::uint32_t worker_count = 0;
  bool is_on_demand = false;
  model::Ticks recorded_time = 0;     // the rounds' length in the trace
  model::Ticks master_busy_time = 0;  // the part of it without waits
  /// The phase's length divided by that of the part which `rounds` cover. Only the beginning of a
  /// long phase is extracted.
  double extrapolation_factor = 1;
  /// Nonzero for the call paths that run during the rounds.
  base::Table<model::CallPathId, char> paths;
};

/// Returns the work items of the master/worker `phase` within `focus`, with the time in each call
/// path multiplied by its entry in `factors`. Collective over the analysis processes, which all get
/// the same result.
WorkItems extract_work_items(const model::Trace& trace, const Waits& waits, const Focus& focus,
                             const Phase& phase,
                             const base::Table<model::CallPathId, double>& factors);

/// Returns the length of the phase with `worker_count` workers, if each item goes to the worker
/// that is free first. `split_factor` multiplies the number of items and divides their size.
model::Ticks simulate_schedule(const WorkItems& work, std::uint32_t worker_count,
                               double split_factor = 1);

}  // namespace kappa::analysis
