#include <absl/strings/numbers.h>
#include <fmt/format.h>

#include <numeric>

#include "analysis/profile/efficiency.h"
#include "base/containers/hash_tables.h"
#include "model/sleep_markers.h"
#include "pipeline/report_assembly.h"
#include "reports/formatting.h"
#include "reports/summary.h"

namespace kappa::pipeline {

namespace {

using u32 = std::uint32_t;
using Ranking = std::vector<std::pair<model::CallPathId, model::Ticks>>;

// Each listed call path repeats all its region names, so unbounded lists could outgrow the trace.
constexpr std::size_t max_profile_names = 200'000;
constexpr std::size_t max_critical_path_names = 2'000'000;

/// Maps each call path to the first with the same region names, since a report's list of names does
/// not distinguish call sites.
base::Table<model::CallPathId, model::CallPathId> merge_by_name(const model::Trace& trace) {
  base::Table<model::CallPathId, model::CallPathId> canonical_paths{model::root_call_path};
  absl::flat_hash_map<std::pair<model::CallPathId, std::string>, model::CallPathId>
      path_by_parent_and_name;
  for (std::size_t path_index = 1; path_index < trace.paths.size(); ++path_index) {
    const auto path = base::to_id<model::CallPathId>(path_index);
    canonical_paths.push_back(
        path_by_parent_and_name
            .try_emplace({canonical_paths[trace.paths[path].parent], trace.get_region(path).name},
                         path)
            .first->second);
  }
  return canonical_paths;
}

/// Sorts `times` in descending order, and keeps paths until their total depth reaches
/// `name_capacity`.
Ranking rank_paths(const model::Trace& trace,
                   const std::map<model::CallPathId, model::Ticks>& times,
                   std::size_t name_capacity) {
  Ranking ranking{times.begin(), times.end()};
  std::ranges::sort(ranking, {},
                    [](const auto& entry) { return std::pair{-entry.second, entry.first}; });
  std::size_t path_count = 0;
  for (std::size_t name_count = 0; path_count < ranking.size() && name_count < name_capacity;
       ++path_count)
    name_count += trace.paths[ranking[path_count].first].depth;
  ranking.resize(path_count);
  return ranking;
}

reports::Report::Factors to_report_factors(const analysis::EfficiencyFactors& factors) {
  return {factors.parallel, factors.load_balance, factors.communication};
}
double compute_ratio(double part, double whole) { return whole > 0 ? part / whole : 1; }

class MeasurementWriter {
 public:
  MeasurementWriter(Analysis& analysis, const pattern_rules::Diagnosis& diagnosis)
      : trace_{analysis.trace},
        profile_{analysis.profile},
        diagnosis_{diagnosis},
        report_{analysis.report},
        canonical_paths_{merge_by_name(trace_)},
        efficiencies_{trace_, profile_, *analysis.focus} {}

  void add_summary() {
    report_.trace = {trace_.anchor_path,
                     trace_.creator,
                     static_cast<u32>(trace_.ranks.size()),
                     static_cast<u32>(trace_.locations.size()),
                     static_cast<u32>(std::ranges::count(
                         trace_.locations, model::Location::Kind::cpu, &model::Location::kind)),
                     trace_.event_count,
                     trace_.to_seconds(profile_.duration)};
    report_.trace.working_s = trace_.to_seconds(profile_.total_working_time /
                                                std::max(1U, report_.trace.cpu_location_count));
  }

  /// Adds a note if threads are asleep or blocked for much of the time that is in no finding.
  void note_blocked_time() {
    constexpr double min_share = 0.1;
    model::Ticks blocked = 0;
    for (const analysis::ProfileRow& row : profile_.rows) {
      const model::Region& region = trace_.get_region(row.path);
      if (region.is_sleep ||
          (region.role >= model::Role::thread_join && region.role <= model::Role::thread_barrier))
        blocked += std::max<model::Ticks>(0, row.working_time - row.wait_time);
    }
    double blocked_share =
        reports::compute_fraction(trace_.to_seconds(blocked), reports::get_total_time(report_));
    const auto property = trace_.properties.find(model::blocked_time_property);
    if (std::uint64_t blocked_ns = 0;
        property != trace_.properties.end() && absl::SimpleAtoi(property->second, &blocked_ns)) {
      // The property covers the whole run, whatever the focus.
      const model::Ticks whole_run = trace_.end - trace_.begin;
      blocked_share += reports::compute_fraction(
          static_cast<double>(blocked_ns) / 1e9,
          profile_.duration < whole_run
              ? trace_.to_seconds(whole_run) * report_.trace.cpu_location_count
              : reports::get_total_time(report_));
    }
    if (blocked_share < min_share) return;
    report_.notes.push_back({std::string{reports::blocked_time_note}, 1,
                             fmt::format("Threads are asleep or blocked for about {} of working "
                                         "time, and the trace does not show for what. "
                                         "That time is not counted as lost.",
                                         base::format_percent(std::min(1.0, blocked_share)))});
  }

