#include "reports/summary.h"

#include <fmt/format.h>

#include <algorithm>

#include "reports/coverage.h"
#include "reports/formatting.h"
#include "reports/merge_causes.h"

namespace kappa::reports {

namespace {

std::string describe_cause(const Report& report, const Report::Cause& cause, bool is_largest) {
  const bool in_mpi = !cause.call_path.empty() && cause.call_path.back().starts_with("MPI_");
  return fmt::format(
      "{} is {}{}: it makes others wait {} ({} of the lost time){}.",
      is_largest ? "The largest cause" : "Next", in_mpi ? "time spent inside " : "",
      format_code_site(cause.call_path, cause.source, cause.ranks),
      base::format_duration(cause.cost_s),
      base::format_percent(std::min(1.0, compute_fraction(cause.cost_s, get_lost_time(report)))),
      cause.site_count > 1 && !in_mpi
          ? fmt::format(" at {} call sites, which is one thing to fix", cause.site_count)
          : "");
}

/// Names the hint with the largest predicted gain, which is often not the largest finding's.
std::optional<std::string> describe_best_hint(const Report& report) {
  const Report::Hint* best = nullptr;
  std::size_t finding_number = 0;
  for (std::size_t finding_index = 0; finding_index < report.findings.size(); ++finding_index) {
    if (report.findings[finding_index].acceptance_reason) continue;
    for (const Report::Hint& hint : report.findings[finding_index].hints) {
      // If two gains are within 5%, prefer the hint of the larger finding.
      if (hint.predicted_gain_s > (best != nullptr ? 1.05 * *best->predicted_gain_s : 0)) {
        best = &hint;
        finding_number = finding_index + 1;
      }
    }
  }
  if (best == nullptr) return std::nullopt;
  if (*best->predicted_gain_s < pattern_rules::min_significant_share * report.trace.working_s)
    return fmt::format("No hint is predicted to gain {}% of the run.",
                       pattern_rules::min_significant_percent);
  return fmt::format("Start with finding {} ({}): {}.{}", finding_number, best->id,
                     format_gain(report, best->predicted_gain_s, best->is_upper_bound),
                     best->patch ? " `kappa fix` has a patch for it." : "");
}

/// Returns the prefix of the descending `rows` whose `amount` is at least `min_amount`.
template <class Row>
std::span<const Row> take_at_least(double min_amount, const std::vector<Row>& rows,
                                   double Row::* amount) {
  return {rows.begin(),
          std::ranges::find_if(rows, [&](const Row& row) { return row.*amount < min_amount; })};
}

/// Merges causes that format identically: one source line, reached through several call paths.
std::vector<Report::Cause> merge_causes_by_line(std::span<const Report::Cause> causes) {
  std::vector<Report::Cause> merged{causes.begin(), causes.end()};
  merge_causes(merged, [](const Report::Cause& cause) {
    return format_code_site(cause.call_path, cause.source, {});
  });
  return merged;
}

}  // namespace

std::vector<Report::Cause> get_main_causes(const Report::Finding& finding, std::size_t limit) {
  const std::size_t large_cause_count =
      take_at_least(finding.lost_s / 20, finding.causes, &Report::Cause::cost_s).size();
  std::vector<Report::Cause> causes = merge_causes_by_line(std::span{finding.causes}.first(
      std::min(std::max<std::size_t>(large_cause_count, 1), finding.causes.size())));
  causes.resize(std::min(limit, causes.size()));
  return causes;
}

std::vector<Report::Cause> get_main_causes(const Report& report) {
  return merge_causes_by_line(
      take_at_least(pattern_rules::min_significant_share * get_total_time(report), report.causes,
                    &Report::Cause::cost_s));
}

std::span<const Report::CriticalPath::Entry> get_main_entries(const Report::CriticalPath& path) {
  return take_at_least(path.length_s / 100, path.by_call_path,
                       &Report::CriticalPath::Entry::time_s);
}

std::vector<std::string> summarize_report(const Report& report) {
  const double lost = get_lost_time(report);
  const bool all_minor = std::ranges::all_of(report.findings, &Report::Finding::is_minor);
  std::vector<std::string> sentences = describe_gaps(report);
  if (get_total_time(report) <= 0) {
    sentences.emplace_back("There is no working time between start-up and shut-down to analyse.");
    return sentences;
  }
  if (all_minor && has_gap(report)) {
    sentences.emplace_back("Whether the run loses time cannot be told from this trace.");
    return sentences;
  }
  const auto blocked = std::ranges::find(report.notes, blocked_time_note, &Report::Note::kind);
  if (all_minor && blocked != report.notes.end()) {
    sentences.push_back(blocked->message);
    sentences.push_back(fmt::format("Apart from that, no call site loses {}% of working time.",
                                    pattern_rules::min_significant_percent));
  } else if (all_minor) {
    sentences.emplace_back(
        fmt::format("Nothing to fix was found: no call site loses {}% of working time.",
                    pattern_rules::min_significant_percent));
  }
  const std::string loss =
      fmt::format("{} of working time is lost ({})",
                  base::format_percent(compute_fraction(lost, get_total_time(report))),
                  base::format_duration(lost));
  sentences.push_back(has_gap(report)
                          ? fmt::format("In what the trace shows, {}.", loss)
                          : fmt::format("{}, and parallel efficiency is {}.", loss,
                                        base::format_percent(report.efficiency.parallel)));
  if (const double excluded = 1 - compute_fraction(report.trace.working_s, report.trace.duration_s);
      excluded > (all_minor ? 0.5 : 0.9) && !has_gap(report)) {
    sentences.push_back(fmt::format(
        "But start-up and shut-down take {} of this run, and are left out of those figures.",
        base::format_percent(excluded)));
  }
  if (all_minor) return sentences;
  const std::size_t opening_count = sentences.size();
  for (std::size_t cause_index = 0; cause_index < std::min<std::size_t>(2, report.causes.size());
       ++cause_index) {
    if (compute_fraction(report.causes[cause_index].cost_s, lost) < (cause_index == 0 ? 0.05 : 0.2))
      break;
    sentences.push_back(describe_cause(report, report.causes[cause_index], cause_index == 0));
  }
  if (sentences.size() == opening_count) {
    const Report::Finding& top = report.findings.front();
    sentences.push_back(fmt::format("The largest finding is \"{}\" in {}.", top.title,
                                    format_code_site(top.call_path, top.source, top.ranks)));
  }
  if (const auto sentence = describe_best_hint(report)) sentences.push_back(*sentence);
  if (blocked != report.notes.end()) sentences.push_back(blocked->message);
  return sentences;
}

}  // namespace kappa::reports
