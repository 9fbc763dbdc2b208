#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "reports/coverage.h"
#include "reports/formats/formats.h"
#include "reports/formats/text_parts.h"
#include "reports/formatting.h"
#include "reports/summary.h"

namespace kappa::reports {

namespace {

constexpr std::size_t max_table_rows = 5;

/// Returns `marked_lines`, the continuation lines of their statements, and short gaps between them.
std::set<int> select_excerpt_lines(const std::vector<std::string>& lines,
                                   const std::set<int>& marked_lines) {
  std::set<int> selected_lines;
  for (const int mark : marked_lines) {
    const int first = !selected_lines.empty() && mark - *selected_lines.rbegin() <= 3
                          ? *selected_lines.rbegin()
                          : mark;
    for (int line = first; line <= mark; ++line) selected_lines.insert(line);
    for (int line = mark; line < std::ssize(lines) && line < mark + 3; ++line) {
      if (!lines[line - 1].ends_with(',') && !lines[line - 1].ends_with('(')) break;
      selected_lines.insert(line + 1);
    }
  }
  return selected_lines;
}

void write_excerpts(base::Page& page, const Report::Finding& finding, const SourceLines& sources) {
  const std::vector<LineMark> marks = collect_line_marks(finding);
  std::map<std::string, std::set<int>> marked_lines;
  for (const LineMark& mark : marks) {
    const auto file = sources.find(mark.file);
    if (file != sources.end() && mark.line <= std::ssize(file->second)) {
      marked_lines[mark.file].insert(mark.line);
    }
  }
  for (const auto& [file, numbers] : marked_lines) {
    const std::vector<std::string>& lines = sources.at(file);
    const std::set<int> selected_lines = select_excerpt_lines(lines, numbers);
    const std::size_t digit_count = fmt::to_string(*selected_lines.rbegin()).size();
    const std::string margin = fmt::format("   {:{}} | ", "", digit_count);
    page.add_blank_line();
    if (marked_lines.size() > 1 || !finding.source || finding.source->file != file) {
      page.append_text("   " + file, base::TextStyle::dim).end_line();
    }
    for (const int number : selected_lines) {
      if (number != *selected_lines.begin() && !selected_lines.contains(number - 1)) {
        page.append_text(fmt::format("   {:{}} :", "", digit_count), base::TextStyle::dim)
            .end_line();
      }
      page.append_text(fmt::format("   {:{}} | ", number, digit_count), base::TextStyle::dim);
      page.append_text(base::truncate_middle(lines[number - 1], 200)).end_line();
      for (const LineMark& mark : marks) {
        if (mark.line == number && mark.file == file) {
          write_mark(page, mark, lines[number - 1], margin);
        }
      }
    }
  }
}

/// Returns the 1-based number of a finding before `finding_index` that has the same hint text.
std::optional<std::size_t> find_earlier_finding_with_hint(const Report& report,
                                                          std::size_t finding_index,
                                                          const Report::Hint& hint) {
  for (std::size_t earlier_index = 0; earlier_index < finding_index; ++earlier_index) {
    const Report::Finding& finding = report.findings[earlier_index];
    if (!finding.acceptance_reason &&
        std::ranges::contains(finding.hints, hint.text, &Report::Hint::text))
      return earlier_index + 1;
  }
  return std::nullopt;
}

void write_hints(base::Page& page, const Report& report, std::size_t finding_index) {
  const std::vector<Report::Hint>& hints = report.findings[finding_index].hints;
  const double min_gain_s = 0.001 * report.trace.working_s;
  const bool has_significant_gain = std::ranges::any_of(
      hints, [&](const Report::Hint& hint) { return hint.predicted_gain_s >= min_gain_s; });
  std::vector<std::string> negligible_hint_ids;
  for (const Report::Hint& hint : hints) {
    if (has_significant_gain && hint.predicted_gain_s.value_or(min_gain_s) < min_gain_s) {
      negligible_hint_ids.push_back(hint.id);
      continue;
    }
    page.add_blank_line();
    if (const auto number = find_earlier_finding_with_hint(report, finding_index, hint)) {
      page.add_paragraph(fmt::format("As for finding {} ({}).", *number, hint.id), "   => ");
    } else {
      write_hint(page, report, hint, "   ");
    }
  }
  if (negligible_hint_ids.empty()) return;
  page.add_blank_line();
  page.add_paragraph(fmt::format("Predicted to gain under 0.1% of the run: {}.",
                                 fmt::join(negligible_hint_ids, ", ")),
                     "   ", base::TextStyle::dim);
}

void write_finding(base::Page& page, const Report& report, std::size_t finding_index,
                   const SourceLines& sources) {
  const Report::Finding& finding = report.findings[finding_index];
  page.add_blank_line();
  page.append_text(fmt::format("{}. {}", finding_index + 1, finding.title), base::TextStyle::bold);
  page.append_text(" [" + finding.rule + "]", base::TextStyle::dim);
  page.append_right_aligned(format_loss(report, finding.lost_s), base::TextStyle::loss).end_line();
  page.add_paragraph(
      format_finding_site(finding),
      finding.source ? "   " + format_source_location(*finding.source) + "  " : "   ",
      base::TextStyle::plain, "   ");
  if (finding.acceptance_reason)
    return page.add_paragraph(*finding.acceptance_reason, "   accepted   ");
  if (const auto& partner = finding.partner; partner && partner->call_path != finding.call_path) {
    page.add_paragraph(format_code_site(partner->call_path, partner->source, partner->ranks),
                       "   waits for  ");
  }
  for (const Report::Cause& cause : get_main_causes(finding)) {
    page.add_paragraph(
        fmt::format("{} ({})", format_code_site(cause.call_path, cause.source, cause.ranks),
                    base::format_percent(compute_fraction(cause.cost_s, finding.lost_s))),
        "   caused by  ");
  }
  if (!finding.counters.empty()) {
    std::vector<std::string> readings;
    readings.reserve(finding.counters.size());
    for (const auto& [counter, sum] : finding.counters) {
      readings.push_back(fmt::format("{} {:.4g}", counter, sum));
    }
    page.add_paragraph(fmt::to_string(fmt::join(readings, ", ")), "   counters   ");
  }
  write_excerpts(page, finding, sources);
  if (finding.hints.empty() && !finding.explanation.empty()) {
    page.add_blank_line();
    page.add_paragraph(finding.explanation, "   ");
  }
  write_hints(page, report, finding_index);
}

void write_findings(base::Page& page, const Report& report, std::size_t detailed_count) {
  const SourceLines sources = split_source_lines(report);
  std::vector<base::Page::Row> summary_rows{{"", "lost", "share", "rule", "where"}};
  std::size_t minor_count = 0;
  double minor_s = 0;
  for (std::size_t finding_index = 0; finding_index < report.findings.size(); ++finding_index) {
    const Report::Finding& finding = report.findings[finding_index];
    if (finding.is_minor) {
      ++minor_count;
      minor_s += finding.lost_s;
    } else if (finding_index < detailed_count) {
      write_finding(page, report, finding_index, sources);
    } else {
      summary_rows.push_back(
          {fmt::format("{}.", finding_index + 1), base::format_duration(finding.lost_s),
           base::format_percent(compute_fraction(finding.lost_s, get_total_time(report))),
           finding.rule + (finding.acceptance_reason ? " (accepted)" : ""),
           format_code_site(finding.call_path, finding.source, {})});
    }
  }
  if (summary_rows.size() > 1) {
    page.add_heading("Further findings (--top N shows more in full)");
    page.add_table(summary_rows, "rrrll");
  }
  page.add_blank_line();
  if (minor_count > 0) {
    page.add_paragraph(fmt::format("Not shown: {} below {}% of working time, {} in all.",
                                   base::format_count(minor_count, "finding"),
                                   pattern_rules::min_significant_percent,
                                   base::format_duration(minor_s)));
  }
  if (minor_count == report.findings.size()) page.add_paragraph(format_checked_rules(report));
}

void write_causes(base::Page& page, const Report& report) {
  std::vector<base::Page::Row> rows{{"waiting", "sites", "code"}};
  for (const Report::Cause& cause : get_main_causes(report)) {
    if (rows.size() > max_table_rows) break;
    rows.push_back({base::format_duration(cause.cost_s), fmt::to_string(cause.site_count),
                    format_code_site(cause.call_path, cause.source, cause.ranks)});
  }
  if (rows.size() == 1) return;
  page.add_heading("Causes");
  page.add_table(rows, "rrl");
}

base::Page::Row make_factor_row(std::string label, const Report::Factors& factors) {
  return {std::move(label), base::format_percent(factors.parallel),
          base::format_percent(factors.load_balance), base::format_percent(factors.communication)};
}

void write_efficiency(base::Page& page, const Report& report) {
  if (!has_reliable_efficiency(report)) return;
  const Report::Efficiency& efficiency = report.efficiency;
  page.add_heading(fmt::format("Efficiency{}, without start-up and shut-down",
                               has_gap(report) ? " of the recorded part" : ""));
  std::vector<base::Page::Row> rows{
      {"", "parallel", "load balance", "communication", "serialisation", "transfer"},
      make_factor_row("all", efficiency)};
  rows[1].push_back(base::format_percent(efficiency.serialisation));
  rows[1].push_back(base::format_percent(efficiency.transfer));
  if (efficiency.mpi) rows.push_back(make_factor_row("MPI", *efficiency.mpi));
  if (efficiency.openmp) rows.push_back(make_factor_row("OpenMP", *efficiency.openmp));
  page.add_table(rows, "lrrrrr");
}

void write_critical_path(base::Page& page, const Report::CriticalPath& path) {
  std::vector<base::Page::Row> rows{{"time", "share", "imbalance", "call path"}};
  for (const Report::CriticalPath::Entry& entry : get_main_entries(path)) {
    if (rows.size() > max_table_rows) break;
    rows.push_back({base::format_duration(entry.time_s),
                    base::format_percent(compute_fraction(entry.time_s, path.length_s)),
                    base::format_duration(entry.imbalance_s), format_call_path(entry.call_path)});
  }
  if (rows.size() == 1) return;
  page.add_heading("Critical path, " + base::format_duration(path.length_s));
  page.add_table(rows, "rrrl");
}

void write_structure(base::Page& page, const Report& report) {
  if (report.structures.empty() && !report.main_loop) return;
  page.add_heading("Structure");
  for (const std::string& pattern : get_structure_descriptions(report))
    page.add_paragraph(pattern, "   pattern: ");
  if (report.main_loop) page.add_paragraph(format_main_loop(*report.main_loop), "   main loop: ");
}

void write_groups(base::Page& page, const Report& report, const std::string& noun,
                  std::vector<Report::RankGroup> groups) {
  constexpr std::size_t max_group_count = 8;
  if (groups.size() < 2) return;
  std::ranges::stable_sort(groups, std::greater{}, &Report::RankGroup::caused_s);
  page.add_heading(groups.size() <= max_group_count
                       ? "By " + noun
                       : fmt::format("By {}: the {} of {} that cause most waiting", noun,
                                     max_group_count, groups.size()));
  std::vector<base::Page::Row> rows{{noun, "lost", "caused", "parallel", "load balance", "holds"}};
  for (const Report::RankGroup& group :
       std::span{groups}.first(std::min(max_group_count, groups.size()))) {
    rows.push_back({base::truncate_middle(group.name, 40), base::format_duration(group.lost_s),
                    base::format_duration(group.caused_s),
                    format_efficiency(report, group.efficiency.parallel),
                    format_efficiency(report, group.efficiency.load_balance),
                    base::format_ranks(group.ranks)});
  }
  page.add_table(rows, "lrrrrl");
}

void write_what_if(base::Page& page, const Report& report) {
  if (!report.what_if.empty()) page.add_heading("What if");
  for (const Report::WhatIf& what_if : report.what_if) {
    page.add_paragraph(format_what_if_result(report, what_if), "   " + what_if.question + ": ",
                       base::TextStyle::gain);
  }
}

}  // namespace

std::string format_text_report(const Report& report, base::PageStyle style,
                               std::size_t detailed_count) {
  base::Page page{style};
  write_summary(page, report);
  write_what_if(page, report);
  write_findings(page, report, detailed_count);
  write_causes(page, report);
  write_efficiency(page, report);
  write_critical_path(page, report.critical_path);
  write_structure(page, report);
  write_groups(page, report, "node", report.nodes);
  write_groups(page, report, "program", report.programs);
  write_notes(page, report);
  return page.take_text();
}

}  // namespace kappa::reports