  void add_waits() {
    struct Total {
      std::map<model::CallPathId, model::Ticks> by_path;
      std::vector<model::Ticks> by_rank;
    };
    std::map<std::string_view, Total> totals;
    for (const pattern_rules::WaitTotal& sum : diagnosis_.waits) {
      Total& total = totals[sum.kind];
      total.by_rank.resize(trace_.ranks.size());
      total.by_rank[sum.rank] += sum.time;
      total.by_path[canonical_paths_[sum.path]] += sum.time;
    }
    for (const auto& [kind, total] : totals) {
      reports::Report::WaitTotal& result = report_.waits[std::string{kind}];
      result.lost_s = trace_.to_seconds(std::reduce(total.by_rank.begin(), total.by_rank.end()));
      result.by_rank = to_seconds(total.by_rank);
      for (const auto& [path, time] : rank_paths(trace_, total.by_path, SIZE_MAX)) {
        result.by_call_path.push_back({trace_.get_region_names(path), trace_.to_seconds(time)});
      }
    }
  }

  void add_efficiency(model::Ticks network_gain) {
    std::vector<u32> all_ranks(trace_.ranks.size());
    std::iota(all_ranks.begin(), all_ranks.end(), 0);
    const analysis::EfficiencyFactors overall_factors = efficiencies_.compute_for_ranks(all_ranks);
    const model::Ticks run = efficiencies_.get_run_time();
    const model::Ticks ideal = std::max(efficiencies_.get_max_useful_time(),
                                        run - std::max<model::Ticks>(network_gain, 0));
    reports::Report::Efficiency& result = report_.efficiency;
    result = {to_report_factors(overall_factors),
              compute_ratio(efficiencies_.get_max_useful_time(), ideal), compute_ratio(ideal, run),
              trace_.to_seconds(efficiencies_.get_total_useful_time())};
    if (const std::optional<analysis::EfficiencyFactors> mpi = efficiencies_.compute_for_mpi()) {
      result.mpi = to_report_factors(*mpi);
      result.openmp = {compute_ratio(overall_factors.parallel, mpi->parallel),
                       compute_ratio(overall_factors.load_balance, mpi->load_balance),
                       compute_ratio(overall_factors.communication, mpi->communication)};
    }
  }

  void add_critical_path(const analysis::CriticalPath& critical) {
    std::map<model::CallPathId, model::Ticks> by_path;
    std::vector<model::Ticks> by_rank(trace_.ranks.size());
    for (const analysis::CriticalPath::Part& part : critical.parts) {
      by_path[canonical_paths_[part.path]] += part.time;
      by_rank[trace_.locations[part.location].rank] += part.time;
    }
    base::Table<model::CallPathId, model::Ticks> work(trace_.paths.size());
    for (const analysis::ProfileRow& row : profile_.rows)
      work[canonical_paths_[row.path]] += row.time - row.wait_time;
    reports::Report::CriticalPath& result = report_.critical_path;
    result.length_s = trace_.to_seconds(std::reduce(by_rank.begin(), by_rank.end()));
    result.by_rank = to_seconds(by_rank);
    for (const auto& [path, time] : rank_paths(trace_, by_path, max_critical_path_names)) {
      const model::Ticks mean = work[path] / std::max(1U, report_.trace.cpu_location_count);
      result.by_call_path.push_back({trace_.get_region_names(path), trace_.to_seconds(time),
                                     trace_.to_seconds(std::max<model::Ticks>(0, time - mean))});
    }
  }

