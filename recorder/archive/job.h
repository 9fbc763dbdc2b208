// The processes that belong in one archive, and their clocks.
#pragma once

#include "recorder/archive/records.h"

namespace kappa::recorder {

/// Converts a host's ticks to its steady clock, and that to the clock of rank 0.
struct HostClock {
  ClockReading origin;
  double ns_per_tick = 1;
  std::array<ClockOffset, 2> offsets{};

  Word to_steady_ns(Word ticks) const {
    const auto elapsed = static_cast<double>(static_cast<std::int64_t>(ticks - origin.ticks));
    return origin.steady_ns + static_cast<std::int64_t>(elapsed * ns_per_tick);
  }
  Word to_global_ns(Word steady) const;
};

struct Job {
  /// Indexed by rank or, without MPI, sorted by start time. A rank that left no records has no
  /// threads.
  std::vector<ProcessImage> processes;
  bool uses_mpi = false;
};

/// The processes that one command ran.
struct JobSet {
  /// One job for each start of MPI, then one for each group of other processes that overlap in
  /// time: with OpenMP, then with threads. Each kind is sorted by decreasing duration. Serial
  /// processes form jobs only if there is no parallel one.
  std::vector<Job> jobs;
  /// Processes in no job: shells, launchers, short utilities and serial programs.
  std::vector<ProcessImage> helpers;
};

JobSet group_into_jobs(std::vector<ProcessImage> processes);

/// Returns the duration of the longest process of `job`.
Word get_duration_ns(const Job& job);

/// Returns the clock of each process of `job`. Processes on one host have equal clocks.
std::vector<HostClock> compute_host_clocks(const Job& job);

}  // namespace kappa::recorder
