// A trace after reading and analysis, with the sums that tests check.
#pragma once

#include <doctest/doctest.h>

#include "analysis/profile/profile.h"
#include "analysis/root-causes/root_causes.h"
#include "analysis/what-if/what_if.h"
#include "tests/support/trace_builder.h"

namespace kappa {

/// Compares equal within 0.05 ms, which allows for the `call_cost` of a built trace's calls.
struct ApproximateTime {
  template <class Unit>
  ApproximateTime(std::chrono::duration<Duration::rep, Unit> time) : time{time} {}
  bool operator==(const ApproximateTime& other) const { return abs(time - other.time) <= 50us; }
  Duration time;
};

struct TimeList : std::vector<ApproximateTime> {
  using vector::vector;
};
using TimeByRank = TimeList;
using TimeByLocation = TimeList;
/// Keyed by region names joined with "/". Times that compare equal to zero are omitted.
struct TimeByPath : std::map<std::string, ApproximateTime> {
  using map::map;
};

doctest::String toString(const ApproximateTime& time);
doctest::String toString(const TimeList& times);
doctest::String toString(const TimeByPath& times);

class AnalyzedTrace {
 public:
  explicit AnalyzedTrace(const std::filesystem::path& archive);
  explicit AnalyzedTrace(TraceBuilder& builder) : AnalyzedTrace{builder.write_archive()} {}

  /// `kind` is the name of a wait kind, such as "late-sender".
  TimeByRank get_lost_time(std::string_view kind) const;
  TimeByLocation get_lost_time_by_location(std::string_view kind) const;
  TimeByPath get_lost_time_by_path(std::string_view kind) const;
  Duration get_total_lost_time() const;
  /// Summed over locations. `path` is region names joined with "/".
  ApproximateTime get_exclusive_time(std::string_view path) const;
  /// The origin of each cost is the kind of the wait that was charged.
  std::vector<analysis::DelayCost> compute_delay_costs() const;
  /// Keyed by "PATH on LOCATION".
  TimeByPath get_delay_costs_by_cause(std::string_view kind) const;
  std::vector<model::CallPathId> find_paths_ending_in(std::string_view region) const;
  analysis::Prediction predict_scenario(const analysis::Scenario& scenario) const;
  std::uint64_t get_anomaly_count(model::TraceAnomaly anomaly) const {
    return trace.notes.get_count(anomaly);
  }
  std::string format_path(model::CallPathId path) const;

  model::Trace trace;
  analysis::Waits waits;
  analysis::Focus focus;
  analysis::Profile profile;

 private:
  void for_each_wait(
      std::string_view kind,
      const std::function<void(model::LocationId, const analysis::Wait&)>& visit) const;
};

/// Returns `default_count` times the environment variable KAPPA_TEST_EFFORT (1 if unset).
unsigned get_seed_count(unsigned default_count);

inline TimeByRank get_lost_time(TraceBuilder& builder, std::string_view kind) {
  return AnalyzedTrace{builder}.get_lost_time(kind);
}

}  // namespace kappa
