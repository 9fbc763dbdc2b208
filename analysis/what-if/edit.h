// The description of a program change for the what-if replay.
#pragma once

#include <string>
#include <vector>

#include "model/ids.h"

namespace kappa::analysis {

/// The statements that a call is moved across. All are in the function that makes the call.
struct CrossedCode {
  /// The functions that those statements call directly, MPI routines included, once for each call
  /// in the source.
  std::vector<std::string> callees;
  /// Whether one of those calls is in a loop, so that the trace may show it any number of times.
  bool has_repeated_call = false;
  /// Whether the statements also take time in the function itself (a loop, or an unrecorded call).
  bool has_computation = false;
  /// The statements' lines, for traces that record call sites or samples. 0 if unknown.
  int first_line = 0;
  int last_line = 0;
  /// Without source code, the call moves as far as the nearest MPI call, and the gain is an upper
  /// bound.
  bool is_unbounded = false;
  /// The statements include the loop around the call, so the call crosses its own later iterations.
  bool includes_own_loop = false;

  bool operator==(const CrossedCode&) const = default;
};

struct Edit {
  enum class Kind : std::uint8_t {
    scale,          // `paths` and their callees take `amount` times as long
    balance,        // every location spends the same time in `paths` and their callees
    free_network,   // transfers take no time
    start_earlier,  // the send or receive of `paths` is posted before `crossing`
    finish_later,   // the call starts as before and completes after `crossing`
    drop_wait,      // the barrier or lock of `paths` is removed
    reschedule,     // the loop before the barrier `paths` is scheduled dynamically
    set_workers,    // the master/worker phase runs with `amount` workers
    split_items,    // each work item or pipeline block is split into `amount`
  };
  Kind kind = Kind::scale;
  std::vector<model::CallPathId> paths;
  double amount = 1;
  CrossedCode crossing;
  bool is_exclusive = false;  // `scale` and `balance` exclude callees

  bool operator==(const Edit&) const = default;
};

/// Edits that are applied together.
using Scenario = std::vector<Edit>;

struct Prediction {
  bool is_known = false;
  model::Ticks gain = 0;        // of wall-clock time; negative for a loss
  bool is_upper_bound = false;  // the crossed statements' time is uncertain
};

}  // namespace kappa::analysis
