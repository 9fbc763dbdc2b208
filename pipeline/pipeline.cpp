#include "pipeline/pipeline.h"

#include <set>

#include "analysis/wait-states/find_waits.h"
#include "analysis/wait-states/visit_partners.h"
#include "analysis/what-if/what_if.h"
#include "base/installation.h"
#include "base/memory_limit.h"
#include "base/parallel.h"
#include "pattern-rules/language/rule_base.h"
#include "pipeline/query_options.h"
#include "pipeline/report_assembly.h"
#include "recorder/launched_job.h"
#include "recorder/recording.h"
#include "trace-reader/read_trace.h"

namespace kappa::pipeline {

namespace {

/// Returns the call paths, at either end of waits, whose wait time is at least 0.1% of working
/// time.
std::vector<model::CallPathId> find_costly_calls(const model::Trace& trace,
                                                 const analysis::PartnerCalls& partners) {
  const auto thread_count =
      std::ranges::count(trace.locations, model::Location::Kind::cpu, &model::Location::kind);
  const model::Ticks working_time =
      std::ranges::max(analysis::find_working_spans(trace, analysis::Focus{trace}), {},
                       &analysis::TimeSpan::get_length)
          .get_length();
  std::vector<model::CallPathId> paths;
  for (std::size_t path_index = 0; path_index < partners.wait_time_by_path.size(); ++path_index) {
    const auto path = base::to_id<model::CallPathId>(path_index);
    if (const model::Ticks time = partners.wait_time_by_path[path];
        time > 0 && time / std::max<model::Ticks>(thread_count, 1) >= working_time / 1000)
      paths.push_back(path);
  }
  return paths;
}

/// gcc compiles both kinds of barrier to one call, so only the source can tell them apart.
void resolve_barrier_kinds(Analysis& analysis) {
  const model::Trace& trace = analysis.trace;
  std::set<model::CallPathId> implicit_barriers;
  for (std::size_t path_index = 1; path_index < trace.paths.size(); ++path_index) {
    const auto path = base::to_id<model::CallPathId>(path_index);
    const model::Region& region = trace.get_region(path);
    if (region.role == model::Role::omp_explicit_barrier && region.line == 0 &&
        analysis.sources->is_implicit_barrier(path))
      implicit_barriers.insert(path);
  }
  if (implicit_barriers.empty()) return;
  model::for_each_location(trace, [&](model::LocationId id) {
    for (analysis::Wait& wait : analysis.waits[id]) {
      if (wait.kind == analysis::WaitKind::omp_explicit_barrier &&
          implicit_barriers.contains(trace.locations[id].timeline.get_path(wait.step))) {
        wait.kind = analysis::WaitKind::omp_implicit_barrier;
      }
    }
  });
}

/// Splits costly call paths by source call site. Returns the partner call of each wait.
analysis::PerWaitValues find_call_sites(Analysis& analysis, const pattern_rules::RuleBase& rules) {
  model::Trace& trace = analysis.trace;
  const analysis::WaitKinds chained_kinds =
      rules.find_wait_kinds_using(pattern_rules::Fact::partner_waiting);
  analysis::PartnerCalls partners =
      analysis::find_partner_calls(trace, analysis.waits, chained_kinds);
  const std::size_t path_count = trace.paths.size();
  analysis.sources->split_call_sites(trace, find_costly_calls(trace, partners));
  if (trace.paths.size() != path_count) {
    partners = {};
    partners = analysis::find_partner_calls(trace, analysis.waits, chained_kinds);
  }
  resolve_barrier_kinds(analysis);
  return std::move(partners.calls);
}

void answer_what_if_questions(Analysis& analysis, const std::vector<std::string>& questions) {
  std::vector<analysis::Scenario> scenarios;
  scenarios.reserve(questions.size());
  for (const std::string& question : questions)
    scenarios.push_back(parse_scenario(question, analysis.trace));
  if (scenarios.empty()) return;
  const std::vector<analysis::Prediction> predictions = analysis.predict(scenarios);
  for (std::size_t question_index = 0; question_index < questions.size(); ++question_index) {
    reports::Report::WhatIf& result =
        analysis.report.what_if.emplace_back(reports::Report::WhatIf{questions[question_index]});
    if (predictions[question_index].is_known)
      result.predicted_gain_s = analysis.trace.to_seconds(predictions[question_index].gain);
  }
}

/// Divides the host's free memory among the processes that the launcher started on it.
std::uint64_t get_default_memory_limit() {
  return base::get_free_memory() / std::max(1U, recorder::find_launched_job().local_size);
}

void run_passes(Analysis& analysis, const AnalysisOptions& options,
                const base::ProcessGroup& group) {
  const std::shared_ptr<const pattern_rules::RuleBase> rules = pattern_rules::load_rules(
      base::get_installation_root() / "share/kappa/rulesets", options.rules);
  if (group.get_rank() == 0) recorder::finish_recording(options.trace);
  group.synchronize_processes();
  model::Trace& trace = analysis.trace = trace_reader::read_trace(options.trace, group);
  analysis.sources = std::make_unique<source_mapper::SourceMap>(trace, options.sources);
  analysis.waits = analysis::find_waits(trace);
  analysis::PerWaitValues partner_calls = find_call_sites(analysis, *rules);

  const std::optional<analysis::MainLoop> loop = analysis::find_main_loop(trace);
  const analysis::Focus& focus = analysis.focus.emplace(make_focus(options, trace, loop));
  analysis.focus_begin = std::ranges::min(focus.spans, {}, &analysis::TimeSpan::begin).begin;
  analysis.focus_end = std::ranges::max(focus.spans, {}, &analysis::TimeSpan::end).end;
  analysis.profile = analysis::make_profile(trace, analysis.waits, focus);

  pattern_rules::Diagnosis diagnosis = pattern_rules::diagnose_run(
      trace, analysis.waits, std::move(partner_calls), analysis.profile, focus, *rules);
  analysis.findings = std::move(diagnosis.findings);
  analysis.predict = diagnosis.predict_gains;

  // The efficiencies need a replay with a free network. It is appended to the first batch of hint
  // scenarios, to save a pass over the trace.
  std::optional<model::Ticks> network_gain;
  const recommender::Predictor predict =
      [&](std::span<const analysis::Scenario> requested_scenarios) {
        if (network_gain) return analysis.predict(requested_scenarios);
        std::vector<analysis::Scenario> scenarios{requested_scenarios.begin(),
                                                  requested_scenarios.end()};
        scenarios.push_back({{analysis::Edit::Kind::free_network}});
        std::vector<analysis::Prediction> predictions = analysis.predict(scenarios);
        network_gain = predictions.back().gain;
        predictions.pop_back();
        return predictions;
      };
  analysis::CriticalPath critical_path;
  base::run_concurrently(group, 2, [&](std::size_t job_index) {
    if (job_index == 1) {
      critical_path =
          analysis::find_critical_path(trace, analysis.waits, focus, options.needs_timelines);
      return;
    }
    analysis.hints = recommender::recommend_hints(trace, analysis.findings,
                                                  loop ? loop->call : base::none<model::CallPathId>,
                                                  *analysis.sources, predict);
    if (!network_gain) predict({});
  });
  add_measurements_to_report(analysis, diagnosis, critical_path, *network_gain);
  analysis.critical_path = std::move(critical_path.segments);
  add_findings_to_report(analysis, diagnosis, loop);
  analysis.report.trace.focus = describe_focus(options);
  answer_what_if_questions(analysis, options.what_if);
}

}  // namespace

// Frees the tables in parallel. On one core this takes about 3% of the analysis time.
Analysis::~Analysis() {
  base::for_each_index(waits.size(), [&](std::size_t location_index) {
    trace.locations[base::to_id<model::LocationId>(location_index)] = {};
    waits[base::to_id<model::LocationId>(location_index)] = {};
  });
}

std::unique_ptr<Analysis> analyze_trace(const AnalysisOptions& options,
                                        const base::ProcessGroup& group) {
  base::set_thread_count(options.jobs);
  base::set_memory_limit(options.memory_limit.value_or(get_default_memory_limit()));
  auto analysis = std::make_unique<Analysis>();
  run_passes(*analysis, options, group);
  return analysis;
}

}  // namespace kappa::pipeline
