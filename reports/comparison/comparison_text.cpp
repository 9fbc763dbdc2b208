#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "reports/comparison/comparison.h"
#include "reports/comparison/finding_pairs.h"
#include "reports/coverage.h"
#include "reports/formatting.h"

namespace kappa::reports {

namespace {

std::string format_change(double before_s, double after_s) {
  return (after_s > before_s ? "+" : "") + base::format_duration(after_s - before_s);
}

/// A table with one column for each run.
class RunTable {
 public:
  explicit RunTable(std::vector<const Report*> runs) : runs_{std::move(runs)} {}

  void add_row(std::string label, const std::function<std::string(const Report&)>& format_cell) {
    rows.push_back({std::move(label)});
    for (const Report* run : runs_) rows.back().push_back(format_cell(*run));
  }
  void add_factor(std::string label, double Report::Efficiency::* factor) {
    add_row(std::move(label),
            [&](const Report& run) { return format_efficiency(run, run.efficiency.*factor); });
  }
  void add_efficiencies() {
    add_factor("Parallel efficiency", &Report::Efficiency::parallel);
    add_factor("- Load balance", &Report::Efficiency::load_balance);
    add_factor("- Communication", &Report::Efficiency::communication);
    add_factor("- - Serialisation", &Report::Efficiency::serialisation);
    add_factor("- - Transfer", &Report::Efficiency::transfer);
    add_paradigm("MPI parallel efficiency", &Report::Efficiency::mpi);
    add_paradigm("OpenMP parallel efficiency", &Report::Efficiency::openmp);
  }
  void write_table(base::Page& page) const {
    page.add_table(rows, "l" + std::string(runs_.size(), 'r'));
  }

  std::vector<base::Page::Row> rows;

 private:
  void add_paradigm(std::string label, std::optional<Report::Factors> Report::Efficiency::* part) {
    const auto has_factors = [&](const Report* run) { return (run->efficiency.*part).has_value(); };
    if (std::ranges::none_of(runs_, has_factors)) return;
    add_row(std::move(label), [&](const Report& run) {
      return has_factors(&run) ? format_efficiency(run, (run.efficiency.*part)->parallel) : "";
    });
  }

