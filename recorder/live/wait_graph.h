// The wait-for graph of a running or killed job, built from the positions of its threads.
#pragma once

#include "recorder/archive/job.h"
#include "recorder/archive/symbols.h"

namespace kappa::recorder {

/// A thread that waits or polls for other ranks in an MPI call.
struct RankWait {
  std::uint32_t rank = 0;
  std::uint32_t thread = 0;
  Call call = Call::frame;
  double seconds = 0;
  std::vector<std::uint32_t> peers;  // sorted world ranks
  bool is_collective = false;        // `peers` are the ranks that have not arrived
  bool requires_all_peers = false;   // one blocked peer is enough to block it
  bool can_progress = false;         // it polls, or its message is in transfer
  std::string function;
  SourceLine line;
};

struct WaitGraph {
  std::vector<RankWait> waits;  // by rank and thread
  /// Cycles of indices into `waits`. Each waits for the next, and the last for the first.
  std::vector<std::vector<std::size_t>> deadlocks;
};

/// A wait counts as stuck once it has lasted this long.
inline constexpr double stuck_threshold_s = 1;

WaitGraph build_wait_graph(const Job& job, Symbolizer& symbolizer);

/// Describes the deadlocks and the other stuck ranks of `graph`, one sentence per line. Empty if no
/// rank is stuck.
std::string format_stuck_ranks(const WaitGraph& graph);

/// Formats `line` as "ring.c:22". Empty if it is unknown.
std::string format_source_line(const SourceLine& line);

}  // namespace kappa::recorder
