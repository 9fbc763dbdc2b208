#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>

#include "reports/comparison/comparison.h"
#include "reports/comparison/finding_pairs.h"
#include "reports/coverage.h"
#include "reports/formatting.h"

namespace kappa::reports {

namespace {

using Finding = Report::Finding;

/// Whether a change stands out from the noise between two runs.
bool is_significant_change(double before_s, double after_s, const Report& before) {
  return std::abs(after_s - before_s) >
         std::max(pattern_rules::min_significant_share * before.trace.working_s, 0.1 * before_s);
}

std::vector<Difference::Finding> find_changed_findings(const Report& before, const Report& after) {
  using enum Difference::Change;
  const auto get_mean_loss = [](const Finding* finding, const Report& report) {
    return finding != nullptr ? compute_fraction(finding->lost_s, report.trace.cpu_location_count)
                              : 0;
  };
  std::vector<Difference::Finding> findings;
  for (const auto& [old_finding, new_finding] : pair_findings(before, after)) {
    const bool was_significant = old_finding != nullptr && !old_finding->is_minor;
    const bool is_significant = new_finding != nullptr && !new_finding->is_minor;
    if (!was_significant && !is_significant) continue;
    Difference::Finding entry{unchanged, old_finding, new_finding,
                              get_mean_loss(old_finding, before),
                              get_mean_loss(new_finding, after)};
    if (old_finding == nullptr || new_finding == nullptr ||
        is_significant_change(entry.before_s, entry.after_s, before)) {
      entry.change = entry.after_s > entry.before_s ? (was_significant ? grew : appeared)
                                                    : (is_significant ? shrank : disappeared);
    }
    findings.push_back(entry);
  }
  return findings;
}

/// Returns the call paths whose mean changed clearly, and whose times in the two sides' runs do not
/// overlap.
std::vector<Difference::Path> find_changed_paths(std::span<const Report> before,
                                                 std::span<const Report> after) {
  struct Samples {
    CallPathNames call_path;
    std::vector<double> seconds;  // in the runs of `before`, then in those of `after`
  };
  std::map<std::string, Samples> samples_by_key;
  const std::size_t run_count = before.size() + after.size();
  for (std::size_t run_index = 0; run_index < run_count; ++run_index) {
    const Report& run =
        run_index < before.size() ? before[run_index] : after[run_index - before.size()];
    for (auto& [key, path] : compute_mean_profile(run)) {
      Samples& samples = samples_by_key[key];
      samples.call_path = std::move(path.call_path);
      samples.seconds.resize(run_count);
      samples.seconds[run_index] = path.seconds;
    }
  }
  std::vector<Difference::Path> paths;
  for (auto& [key, samples] : samples_by_key) {
    const auto old_times = std::span{samples.seconds}.first(before.size());
    const auto new_times = std::span{samples.seconds}.last(after.size());
    const bool overlap = std::ranges::min(old_times) <= std::ranges::max(new_times) &&
                         std::ranges::min(new_times) <= std::ranges::max(old_times);
    Difference::Path path{std::move(samples.call_path), get_mean(old_times), get_mean(new_times)};
    if (!overlap && is_significant_change(path.before_s, path.after_s, before.front())) {
      paths.push_back(std::move(path));
    }
  }
  return paths;
}

Difference::Side make_side(std::span<const Report> runs) {
  std::vector<const Report*> sorted;
  std::vector<double> working_s;
  for (const Report& run : runs) {
    sorted.push_back(&run);
    working_s.push_back(run.trace.working_s);
  }
  std::ranges::stable_sort(sorted, {}, [](const Report* run) { return run->trace.working_s; });
  return {*sorted[(sorted.size() - 1) / 2], std::move(working_s)};
}

bool is_start_up_or_shut_down(const CallPathNames& path) {
  constexpr std::array<std::string_view, 5> calls{"MPI_Init", "MPI_Init_thread", "MPI_Finalize",
                                                  "MPI_Session_init", "MPI_Session_finalize"};
  return std::ranges::find_first_of(path, calls) != path.end();
}

const Report* find_other_focus(std::span<const Report* const> runs) {
  const auto other = std::ranges::find_if(
      runs, [&](const Report* run) { return run->trace.focus != runs.front()->trace.focus; });
  return other == runs.end() ? nullptr : *other;
}

/// Whether `focus` has a --time with an end. A stored report holds its focus only as text.
bool has_fixed_end(const std::string& focus) {
  const std::vector<std::string> parts = absl::StrSplit(focus, ", ");
  return std::ranges::any_of(parts, [](const std::string& part) {
    return part.starts_with("time ") && part[part.find_last_not_of(' ')] != ':';
  });
}

}  // namespace

std::string get_stable_name(const CallPathNames& path) {
  std::string name;
  for (std::string_view region : path) {
    if (region.contains(" @")) {
      while (absl::ascii_isdigit(region.back())) region.remove_suffix(1);
    }
    name.append(name.empty() ? "" : " > ").append(region);
  }
  return name;
}

std::string get_comparison_key(const CallPathNames& path) {
  std::string key;
  for (std::string_view region : path) {
    if (region.contains("!$omp")) region = region.substr(0, region.find(" @"));
    if (region == "!$omp for" || region == "!$omp do") continue;
    // Under gcc, the barrier of a static loop looks like an explicit one.
    if (region == "!$omp implicit barrier") region = "!$omp barrier";
    key.append(region).push_back('\n');
  }
  return key;
}

std::map<std::string, PathSeconds> compute_mean_profile(const Report& report) {
  std::map<std::string, PathSeconds> profile;
  for (const Report::ProfileEntry& entry : report.profile) {
    if (is_start_up_or_shut_down(entry.call_path)) continue;
    PathSeconds& path = profile[get_comparison_key(entry.call_path)];
    if (path.call_path.empty()) path.call_path = entry.call_path;
    path.seconds += compute_fraction(entry.exclusive_s, report.trace.cpu_location_count);
  }
  return profile;
}

std::vector<std::string> describe_comparison_problems(std::span<const Report* const> runs) {
  std::vector<std::string> problems;
  if (const Report* other = find_other_focus(runs)) {
    const auto describe_focus = [](const Report& run) {
      return fmt::format("{} covers {}", run.trace.path,
                         run.trace.focus.empty() ? "the whole run" : run.trace.focus);
    };
    problems.push_back(fmt::format("The focus differs: {}, and {}.", describe_focus(*runs.front()),
                                   describe_focus(*other)));
  }
  for (const Report* run : runs) {
    if (const std::string reason = get_unjudged_reason(*run); !reason.empty()) {
      std::string problem = fmt::format("{}: {}", run->trace.path, reason);
      if (!std::ranges::contains(problems, problem)) problems.push_back(std::move(problem));
    }
  }
  return problems;
}

bool are_times_comparable(std::span<const Report* const> runs) {
  return find_other_focus(runs) == nullptr && std::ranges::all_of(runs, [](const Report* run) {
           return run->trace.working_s > 0 && !has_gap(*run, model::CoverageGap::incomplete) &&
                  !has_gap(*run, model::CoverageGap::damaged);
         });
}

std::string Difference::get_unjudged_reason() const {
  if (!max_slowdown_percent) return "";
  if (!problems.empty()) return fmt::to_string(fmt::join(problems, " "));
  if (has_fixed_end(before.median.trace.focus)) {
    return "A focus of --time A:B is as long in a slow run as in a fast one. Use --region or "
           "--iterations.";
  }
  return "";
}

std::string_view get_change_name(Difference::Change change) {
  constexpr std::array names{"appeared", "grew", "shrank", "went", "unchanged"};
  return names.at(base::to_index(change));
}

Difference compare_runs(std::span<const Report> before, std::span<const Report> after) {
  std::vector<const Report*> runs;
  for (const Report& run : before) runs.push_back(&run);
  for (const Report& run : after) runs.push_back(&run);
  Difference difference{.before = make_side(before),
                        .after = make_side(after),
                        .problems = describe_comparison_problems(runs)};
  if (!are_times_comparable(runs)) return difference;
  const std::vector<double>& old_times = difference.before.working_s;
  const std::vector<double>& new_times = difference.after.working_s;
  difference.slowdown_percent = 100 * (get_mean(new_times) / get_mean(old_times) - 1);
  if (const std::optional<Interval> ratio = estimate_ratio_interval(old_times, new_times)) {
    difference.slowdown_interval_percent = {100 * (ratio->low - 1), 100 * (ratio->high - 1)};
  }
  difference.findings = find_changed_findings(difference.before.median, difference.after.median);
  difference.paths = find_changed_paths(before, after);
  const auto get_growth = [](const auto& entry) { return entry.after_s - entry.before_s; };
  std::ranges::stable_sort(difference.findings, std::greater{}, get_growth);
  std::ranges::stable_sort(difference.paths, std::greater{}, get_growth);
  return difference;
}

}  // namespace kappa::reports
