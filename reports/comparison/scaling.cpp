#include <algorithm>

#include "reports/comparison/comparison.h"
#include "reports/formatting.h"

namespace kappa::reports {

namespace {

/// Returns the CPU location count of `run` divided by that of the base run.
double get_size_ratio(const Scaling& table, const Scaling::Run& run) {
  return compute_fraction(run.report->trace.cpu_location_count,
                          table.runs.front().report->trace.cpu_location_count);
}

std::vector<Scaling::Path> find_worst_paths(const Scaling& table) {
  std::map<std::string, Scaling::Path> paths_by_key;
  for (std::size_t run_index = 0; run_index < table.runs.size(); ++run_index) {
    for (const auto& [name, mean] : compute_mean_profile(*table.runs[run_index].report)) {
      Scaling::Path& path = paths_by_key[name];
      path.call_path = mean.call_path;
      path.seconds.resize(table.runs.size());
      path.seconds[run_index] = mean.seconds;
    }
  }
  const Scaling::Run& largest = table.runs.back();
  std::vector<Scaling::Path> worst;
  for (auto& [name, path] : paths_by_key) {
    const double ideal_s =
        compute_fraction(path.seconds.front(), table.is_weak ? 1 : get_size_ratio(table, largest));
    path.excess_s = path.seconds.back() - ideal_s;
    if (path.excess_s > pattern_rules::min_significant_share * largest.time_s) {
      worst.push_back(std::move(path));
    }
  }
  std::ranges::stable_sort(worst, std::greater{}, &Scaling::Path::excess_s);
  worst.resize(std::min<std::size_t>(worst.size(), 10));
  return worst;
}

}  // namespace

Scaling compute_scaling(const std::vector<Report>& reports, bool is_weak) {
  Scaling table{.is_weak = is_weak};
  for (const Report& report : reports) table.runs.push_back({&report, report.trace.working_s});
  std::ranges::stable_sort(
      table.runs, {}, [](const Scaling::Run& run) { return run.report->trace.cpu_location_count; });
  const Scaling::Run base = table.runs.front();
  for (Scaling::Run& run : table.runs) {
    const double work_ratio = is_weak ? get_size_ratio(table, run) : 1;
    const Report::Efficiency& efficiency = run.report->efficiency;
    run.speedup = work_ratio * compute_fraction(base.time_s, run.time_s);
    run.computation_scalability =
        work_ratio * compute_fraction(base.report->efficiency.useful_s, efficiency.useful_s);
    run.global_efficiency = efficiency.parallel * run.computation_scalability;
  }
  std::vector<const Report*> runs;
  runs.reserve(reports.size());
  for (const Report& report : reports) runs.push_back(&report);
  table.problems = describe_comparison_problems(runs);
  table.is_comparable = are_times_comparable(runs);
  if (table.is_comparable) table.worst_paths = find_worst_paths(table);
  return table;
}

}  // namespace kappa::reports