  void add_profile() {
    struct Sums {
      std::uint64_t visits = 0;
      model::Ticks inclusive = 0, max_exclusive = 0, lost = 0, on_location = 0;
      model::LocationId location = base::none<model::LocationId>;
    };
    base::Table<model::CallPathId, Sums> sums(trace_.paths.size());
    std::map<model::CallPathId, model::Ticks> exclusive;
    for (const analysis::ProfileRow& row : profile_.rows) {
      Sums& sum = sums[canonical_paths_[row.path]];
      if (std::exchange(sum.location, row.location) != row.location) sum.on_location = 0;
      sum.max_exclusive = std::max(sum.max_exclusive, sum.on_location += row.time);
      sum.visits += row.visits;
      sum.inclusive += row.time;
      sum.lost += row.wait_time;
      exclusive[canonical_paths_[row.path]] += row.time;
    }
    for (std::size_t path_index = sums.size(); path_index-- > 1;) {
      const model::CallPathId parent =
          canonical_paths_[trace_.paths[base::to_id<model::CallPathId>(path_index)].parent];
      if (parent != model::root_call_path)
        sums[parent].inclusive += sums[base::to_id<model::CallPathId>(path_index)].inclusive;
    }
    std::map<model::CallPathId, std::map<std::string, double>> counters;
    for (const auto& [path, values] : diagnosis_.counters) {
      for (const auto& [counter, value] : values)
        counters[canonical_paths_[path]][counter] += value;
    }
    for (const auto& [path, time] : rank_paths(trace_, exclusive, max_profile_names)) {
      const Sums& sum = sums[path];
      report_.profile.push_back({trace_.get_region_names(path), sum.visits, trace_.to_seconds(time),
                                 trace_.to_seconds(sum.inclusive),
                                 trace_.to_seconds(sum.max_exclusive), trace_.to_seconds(sum.lost),
                                 counters[path]});
    }
  }

  std::vector<reports::Report::RankGroup> make_rank_groups(std::string model::Rank::* key) const {
    struct Sums {
      std::vector<u32> ranks;
      std::map<std::string_view, model::Ticks> waits;
      model::Ticks caused = 0;
    };
    std::map<std::string, Sums> by_name;
    std::vector<Sums*> sums_by_rank;
    for (u32 rank = 0; rank < trace_.ranks.size(); ++rank) {
      sums_by_rank.emplace_back(&by_name[trace_.ranks[rank].*key])->ranks.push_back(rank);
    }
    for (const pattern_rules::WaitTotal& sum : diagnosis_.waits)
      sums_by_rank[sum.rank]->waits[sum.kind] += sum.time;
    for (const analysis::DelayCost& delay_cost : diagnosis_.delay_costs)
      sums_by_rank[trace_.locations[delay_cost.location].rank]->caused += delay_cost.cost;
    std::vector<reports::Report::RankGroup> result;
    for (const auto& [title, sums] : by_name) {
      reports::Report::RankGroup& group = result.emplace_back(reports::Report::RankGroup{
          title,
          sums.ranks,
          0,
          trace_.to_seconds(sums.caused),
          {},
          to_report_factors(efficiencies_.compute_for_ranks(sums.ranks))});
      for (const auto& [kind, time] : sums.waits)
        group.lost_s += group.waits[std::string{kind}] = trace_.to_seconds(time);
    }
    return result;
  }

 private:
  std::vector<double> to_seconds(const std::vector<model::Ticks>& times) const {
    std::vector<double> converted(times.size());
    std::ranges::transform(times, converted.begin(),
                           [&](model::Ticks time) { return trace_.to_seconds(time); });
    return converted;
  }

  const model::Trace& trace_;
  const analysis::Profile& profile_;
  const pattern_rules::Diagnosis& diagnosis_;
  reports::Report& report_;
  base::Table<model::CallPathId, model::CallPathId> canonical_paths_;
  analysis::Efficiencies efficiencies_;
};

}  // namespace

void add_measurements_to_report(Analysis& analysis, const pattern_rules::Diagnosis& diagnosis,
                                const analysis::CriticalPath& critical, model::Ticks network_gain) {
  MeasurementWriter writer{analysis, diagnosis};
  writer.add_summary();
  writer.note_blocked_time();
  writer.add_waits();
  writer.add_efficiency(network_gain);
  writer.add_critical_path(critical);
  writer.add_profile();
  analysis.report.nodes = writer.make_rank_groups(&model::Rank::node);
  if (auto programs = writer.make_rank_groups(&model::Rank::program); programs.size() > 1)
    analysis.report.programs = std::move(programs);
}

}  // namespace kappa::pipeline
