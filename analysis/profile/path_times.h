// The profile, indexed by call path.
#pragma once

#include <map>
#include <span>

#include "analysis/profile/profile.h"

namespace kappa::analysis {

/// The totals of one call path over all locations.
struct PathTotal {
  model::Ticks time = 0;
  model::Ticks inclusive = 0;
  std::uint64_t visits = 0;
  std::uint64_t io_bytes = 0;
  std::uint32_t rank_count = 0;  // ranks that execute the path
  std::uint64_t io_calls = 0;    // direct calls of I/O routines
  bool calls_library = false;    // MPI, OpenMP, threads or I/O, at any depth
  /// The innermost OpenMP construct of each kind that is, or encloses, this path.
  model::CallPathId parallel = base::none<model::CallPathId>;
  model::CallPathId loop = base::none<model::CallPathId>;
  model::CallPathId single = base::none<model::CallPathId>;
  model::CallPathId task = base::none<model::CallPathId>;
  std::vector<model::CallPathId> parallel_regions;  // those that it starts directly
  /// For a parallel region: the number of barrier call paths in it, and its time waiting for locks.
  std::uint32_t barrier_count = 0;
  model::Ticks lock_wait_time = 0;
};

/// Returns the call path that the time of `path` is attributed to: `path` itself, unless it is a
/// sampled frame in a library such as libm, which counts as its nearest caller with a source file.
/// Allocator frames are kept, since they have hints of their own.
model::CallPathId find_user_caller(const model::Trace& trace, model::CallPathId path);

class PathTimes {
 public:
  PathTimes(const model::Trace& trace, const Profile& profile);

  const PathTotal& operator[](model::CallPathId path) const { return totals_[path]; }
  /// Returns the profile rows of `path`, sorted by location.
  std::span<const ProfileRow* const> get_rows(model::CallPathId path) const { return rows_[path]; }
  /// Returns, for each rank that executes `path`, the largest time without waits of one of its
  /// threads. Includes the library frames that `find_user_caller` attributes to `path`.
  std::map<std::uint32_t, model::Ticks> get_times_by_rank(model::CallPathId path) const;

 private:
  const model::Trace& trace_;
  base::Table<model::CallPathId, PathTotal> totals_;
  base::Table<model::CallPathId, std::vector<const ProfileRow*>> rows_;
  base::Table<model::CallPathId, std::vector<const ProfileRow*>> rows_by_user_caller_;
};

}  // namespace kappa::analysis
