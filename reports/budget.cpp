#include "reports/budget.h"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/wait.h"
#include "base/input_error.h"
#include "pattern-rules/language/rule_base.h"
#include "reports/coverage.h"
#include "reports/formatting.h"

namespace kappa::reports {

namespace {

bool matches_rule(const Report::Finding& finding, const std::string& rule) {
  return rule.empty() || finding.rule == rule || finding.kind == rule ||
         std::ranges::contains(finding.rule_chain, rule);
}

/// Whether `region` is the function `expected_name`. For example, `solve` matches "solve", "void
/// ns::solve<3>(int)" and "Grid::solve()".
bool matches_function_name(std::string_view region, std::string_view expected_name) {
  if (region == expected_name) return true;
  if (region.starts_with("!$omp")) return region.substr(0, region.find(" @")) == expected_name;
  int depth = 0;  // of brackets, which hold types and not the function's name
  for (std::size_t offset = 0; offset < region.size(); ++offset) {
    const bool starts_name = offset == 0 || region[offset - 1] == ' ' || region[offset - 1] == ':';
    if (depth == 0 && starts_name && region.substr(offset).starts_with(expected_name)) {
      const std::string_view rest = region.substr(offset + expected_name.size());
      if (rest.empty() || rest[0] == '(' || rest[0] == '<') return true;
    }
    if (region[offset] == '(' || region[offset] == '<') ++depth;
    if (region[offset] == ')' || region[offset] == '>') --depth;
  }
  return false;
}

bool is_accepted_by(const Acceptance& entry, const Report::Finding& finding) {
  const CallPathNames& path = finding.call_path;
  const auto is_function = [&](const std::string& name) {
    return matches_function_name(name, entry.function);
  };
  return matches_rule(finding, entry.rule) &&
         (entry.function.empty() || std::ranges::any_of(path, is_function)) &&
         (entry.call.empty() ||
          (!path.empty() && matches_function_name(path.back(), entry.call))) &&
         (entry.file.empty() ||
          (finding.source && ("/" + finding.source->file).ends_with("/" + entry.file))) &&
         (entry.ranks.empty() || std::ranges::includes(entry.ranks, finding.ranks));
}

void check_rule_exists(const Report& report, const std::string& rule, std::string_view origin) {
  if (rule.empty() || std::ranges::contains(report.rules_checked, rule) ||
      std::ranges::contains(analysis::wait_kind_names, rule)) {
    return;
  }
  throw base::InputError{fmt::format(
      "{}: there is no rule or wait kind '{}'. `kappa rules` lists them.", origin, rule)};
}

/// Returns the loss of the findings under `rule` that are not accepted, in percent of working time.
double get_lost_percent(const Report& report, const std::string& rule) {
  double lost_s = 0;
  for (const Report::Finding& finding : report.findings) {
    if (!finding.acceptance_reason && matches_rule(finding, rule)) lost_s += finding.lost_s;
  }
  return 100 * compute_fraction(lost_s, get_total_time(report));
}

void evaluate_budget(const Report& report, Report::Budget& budget) {
  budget.lost_percent = get_lost_percent(report, budget.rule);
  budget.unjudged_reason = get_unjudged_reason(report);
  if (!budget.is_judged() || budget.is_exceeded()) return;
  if (budget.rule.empty() || budget.rule == pattern_rules::unexplained_rule_id ||
      budget.rule == pattern_rules::measurement_rule_id)
    return;
  // Time in calls without records may be a wait of any kind.
  const double unexplained_percent = get_lost_percent(
      report,
      std::string{pattern_rules::get_loss_kind_name(pattern_rules::CostKind::unexplained_time)});
  if (budget.lost_percent + unexplained_percent > budget.limit_percent) {
    budget.unjudged_reason =
        fmt::format("{:.2f}% of working time is in calls whose waits the trace does not show.",
                    unexplained_percent);
  }
}

}  // namespace

void apply_budgets(Report& report, std::span<const Report::Budget> budgets,
                   std::span<const Acceptance> acceptances) {
  for (const Acceptance& entry : acceptances) {
    check_rule_exists(report, entry.rule, entry.origin);
    bool is_used = false;
    for (Report::Finding& finding : report.findings) {
      if (!is_accepted_by(entry, finding)) continue;
      if (!finding.acceptance_reason) finding.acceptance_reason = entry.reason;
      is_used = true;
    }
    if (!is_used) {
      report.notes.push_back({"unused-acceptance", 1,
                              fmt::format("The entry at {} accepts no finding.", entry.origin)});
    }
  }
  for (Report::Budget budget : budgets) {
    check_rule_exists(report, budget.rule, "--max-lost");
    evaluate_budget(report, budget);
    report.budgets.push_back(budget);
  }
}

}  // namespace kappa::reports
