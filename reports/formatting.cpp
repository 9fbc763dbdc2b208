#include "reports/formatting.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/text/function_names.h"

namespace kappa::reports {

double get_total_time(const Report& report) {
  return report.trace.cpu_location_count * report.trace.working_s;
}

double get_lost_time(const Report& report) {
  double lost = 0;
  for (const Report::Finding& finding : report.findings) lost += finding.lost_s;
  return lost;
}

double compute_fraction(double part, double whole) { return whole > 0 ? part / whole : 0; }

std::string shorten_region_name(std::string_view name) {
  const std::size_t parameters_offset = name.find('(', 1);
  const bool is_signature = name.size() > 40 && parameters_offset != std::string_view::npos &&
                            name[parameters_offset - 1] != ' ' && !name.starts_with("!$");
  const std::string scoped = is_signature ? base::get_scoped_name(name) : "";
  return scoped.empty() ? std::string{name} : scoped;
}

std::string format_region(std::string_view full_name) {
  const std::string name = shorten_region_name(full_name);
  constexpr std::string_view idle_prefix = "(idle before ";
  if (name.starts_with(idle_prefix) && name.ends_with(')'))
    return "idle threads before " +
           format_region(name.substr(idle_prefix.size(), name.size() - idle_prefix.size() - 1));
  if (name.starts_with("!$omp")) return name.substr(0, name.find(" @"));
  const bool is_plain_function =
      !name.empty() && !name.starts_with("MPI_") && std::ranges::all_of(name, [](char c) {
        return absl::ascii_isalnum(c) || c == '_' || c == ':';
      });
  return base::truncate_middle(name, 100) + (is_plain_function ? "()" : "");
}

std::string format_call(const CallPathNames& path) {
  if (path.empty()) return "code outside any region";
  const auto caller = std::find_if(path.rbegin() + 1, path.rend(),
                                   [](const std::string& name) { return !name.starts_with("!$"); });
  return format_region(path.back()) +
         (caller == path.rend() ? "" : " in " + format_region(*caller));
}

std::string format_call_path(const CallPathNames& path, std::size_t max_frame_count) {
  if (path.empty()) return "(outside main)";
  const std::size_t first = path.size() - std::min(max_frame_count, path.size());
  std::string text = first > 0 ? "... > " : "";
  for (std::size_t frame = first; frame < path.size(); ++frame) {
    text +=
        (frame > first ? " > " : "") + base::truncate_middle(shorten_region_name(path[frame]), 60);
  }
  return text;
}

std::string_view get_certainty_name(source_mapper::Certainty certainty) {
  constexpr std::array names{"recorded", "matched", "candidate", "function"};
  return names.at(base::to_index(certainty));
}

std::string format_file_and_line(const source_mapper::SourceLocation& source) {
  return source.line > 0 ? fmt::format("{}:{}", source.file, source.line) : source.file;
}

std::string format_source_location(const source_mapper::SourceLocation& source) {
  std::string text = format_file_and_line(source);
  if (source.line <= 0) return text;
  if (source.certainty == source_mapper::Certainty::function)
    return text + " (the function's first line)";
  if (source.certainty != source_mapper::Certainty::candidate) return text;
  std::vector<std::string> alternatives;
  for (const source_mapper::SourceLocation::Candidate& other : source.candidates) {
    if (other.file != source.file) {
      alternatives.push_back(fmt::format("{}:{}", other.file, other.line));
    } else if (other.line != source.line) {
      alternatives.push_back(fmt::format("line {}", other.line));
    }
  }
  if (alternatives.size() > 5) {
    alternatives[4] = fmt::format("{} others", alternatives.size() - 4);
    alternatives.resize(5);
  }
  return alternatives.empty() ? text
                              : fmt::format("{} (or {})", text, fmt::join(alternatives, ", "));
}

std::string format_code_site(const CallPathNames& path,
                             const std::optional<source_mapper::SourceLocation>& source,
                             std::span<const std::uint32_t> ranks) {
  std::string text = format_call(path);
  if (source && !path.empty()) {
    const bool is_same_function =
        source->function.empty() || path.back().contains(source->function);
    text =
        source->certainty != source_mapper::Certainty::function
            ? fmt::format("{} at {}", format_region(path.back()), format_source_location(*source))
            : fmt::format("{}{} ({})", format_region(path.back()),
                          is_same_function ? "" : " in " + format_region(source->function),
                          format_file_and_line(*source));
  }
  return ranks.empty() ? text : text + " on " + base::format_ranks(ranks);
}

std::string format_finding_site(const Report::Finding& finding) {
  return fmt::format("{}, {}, {}", format_call(finding.call_path),
                     base::format_ranks(finding.ranks),
                     finding.count == 1 ? "once" : base::format_count(finding.count, "time"));
}

std::string format_loss(const Report& report, double lost_s) {
  return fmt::format("{} lost, {} of working time", base::format_duration(lost_s),
                     base::format_percent(compute_fraction(lost_s, get_total_time(report))));
}

std::string format_gain(const Report& report, std::optional<double> gain_s, bool is_upper_bound) {
  if (!gain_s) return "";
  if (*gain_s == 0) return "no gain is predicted";
  const std::string run_percent =
      base::format_percent(compute_fraction(std::abs(*gain_s), report.trace.working_s));
  if (*gain_s < 0) {
    return fmt::format("predicted to cost {} ({} of the run)", base::format_duration(-*gain_s),
                       run_percent);
  }
  return fmt::format("predicted gain {}{} ({} of the run)",
                     is_upper_bound ? "(an upper bound) " : "", base::format_duration(*gain_s),
                     run_percent);
}

std::string format_run_summary(const Report& report) {
  const Report::TraceSummary& trace = report.trace;
  std::string text = base::format_count(trace.rank_count, "rank");
  if (trace.cpu_location_count > trace.rank_count)
    text += ", " + base::format_count(trace.cpu_location_count, "thread");
  text += ", " + base::format_duration(trace.duration_s);
  if (base::format_duration(trace.working_s) != base::format_duration(trace.duration_s)) {
    text += fmt::format(" ({} working)", base::format_duration(trace.working_s));
  }
  text += ", " + base::format_count(trace.event_count, "event");
  return trace.focus.empty() ? text : fmt::format("{}; focus: {}", text, trace.focus);
}

std::string format_budget(const Report::Budget& budget) {
  if (!budget.is_judged()) {
    return fmt::format("the budget of {}%{} cannot be judged", budget.limit_percent,
                       budget.rule.empty() ? "" : " for " + budget.rule);
  }
  return fmt::format("{} {:.2f}% of working time, {} the budget of {}%",
                     budget.rule.empty() ? "the findings lose" : budget.rule + " loses",
                     budget.lost_percent, budget.is_exceeded() ? "over" : "within",
                     budget.limit_percent);
}

std::string format_what_if_result(const Report& report, const Report::WhatIf& what_if) {
  return what_if.predicted_gain_s ? format_gain(report, what_if.predicted_gain_s)
                                  : "the trace allows no prediction";
}

std::vector<std::string> get_structure_descriptions(const Report& report) {
  std::vector<std::string> texts;
  for (const Report::Structure& structure : report.structures) {
    if (!std::ranges::contains(texts, structure.description))
      texts.push_back(structure.description);
  }
  return texts;
}

std::string format_main_loop(const Report::MainLoop& loop) {
  const bool has_function = loop.source && !loop.source->function.empty();
  return fmt::format(
      "{} in {}", base::format_count(loop.iteration_count, "iteration"),
      format_code_site(has_function ? CallPathNames{loop.source->function} : loop.call_path,
                       loop.source, {}));
}

std::string format_checked_rules(const Report& report) {
  return fmt::format("Checked against {}: {}.",
                     base::format_count(report.rules_checked.size(), "rule"),
                     fmt::join(report.rules_checked, ", "));
}

}  // namespace kappa::reports
