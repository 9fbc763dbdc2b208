#include "reports/budget.h"

#include <doctest/doctest.h>

#include "base/input_error.h"
#include "tests/reports/sample_report.h"

namespace kappa::reports {
namespace {

double compute_lost_percent(const std::string& rule,
                            const std::vector<Acceptance>& acceptances = {}) {
  Report report = make_sample_report();
  apply_budgets(report, std::vector<Report::Budget>{{rule, 10}}, acceptances);
  return report.budgets.at(0).lost_percent;
}

bool is_accepted(const Acceptance& entry, const std::string& caller = "consume") {
  Report report = make_sample_report();
  report.findings[0].call_path[1] = caller;
  apply_budgets(report, {}, std::vector{entry});
  return report.findings[0].acceptance_reason.has_value();
}

TEST_CASE("a budget is a share of working time, for all findings, a rule or a wait kind") {
  CHECK(compute_lost_percent("") == doctest::Approx(25.1));
  CHECK(compute_lost_percent("blocked-sender") == doctest::Approx(25));
  CHECK(compute_lost_percent("late-sender") == doctest::Approx(25));
  CHECK(compute_lost_percent("wait-at-barrier") == doctest::Approx(0.1));
  CHECK_THROWS_AS(compute_lost_percent("late-sendr"), base::InputError);
}

TEST_CASE("a budget and an acceptance cover the rules that refine theirs") {
  Report report = make_sample_report();
  report.rules_checked.emplace_back("middle");
  report.findings[0].rule_chain = {"late-sender", "middle", "blocked-sender"};
  const std::vector<Report::Budget> budgets{{"middle", 10}};
  apply_budgets(report, budgets, {});
  apply_budgets(report, budgets, std::vector<Acceptance>{{.rule = "middle"}});
  CHECK(report.budgets.at(0).is_exceeded());
  CHECK(report.budgets.at(1).lost_percent == 0);
}

TEST_CASE("a rule's budget is not judged if unexplained time could exceed it") {
  Report report = make_sample_report();
  report.findings[0].kind = "unexplained-time";
  report.findings[0].rule = "unexplained";
  apply_budgets(
      report, std::vector<Report::Budget>{{"late-sender", 10}, {"late-sender", 30}, {"", 10}}, {});
  CHECK_FALSE(report.budgets.at(0).is_judged());
  CHECK(report.budgets.at(1).is_judged());
  CHECK(report.budgets.at(2).is_exceeded());
}

TEST_CASE("no budget is judged without working time") {
  Report report = make_sample_report();
  report.trace.working_s = 0;
  apply_budgets(report, std::vector<Report::Budget>{{"", 10}}, {});
  CHECK_FALSE(report.budgets.at(0).is_judged());
}

TEST_CASE("an accepted finding leaves the budget") {
  CHECK(compute_lost_percent("", {{.function = "consume"}}) == doctest::Approx(0.1));
}

TEST_CASE("an entry accepts only what meets all its conditions") {
  CHECK(
      is_accepted({.rule = "late-sender", .call = "MPI_Recv", .file = "ring.c", .ranks = {1, 2}}));
  CHECK_FALSE(is_accepted({.rule = "wait-at-barrier", .function = "consume"}));
  CHECK_FALSE(is_accepted({.call = "consume"}));
  CHECK_FALSE(is_accepted({.file = "ing.c"}));
  CHECK_FALSE(is_accepted({.ranks = {0}}));
}

TEST_CASE("a C++ function is accepted by its plain name") {
  CHECK(is_accepted({.function = "serve"}, "void io::Server<int>::serve(int)"));
  CHECK(is_accepted({.function = "io::serve"}, "io::serve<3>()"));
  CHECK_FALSE(is_accepted({.function = "serve"}, "observe()"));
  CHECK_FALSE(is_accepted({.function = "serve"}, "run(io::serve<3>)"));
}

TEST_CASE("an entry that accepts nothing is noted") {
  Report report = make_sample_report();
  apply_budgets(report, {}, std::vector<Acceptance>{{.function = "gone", .origin = "ok.toml:4"}});
  CHECK(contains_text(report.notes.at(0).message, "ok.toml:4"));
}

}  // namespace
}  // namespace kappa::reports
