// Communication volumes by call path, rank and peer.
#pragma once

#include <limits>
#include <vector>

#include "analysis/focus.h"

namespace kappa::analysis {

struct Volume {
  std::uint64_t count = 0;        // in the whole run
  std::uint64_t focus_count = 0;  // within the focus
  std::uint64_t bytes = 0;        // within the focus
  /// The part of `focus_count` that follows another message of the same call to the same peer, with
  /// no response in between.
  std::uint64_t burst_count = 0;
  /// The times of the first and the last operation: its start or, for a receive, its completion.
  model::Ticks first = std::numeric_limits<model::Ticks>::max();
  model::Ticks last = std::numeric_limits<model::Ticks>::min();

  Volume& operator+=(const Volume& other) {
    count += other.count;
    focus_count += other.focus_count;
    bytes += other.bytes;
    burst_count += other.burst_count;
    first = std::min(first, other.first);
    last = std::max(last, other.last);
    return *this;
  }
};

/// The messages or collective operations that one call path of one rank begins or completes.
struct Flow {
  enum class Kind : std::uint8_t {
    send,
    receive,  // counted at the call that completes it
    collective,
    secondary_call,  // the call that completes a send or collective, or posts a receive
  };
  model::CallPathId path;
  std::uint32_t rank;
  Kind kind;
  std::uint32_t peer;  // of a send or receive
  Volume volume;
};

/// Returns the flows, sorted by path, rank, kind and peer. Collective over the analysis processes,
/// which all get the same result.
std::vector<Flow> measure_traffic(const model::Trace& trace, const Focus& focus);

/// Returns, for each of `paths`, all call paths that are connected to it by shared collective
/// instances, itself included. `traffic` is the result of `measure_traffic`. Collective over the
/// analysis processes.
std::vector<std::vector<model::CallPathId>> find_member_paths(
    const model::Trace& trace, const std::vector<Flow>& traffic,
    const std::vector<model::CallPathId>& paths);

/// Returns whether `kind` is an MPI collective, as opposed to a team's fork or barrier.
constexpr bool is_mpi_collective(model::LinkKind kind) {
  return kind >= model::LinkKind::scan && kind <= model::LinkKind::fence;
}

}  // namespace kappa::analysis
