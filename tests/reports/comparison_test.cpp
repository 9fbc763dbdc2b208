#include "reports/comparison/comparison.h"

#include <doctest/doctest.h>

#include <map>
#include <random>

#include "reports/comparison/finding_pairs.h"
#include "tests/reports/sample_report.h"

namespace kappa::reports {
namespace {

Difference compare_single_runs(const Report& before, const Report& after) {
  return kappa::reports::compare_runs({&before, 1}, {&after, 1});
}

/// The changes, by the line that each finding had last.
std::map<int, std::string> get_changes_by_line(const Report& before, const Report& after) {
  std::map<int, std::string> by_line;
  for (const Difference::Finding& entry : compare_single_runs(before, after).findings) {
    by_line[entry.get_subject().source->line] = get_change_name(entry.change);
  }
  return by_line;
}

using Changes = std::map<int, std::string>;

TEST_CASE("a finding is recognised after the code or the run has changed") {
  const Report before = make_sample_report();
  Report after = make_sample_report();
  Report::Finding& finding = after.findings[0];
  finding.source->line = 30;
  SUBCASE("lines moved") {}
  SUBCASE("another rule of its kind") { finding.rule = "late-sender"; }
  SUBCASE("another caller") { finding.call_path.insert(finding.call_path.begin() + 1, "step"); }
  SUBCASE("four times the ranks, each waiting as long") {
    after.trace.cpu_location_count = 8;
    finding.lost_s = 2;
  }
  CHECK(get_changes_by_line(before, after) == Changes{{30, "unchanged"}});
}

TEST_CASE("the line in an OpenMP region's name is no part of its identity") {
  CHECK(get_stable_name({"f", "!$omp for @a.c:12"}) ==
        get_stable_name({"f", "!$omp for @a.c:140"}));
  CHECK(get_stable_name({"step1"}) != get_stable_name({"step2"}));
}

TEST_CASE("findings appear, grow, shrink and go") {
  const Report before = make_sample_report();
  Report after = make_sample_report();
  after.findings[0].lost_s = 0.8;
  CHECK(get_changes_by_line(before, after) == Changes{{9, "grew"}});
  CHECK(get_changes_by_line(after, before) == Changes{{9, "shrank"}});
  after.findings[0].lost_s = 0.52;
  CHECK(get_changes_by_line(before, after) == Changes{{9, "unchanged"}});
  after.findings[0].lost_s = 0.001;
  after.findings[0].is_minor = true;
  CHECK(get_changes_by_line(before, after) == Changes{{9, "went"}});
  after.findings.clear();
  CHECK(get_changes_by_line(after, before) == Changes{{9, "appeared"}});
}

TEST_CASE("two sites of one call path keep their order when both move") {
  Report before = make_sample_report();
  before.findings[1] = before.findings[0];
  before.findings[1].source->line = 12;
  before.findings[1].lost_s = 0.1;
  Report after = before;
  after.findings[0].source->line = 15;  // was 12, and is now the larger
  after.findings[1].source->line = 12;  // was 9
  CHECK(get_changes_by_line(before, after) == Changes{{12, "shrank"}, {15, "grew"}});
}

/// Returns the sample report with one finding of its first kind for each line and loss.
Report make_report(const std::vector<std::pair<int, double>>& sites) {
  Report report = make_sample_report();
  const Report::Finding prototype = report.findings[0];
  report.findings.clear();
  for (const auto& [line, lost_s] : sites) {
    Report::Finding& finding = report.findings.emplace_back(prototype);
    finding.source = make_ring_location(line);
    finding.lost_s = lost_s;
    finding.is_minor = lost_s < 0.01;
  }
  return report;
}

TEST_CASE("when one of two sites goes, the other keeps its own line") {
  const Report before = make_report({{22, 0.5}, {30, 0.1}});
  CHECK(get_changes_by_line(before, make_report({{30, 0.1}})) ==
        Changes{{22, "went"}, {30, "unchanged"}});
  CHECK(get_changes_by_line(before, make_report({{33, 0.1}})) ==
        Changes{{22, "went"}, {33, "unchanged"}});
  CHECK(get_changes_by_line(before, make_report({{30, 0.6}})) ==
        Changes{{22, "went"}, {30, "grew"}});
  CHECK(get_changes_by_line(make_report({{30, 0.1}}), before) ==
        Changes{{22, "appeared"}, {30, "unchanged"}});
}

TEST_CASE("a wait that moves to another site is not unchanged") {
  CHECK(get_changes_by_line(make_report({{22, 0.5}, {30, 0.001}}),
                            make_report({{30, 0.5}, {22, 0.001}})) ==
        Changes{{22, "went"}, {30, "appeared"}});
}

TEST_CASE(
    "a finding that went has its old line, since a minor one is not looked up in the source") {
  Report after = make_report({{18, 0.001}});
  after.findings[0].source = {
      .file = "ring.c", .line = 18, .certainty = source_mapper::Certainty::function};
  CHECK(get_changes_by_line(make_report({{22, 0.5}}), after) == Changes{{22, "went"}});
}

TEST_CASE("a site is looked for where its neighbour has moved to") {
  Report before = make_report({{22, 0.3}, {30, 0.3}, {20, 0.2}});
  Report after = make_report({{30, 0.3}, {28, 0.2}});
  before.findings[2].call_path.back() = after.findings[1].call_path.back() = "MPI_Wait";
  std::map<int, int> new_lines;
  for (const Difference::Finding& entry : compare_single_runs(before, after).findings) {
    new_lines[get_call_line(*entry.before)] =
        entry.after != nullptr ? get_call_line(*entry.after) : 0;
  }
  CHECK(new_lines == std::map<int, int>{{20, 28}, {22, 30}, {30, 0}});
}

TEST_CASE("a loop is not slower for having a frame, or for having moved") {
  const std::string parallel = "!$omp parallel @old/a.c:3";
  const std::string moved = "!$omp parallel @new/a.c:5";
  Report before = make_sample_report();
  before.profile = {{.call_path = {"main", parallel}, .exclusive_s = 0.4},
                    {.call_path = {"main", parallel, "work"}, .exclusive_s = 0.6},
                    {.call_path = {"main", parallel, "!$omp barrier"}, .exclusive_s = 0.5},
                    {.call_path = {"main", "(idle before " + parallel + ")"}, .exclusive_s = 0.2}};
  Report after = make_sample_report();
  after.profile = {
      {.call_path = {"main", moved, "!$omp for"}, .exclusive_s = 0.4},
      {.call_path = {"main", moved, "!$omp for", "work"}, .exclusive_s = 0.6},
      {.call_path = {"main", moved, "!$omp for", "!$omp implicit barrier"}, .exclusive_s = 0.1},
      {.call_path = {"main", "(idle before " + moved + ")"}, .exclusive_s = 0.2}};
  const Difference difference = compare_single_runs(before, after);
  REQUIRE(difference.paths.size() == 1);
  CHECK(difference.paths[0].after_s == doctest::Approx(0.05));
  CHECK(difference.paths[0].before_s == doctest::Approx(0.25));
}

TEST_CASE("the interval of a ratio holds the true one in about 95% of trials") {
  std::mt19937 random{1};
  for (const auto& [before_count, after_count] : {std::pair{3, 3}, {1, 5}, {12, 8}}) {
    const auto draw_samples = [&random](int count, double mean) {
      std::vector<double> samples(count);
      for (double& sample : samples) sample = std::normal_distribution{mean, mean / 20}(random);
      return samples;
    };
    int hit_count = 0;
    for (int trial = 0; trial < 2000; ++trial) {
      const Interval interval =
          estimate_ratio_interval(draw_samples(before_count, 2), draw_samples(after_count, 3))
              .value_or(Interval{});
      hit_count += interval.low <= 1.5 && 1.5 <= interval.high ? 1 : 0;
    }
    CHECK(hit_count > 1860);
    CHECK(hit_count < 1970);
  }
  CHECK_FALSE(estimate_ratio_interval(std::vector{1.0}, std::vector{2.0}));
}

Report make_scaling_run(std::uint32_t ranks, double solve_s, double reduce_s) {
  Report run;
  run.trace = {.rank_count = ranks,
               .cpu_location_count = ranks,
               .duration_s = solve_s + reduce_s + 1,
               .working_s = solve_s + reduce_s};
  run.efficiency.parallel = solve_s / (solve_s + reduce_s);
  run.efficiency.useful_s = ranks * solve_s;
  run.profile = {{.call_path = {"main", "solve"}, .exclusive_s = ranks * solve_s},
                 {.call_path = {"main", "MPI_Init"}, .exclusive_s = ranks * 1.0},
                 {.call_path = {"main", "MPI_Allreduce"}, .exclusive_s = ranks * reduce_s}};
  return run;
}

TEST_CASE("a difference gives the slowdown and the call path that made it") {
  const Report before = make_scaling_run(2, 3, 1);
  const Report after = make_scaling_run(2, 4, 1);
  Difference difference = compare_single_runs(before, after);
  CHECK(difference.slowdown_percent.value_or(0) == doctest::Approx(25));
  REQUIRE(difference.paths.size() == 1);
  CHECK(difference.paths[0].call_path.back() == "solve");
  difference.max_slowdown_percent = 26;
  CHECK_FALSE(difference.is_exceeded());
  difference.max_slowdown_percent = 24;
  CHECK(difference.is_exceeded());
}

TEST_CASE("strong scaling sets each run against the smallest") {
  const std::vector runs{make_scaling_run(8, 2.5, 1.5), make_scaling_run(2, 8, 0)};
  const Scaling table = compute_scaling(runs, false);
  CHECK(table.runs[1].speedup == doctest::Approx(2));
  CHECK(table.runs[1].computation_scalability == doctest::Approx(0.8));
  CHECK(table.runs[1].global_efficiency == doctest::Approx(0.5));
  REQUIRE(table.worst_paths.size() == 2);
  CHECK(table.worst_paths[0].call_path.back() == "MPI_Allreduce");
  CHECK(table.worst_paths[1].excess_s == doctest::Approx(0.5));
}

TEST_CASE("weak scaling expects the same time of every run") {
  const std::vector runs{make_scaling_run(2, 8, 0), make_scaling_run(8, 8, 2)};
  const Scaling table = compute_scaling(runs, true);
  CHECK(table.runs[1].computation_scalability == doctest::Approx(1));
  CHECK(table.runs[1].global_efficiency == doctest::Approx(0.8));
  REQUIRE(table.worst_paths.size() == 1);
  CHECK(table.worst_paths[0].excess_s == doctest::Approx(2));
}

}  // namespace
}  // namespace kappa::reports