  std::vector<const Report*> runs_;
};

std::string format_run_size(const Report& run) {
  const Report::TraceSummary& trace = run.trace;
  return base::format_count(trace.rank_count, "rank") +
         (trace.cpu_location_count > trace.rank_count
              ? ", " + base::format_count(trace.cpu_location_count, "thread")
              : "");
}

std::string describe_site(const Difference::Finding& entry) {
  const Report::Finding& subject = entry.get_subject();
  std::string text = format_code_site(subject.call_path, subject.source, {});
  const int old_line = entry.before != nullptr ? get_call_line(*entry.before) : 0;
  if (old_line != 0 && old_line != get_call_line(subject)) {
    text += fmt::format(" (was line {})", old_line);
  }
  return text;
}

void write_problems(base::Page& page, const std::vector<std::string>& problems,
                    bool is_comparable) {
  std::string_view prefix =
      is_comparable ? "Not all was observed. " : "The runs cannot be compared. ";
  for (const std::string& problem : problems) {
    page.add_paragraph(std::string{std::exchange(prefix, "")} + problem, "", base::TextStyle::loss);
  }
}

void write_slowdown(base::Page& page, const Difference& difference, double percent) {
  const std::vector<double>& before = difference.before.working_s;
  const std::vector<double>& after = difference.after.working_s;
  page.add_paragraph(
      fmt::format("The run {}: {} of working time before, {} after.",
                  std::abs(percent) < 0.05 ? "takes as long as it did"
                                           : fmt::format("is {:.1f}% {}", std::abs(percent),
                                                         percent > 0 ? "slower" : "shorter"),
                  base::format_duration(get_mean(before)), base::format_duration(get_mean(after))),
      "", base::TextStyle::bold);
  const std::optional<Interval>& interval = difference.slowdown_interval_percent;
  if (!interval) {
    return page.add_paragraph(
        "From one run a side, Kappa cannot tell a change from noise. Give more with --before and "
        "--after.");
  }
  page.add_paragraph(fmt::format(
      "From {} before and {} after, the 95% interval is {:+.1f}% to {:+.1f}%, so the change is {} "
      "the noise.",
      base::format_count(before.size(), "run"), after.size(), interval->low, interval->high,
      interval->low > 0 || interval->high < 0 ? "beyond" : "within"));
}

void write_budget(base::Page& page, const Difference& difference, double limit_percent) {
  if (const std::string reason = difference.get_unjudged_reason(); !reason.empty()) {
    return page.add_paragraph(fmt::format("The budget of {}% cannot be judged. {}", limit_percent,
                                          difference.problems.empty() ? reason : ""),
                              "", base::TextStyle::loss);
  }
  const std::optional<Interval>& interval = difference.slowdown_interval_percent;
  const bool is_uncertain =
      interval && interval->low <= limit_percent && limit_percent < interval->high;
  page.add_paragraph(fmt::format("The change is {} the budget of {}%{}.",
                                 difference.is_exceeded() ? "over" : "within", limit_percent,
                                 is_uncertain ? ", but the interval reaches across it" : ""),
                     "", difference.is_exceeded() ? base::TextStyle::loss : base::TextStyle::plain);
}

void write_findings(base::Page& page, const Difference& difference) {
  std::vector<base::Page::Row> rows{{"", "before", "after", "change", "rule", "where"}};
  std::size_t unchanged_count = 0;
  for (const Difference::Finding& entry : difference.findings) {
    if (entry.change == Difference::Change::unchanged) {
      ++unchanged_count;
      continue;
    }
    rows.push_back({std::string{get_change_name(entry.change)},
                    base::format_duration(entry.before_s), base::format_duration(entry.after_s),
                    format_change(entry.before_s, entry.after_s), entry.get_subject().rule,
                    describe_site(entry)});
  }
  page.add_heading("Findings, in lost time per CPU location");
  if (rows.size() == 1) return page.add_paragraph("No finding changed.", "   ");
  page.add_table(rows, "lrrrll");
  if (unchanged_count > 0)
    page.add_paragraph(base::format_count(unchanged_count, "finding") + " did not change.", "   ");
}

void write_paths(base::Page& page, std::string_view title, auto first, const auto& last,
                 bool is_slower) {
  std::vector<base::Page::Row> rows{{"before", "after", "change", "call path"}};
  for (; first != last && rows.size() <= 10 && (first->after_s > first->before_s) == is_slower;
       ++first) {
    rows.push_back({base::format_duration(first->before_s), base::format_duration(first->after_s),
                    format_change(first->before_s, first->after_s),
                    format_call_path(first->call_path)});
  }
  if (rows.size() == 1) return;
  page.add_heading(fmt::format("{} call paths, in time per CPU location", title));
  page.add_table(rows, "rrrl");
}

}  // namespace

std::string format_comparison_text(const Difference& difference, base::PageStyle style) {
  base::Page page{style};
  write_problems(page, difference.problems, difference.slowdown_percent.has_value());
  if (difference.slowdown_percent) write_slowdown(page, difference, *difference.slowdown_percent);
  if (difference.max_slowdown_percent) {
    write_budget(page, difference, *difference.max_slowdown_percent);
  }
  if (!difference.slowdown_percent) return page.take_text();
  page.add_blank_line();
  RunTable table{{&difference.before.median, &difference.after.median}};
  table.rows.push_back(
      {difference.slowdown_interval_percent ? "Median run" : "", "before", "after"});
  table.add_row("Size", format_run_size);
  table.add_row("Working time",
                [](const Report& run) { return base::format_duration(run.trace.working_s); });
  table.add_row("Start-up and shut-down", [](const Report& run) {
    return base::format_duration(std::max(0.0, run.trace.duration_s - run.trace.working_s));
  });
  table.add_row("Lost time", [](const Report& run) {
    return base::format_percent(compute_fraction(get_lost_time(run), get_total_time(run)));
  });
  table.add_efficiencies();
  table.write_table(page);
  write_findings(page, difference);
  write_paths(page, "Slower", difference.paths.begin(), difference.paths.end(), true);
  write_paths(page, "Faster", difference.paths.rbegin(), difference.paths.rend(), false);
  return page.take_text();
}

std::string format_comparison_text(const Scaling& scaling, base::PageStyle style) {
  std::vector<const Report*> reports;
  base::Page::Row speedups{scaling.is_weak ? "Scaled speed-up" : "Speed-up"};
  base::Page::Row global{"Global efficiency"};
  base::Page::Row computation{"Computation scalability"};
  for (const Scaling::Run& run : scaling.runs) {
    reports.push_back(run.report);
    speedups.push_back(fmt::format("{:.2f}", run.speedup));
    // Both are relative to the useful time of the base run.
    const bool is_known = scaling.problems.empty();
    global.push_back(is_known ? base::format_percent(run.global_efficiency) : "unknown");
    computation.push_back(is_known ? base::format_percent(run.computation_scalability) : "unknown");
  }
  base::Page page{style};
  write_problems(page, scaling.problems, scaling.is_comparable);
  page.add_heading(fmt::format("{} scaling, without start-up and shut-down",
                               scaling.is_weak ? "Weak" : "Strong"));
  RunTable table{reports};
  table.add_row("", format_run_size);
  base::Page::Row header = table.rows.front();
  table.add_row("Time",
                [](const Report& run) { return base::format_duration(run.trace.working_s); });
  if (scaling.is_comparable) table.rows.insert(table.rows.end(), {speedups, global, computation});
  table.add_efficiencies();
  table.write_table(page);
  if (!scaling.is_comparable) return page.take_text();

  page.add_heading("Call paths that scale worst, in time per CPU location");
  header.front() = "over perfect";
  header.emplace_back("call path");
  std::vector<base::Page::Row> rows{header};
  for (const Scaling::Path& path : scaling.worst_paths) {
    rows.push_back({format_change(0, path.excess_s)});
    for (const double seconds : path.seconds) rows.back().push_back(base::format_duration(seconds));
    rows.back().push_back(format_call_path(path.call_path));
  }
  if (scaling.worst_paths.empty()) {
    page.add_paragraph(fmt::format("None falls behind perfect scaling by {}% of the largest run.",
                                   pattern_rules::min_significant_percent),
                       "   ");
  } else {
    page.add_table(rows, std::string(header.size() - 1, 'r') + "l");
  }
  return page.take_text();
}

}  // namespace kappa::reports
