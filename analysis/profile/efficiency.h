// The efficiency metrics of the POP methodology, between MPI_Init and MPI_Finalize.
#pragma once

#include <optional>
#include <span>

#include "analysis/profile/profile.h"

namespace kappa::analysis {

struct EfficiencyFactors {
  double parallel = 1;
  double load_balance = 1;
  double communication = 1;
};

class Efficiencies {
 public:
  Efficiencies(const model::Trace& trace, const Profile& profile, const Focus& focus);

  /// Returns the wall-clock time that the factors are relative to.
  model::Ticks get_run_time() const { return run_time_; }
  /// Returns the computation time, summed over all locations.
  model::Ticks get_total_useful_time() const;
  /// Returns the largest computation time of one location.
  model::Ticks get_max_useful_time() const;
  /// Returns the factors of the computation times of all threads of `ranks`.
  EfficiencyFactors compute_for_ranks(std::span<const std::uint32_t> ranks) const;
  /// Returns the factors of the time that each rank's first thread spends outside MPI, or nothing
  /// unless the run has both several ranks and threads.
  std::optional<EfficiencyFactors> compute_for_mpi() const;

 private:
  EfficiencyFactors compute_factors(const std::vector<model::Ticks>& times) const;

  const model::Trace& trace_;
  model::Ticks run_time_ = 0;
  base::Table<model::LocationId, model::Ticks> useful_times_;
  std::vector<model::Ticks> non_mpi_times_;
};

}  // namespace kappa::analysis
