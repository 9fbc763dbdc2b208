#include "tests/pattern-rules/diagnosed.h"

#include <fmt/format.h>

#include <fstream>
#include <sstream>

#include "analysis/wait-states/find_waits.h"
#include "analysis/wait-states/visit_partners.h"
#include "pattern-rules/language/rule_base.h"
#include "trace-reader/read_trace.h"

namespace kappa::pattern_rules {
namespace {

void check_time_totals(const DiagnosedTrace& result) {
  model::Ticks wait_time = 0;
  model::Ticks total_time = 0;
  for (const analysis::ProfileRow& row : result.profile.rows) {
    wait_time += row.wait_time;
    total_time += row.time;
  }
  model::Ticks in_wait_findings = 0;
  model::Ticks in_findings = 0;
  for (const Finding& finding : result.diagnosis.findings) {
    model::Ticks cause_time = 0;
    for (const Cause& cause : finding.causes) cause_time += cause.cost;
    CHECK(cause_time == finding.lost_time);
    in_findings += finding.lost_time;
    if (is_wait_kind(finding.kind)) in_wait_findings += finding.lost_time;
  }
  CHECK(in_findings >= wait_time);
  CHECK(in_findings <= std::max(total_time, result.profile.total_working_time));
  if (in_findings == in_wait_findings && result.get_lost_ms("polling") +
                                                 result.get_lost_ms("omp-fork-overhead") +
                                                 result.get_lost_ms("omp-fine-tasks") ==
                                             0) {
    CHECK(in_findings == wait_time);
  }
  CHECK(std::ranges::is_sorted(result.diagnosis.findings, std::greater{}, &Finding::lost_time));
}

}  // namespace

std::filesystem::path get_reference_trace_path(const std::string& name) {
  return std::filesystem::path{KAPPA_SOURCE_DIR} / "tests/reference/scorep" / name;
}

std::string read_file_text(const std::filesystem::path& file) {
  std::ostringstream text;
  text << std::ifstream{file}.rdbuf();
  return text.str();
}

RuleFile::RuleFile(const std::string& text) : path{directory.get_path() / "my rules.toml"} {
  std::ofstream{path, std::ios::binary} << text;
}

DiagnosedTrace::DiagnosedTrace(const std::filesystem::path& anchor, const Options& options)
    : trace{trace_reader::read_trace(anchor)} {
  waits = analysis::find_waits(trace);
  if (options.edit_trace) options.edit_trace(trace);
  focus.emplace(trace);
  if (options.edit_focus) options.edit_focus(trace, *focus);
  const RuleFile file{options.rules};
  const auto rules = load_rules(built_in_rules, {&file.path, 1});
  analysis::PerWaitValues partners =
      analysis::find_partner_calls(trace, waits,
                                   rules->find_wait_kinds_using(Fact::partner_waiting))
          .calls;
  profile = analysis::make_profile(trace, waits, *focus);
  diagnosis = diagnose_run(trace, waits, std::move(partners), profile, *focus, *rules);
  check_time_totals(*this);
}

const Finding& DiagnosedTrace::get_top_finding() const {
  REQUIRE(!diagnosis.findings.empty());
  return diagnosis.findings[0];
}

const Finding& DiagnosedTrace::get_finding(const std::string& rule) const {
  const auto entry = std::ranges::find(diagnosis.findings, rule, &Finding::rule);
  REQUIRE_MESSAGE(entry != diagnosis.findings.end(), "no ", rule, "; the largest is ",
                  get_top_finding().rule);
  return *entry;
}

double DiagnosedTrace::get_lost_ms(const std::string& rule) const {
  model::Ticks sum = 0;
  for (const Finding& finding : diagnosis.findings)
    sum += finding.rule == rule ? finding.lost_time : 0;
  return trace.to_seconds(sum) * 1000;
}

const Advice& DiagnosedTrace::get_advice(const std::string& rule, const std::string& id) const {
  const std::vector<Advice>& advice_list = get_finding(rule).advice;
  const auto entry = std::ranges::find(advice_list, id, &Advice::id);
  REQUIRE_MESSAGE(entry != advice_list.end(), rule, " has no hint ", id);
  return *entry;
}

double DiagnosedTrace::predict_gain_ms(const analysis::Scenario& scenario) const {
  const analysis::Prediction prediction = diagnosis.predict_gains({&scenario, 1}).at(0);
  REQUIRE(prediction.is_known);
  return trace.to_seconds(prediction.gain) * 1000;
}

model::CallPathId DiagnosedTrace::find_path(const std::string& region) const {
  std::size_t path_index = 1;
  while (path_index < trace.paths.size() &&
         trace.get_region(base::to_id<model::CallPathId>(path_index)).name != region)
    ++path_index;
  REQUIRE(path_index < trace.paths.size());
  return base::to_id<model::CallPathId>(path_index);
}

std::string DiagnosedTrace::format_structures() const {
  std::vector<std::string> names;
  names.reserve(diagnosis.structures.size());
  for (const PhaseSummary& structure : diagnosis.structures) {
    names.push_back(structure.grid.empty()
                        ? structure.kind
                        : fmt::format("{} {}", structure.kind, fmt::join(structure.grid, "x")));
  }
  return fmt::format("{}", fmt::join(names, ", "));
}

void repeat_steps(TraceBuilder& builder, int count,
                  const std::function<void(ThreadBuilder&, int, int)>& add_step) {
  for (int rank = 0; rank < builder.get_rank_count(); ++rank) {
    for (int step_index = 0; step_index < count; ++step_index)
      add_step(builder.get_rank(rank), rank, step_index);
  }
}

}  // namespace kappa::pattern_rules
