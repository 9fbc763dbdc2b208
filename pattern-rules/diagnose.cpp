#include <fmt/format.h>

#include "pattern-rules/advice.h"
#include "pattern-rules/diagnosis.h"
#include "pattern-rules/facts/costs.h"
#include "pattern-rules/facts/wait_classes.h"
#include "pattern-rules/structure_models.h"

#include "base/containers/hash_tables.h"
#include "base/parallel.h"

namespace kappa::pattern_rules {
namespace {

using SiteFacts = std::map<std::pair<model::CallPathId, LossKind>, Facts>;

/// Returns the facts of all waits of each kind at each call path. `classes` must be sorted by path
/// and kind.
SiteFacts describe_sites(const RunMetrics& metrics, const std::vector<Loss>& classes) {
  SiteFacts facts;
  for (auto next = classes.begin(); next != classes.end();) {
    Loss site = *next;
    for (++next; next != classes.end() && next->path == site.path && next->kind == site.kind;
         ++next)
      site.add_loss(*next);
    facts[{site.path, site.kind}] = describe_loss(metrics, site).facts;
  }
  return facts;
}

analysis::PerWaitValues copy_values(const analysis::PerWaitValues& numbers) {
  analysis::PerWaitValues copy;
  for (const auto& column : numbers) {
    std::ranges::copy(column, copy.emplace_back(column.size()).begin());
  }
  return copy;
}

/// Classifies the waits and selects a rule chain for each class. A rule that tests single waits may
/// also test their site and causes, so such rules need a second classification, after those facts
/// are known. `compute_metrics` must fill `metrics`.
WaitClasses assign_wait_rules(const model::Trace& trace, const std::optional<RunMetrics>& metrics,
                              const std::function<void()>& compute_metrics,
                              const analysis::Waits& waits, analysis::PerWaitValues& partner_calls,
                              const analysis::Focus& focus, const RuleBase& rules) {
  SiteFacts sites;
  const auto choose_rule = [&](model::CallPathId path, LossKind kind, std::uint8_t marks,
                               const WaitFacts& wait) {
    Facts facts = sites.at({path, kind});
    set_wait_facts(facts, marks, wait);
    return rules.select_chain(kind, facts);
  };
  WaitRuleSelector selector{
      .choose_rule = [&](model::CallPathId path, analysis::WaitKind kind, std::uint8_t marks,
                         const WaitFacts& wait) { return choose_rule(path, kind, marks, wait); }};
  bool uses_wait_facts = false;
  for (std::size_t kind = 0; kind < analysis::wait_kind_names.size(); ++kind) {
    const auto used_facts = rules.get_used_facts(static_cast<analysis::WaitKind>(kind));
    for (std::size_t fact = 0; fact < WaitFacts{}.size(); ++fact)
      selector.used_facts[kind] |= used_facts[fact] ? 1U << fact : 0;
    uses_wait_facts |= selector.used_facts[kind] != 0;
  }

  analysis::PerWaitValues partner_calls_copy =
      uses_wait_facts ? copy_values(partner_calls) : analysis::PerWaitValues{};
  WaitClasses classes;
  // The backward pass uses only two cores, so the metrics are computed concurrently.
  base::run_concurrently(trace.process_group, 2, [&](std::size_t job) {
    if (job == 0) classes = classify_waits(trace, waits, partner_calls, focus, {});
    if (job == 1) compute_metrics();
  });
  partner_calls.clear();
  sites = describe_sites(*metrics, classes.losses);
  if (uses_wait_facts) classes = classify_waits(trace, waits, partner_calls_copy, focus, selector);
  for (Loss& loss : classes.losses) {
    if (loss.chain_index == base::none<std::uint32_t>)
      loss.chain_index = choose_rule(loss.path, loss.kind, loss.marks, {});
  }
  return classes;
}

/// Removes from `loss` the part that measurement overhead caused, and returns it.
Loss split_off_measurement(const model::Trace& trace, Loss& loss) {
  const auto is_measurement_cause = [&](const auto& cause) {
    return trace.get_region(cause.first).role == model::Role::measurement;
  };
  if (std::ranges::none_of(loss.causes, is_measurement_cause)) return {};
  Loss part = loss;
  std::erase_if(loss.causes, is_measurement_cause);
  std::erase_if(part.causes, std::not_fn(is_measurement_cause));
  part.lost_time = 0;
  for (const Cause& cause : part.get_sorted_causes()) part.lost_time += cause.cost;
  const double remaining_fraction = 1 - get_fraction(part.lost_time, loss.lost_time);
  const auto scale_times = [&](auto& times) {
    for (auto& entry : times)
      entry.second =
          static_cast<model::Ticks>(static_cast<double>(entry.second) * remaining_fraction);
  };
  scale_times(loss.ranks);
  scale_times(loss.partner_ranks);
  loss.lost_time -= part.lost_time;
  return part;
}

struct RuleMatch {
  RuleBase::RuleChain chain;
  Loss loss;
};

/// Merges the matches of each rule at each call path, and sorts them by descending lost time. A
/// merged match has the kind of its largest part.
std::vector<RuleMatch> merge_matches(std::vector<RuleMatch> parts) {
  const auto get_lost_time = [](const RuleMatch* match) { return match->loss.lost_time; };
  std::vector<RuleMatch*> order;
  order.reserve(parts.size());
  for (RuleMatch& part : parts) order.push_back(&part);
  std::ranges::stable_sort(order, std::greater{}, get_lost_time);
  absl::flat_hash_map<std::pair<model::CallPathId, const Rule*>, RuleMatch*> first_matches;
  std::vector<RuleMatch*> unique_matches;
  for (RuleMatch* part : order) {
    if (part->loss.lost_time == 0) break;
    const auto [first, is_inserted] =
        first_matches.try_emplace({part->loss.path, part->chain.back()}, part);
    if (is_inserted) {
      unique_matches.push_back(part);
    } else {
      first->second->loss.add_loss(part->loss);
    }
  }
  std::ranges::stable_sort(unique_matches, std::greater{}, get_lost_time);
  std::vector<RuleMatch> merged;
  merged.reserve(unique_matches.size());
  for (RuleMatch* match : unique_matches) merged.push_back(std::move(*match));
  return merged;
}

Finding make_finding(const RuleMatch& match) {
  const Loss& loss = match.loss;
  Finding finding{.rule = match.chain.back()->id,
                  .title = match.chain.back()->title,
                  .kind = loss.kind,
                  .path = loss.path,
                  .lost_time = loss.lost_time,
                  .count = loss.count,
                  .ranks = get_keys(loss.ranks),
                  .partner_path = find_max_key(loss.partner_paths),
                  .partner_ranks = get_keys(loss.partner_ranks),
                  .start_path = find_max_key(loss.start_paths),
                  .longest_wait = loss.longest_wait,
                  .causes = loss.get_sorted_causes()};
  for (const Rule* rule : match.chain) {
    finding.rule_chain.push_back(rule->id);
    if (!rule->explanation.empty()) finding.explanation = rule->explanation;
  }
  return finding;
}

bool is_above_advice_threshold(const RunMetrics& metrics, const Finding& finding) {
  return get_fraction(finding.lost_time, metrics.profile.total_working_time) >=
         min_significant_share;
}

void add_member_paths(const RunMetrics& metrics, std::vector<Finding>& findings) {
  std::vector<Finding*> collectives;
  std::vector<model::CallPathId> calls;
  for (Finding& finding : findings) {
    const model::CallPathId call =
        finding.start_path == base::none<model::CallPathId> ? finding.path : finding.start_path;
    if (is_above_advice_threshold(metrics, finding) && metrics.is_collective(call)) {
      collectives.push_back(&finding);
      calls.push_back(call);
    }
  }
  auto members = analysis::find_member_paths(metrics.trace, metrics.traffic, calls);
  for (std::size_t position = 0; position < calls.size(); ++position)
    collectives[position]->member_paths = std::move(members[position]);
}

std::vector<Finding> make_findings(const RunMetrics& metrics, const std::vector<RuleMatch>& matches,
                                   const std::string& filter) {
  std::vector<Finding> findings;
  findings.reserve(matches.size());
  for (const RuleMatch& match : matches) findings.push_back(make_finding(match));
  add_member_paths(metrics, findings);
  for (std::size_t position = 0;
       position < findings.size() && is_above_advice_threshold(metrics, findings[position]);
       ++position) {
    const LossDescription description = describe_loss(metrics, matches[position].loss);
    for (std::size_t fact = 0; fact < fact_table.size(); ++fact) {
      findings[position].facts.emplace(fact_table[fact].name, description.facts.values[fact]);
    }
    findings[position].advice = make_advice(metrics.trace.paths, matches[position].chain,
                                            findings[position], description, filter);
  }
  return findings;
}

std::vector<analysis::DelayCost> sum_costs_by_waiting_path(const WaitClasses& classes) {
  std::map<std::tuple<model::CallPathId, model::CallPathId, model::LocationId>, model::Ticks> sums;
  for (const analysis::DelayCost& delay_cost : classes.delay_costs) {
    sums[{classes.losses[delay_cost.wait_class].path, delay_cost.path, delay_cost.location}] +=
        delay_cost.cost;
  }
  std::vector<analysis::DelayCost> delay_costs;
  delay_costs.reserve(sums.size());
  for (const auto& [key, cost] : sums) {
    const auto [waiting_path, path, location] = key;
    delay_costs.push_back({static_cast<std::uint32_t>(waiting_path), path, location, cost});
  }
  return delay_costs;
}

}  // namespace

Diagnosis diagnose_run(const model::Trace& trace, const analysis::Waits& waits,
                       analysis::PerWaitValues partner_calls, const analysis::Profile& profile,
                       const analysis::Focus& focus, const RuleBase& rules) {
  Diagnosis diagnosis;
  std::optional<RunMetrics> optional_metrics;
  const auto compute_metrics = [&] {
    optional_metrics.emplace(trace, profile, focus);
    diagnosis.predict_gains = make_predictor(*optional_metrics, waits, focus);
  };
  WaitClasses classes = assign_wait_rules(trace, optional_metrics, compute_metrics, waits,
                                          partner_calls, focus, rules);
  const RunMetrics& metrics = *optional_metrics;
  diagnosis.delay_costs = sum_costs_by_waiting_path(classes);
  std::vector<RuleMatch> matches;
  for (Loss& loss : classes.losses) {
    for (const auto& [rank, time] : loss.ranks)
      diagnosis.waits.push_back({get_loss_kind_name(loss.kind), loss.path, rank, time});
    if (Loss part = split_off_measurement(trace, loss); part.lost_time != 0)
      matches.push_back({{rules.find_rule(measurement_rule_id)}, std::move(part)});
    matches.push_back({rules.get_chain(loss.chain_index), std::move(loss)});
  }
  const TinyFunctions tiny_functions = find_tiny_functions(metrics);
  for (Loss& cost : find_costs(metrics)) {
    if (cost.kind == LossKind{CostKind::tiny_call_time} && tiny_functions.calls == 0) continue;
    const auto& chain =
        rules.get_chain(rules.select_chain(cost.kind, describe_loss(metrics, cost).facts));
    if (chain.size() > 1) matches.push_back({chain, std::move(cost)});
  }
  const std::string filter = format_filter(trace, tiny_functions);
  diagnosis.findings = make_findings(metrics, merge_matches(std::move(matches)), filter);

  if (tiny_functions.calls > 0) {
    diagnosis.notes.add_anomaly(
        model::TraceAnomaly::tiny_functions, tiny_functions.calls,
        fmt::format("{} calls of functions that take under a microsecond swamp the trace, and "
                    "tracing them stretches the times of their callers. Record again {}",
                    tiny_functions.calls,
                    metrics.run_facts[Fact::own_recorder] != 0
                        ? "without instrumenting or marking them."
                        : "with SCOREP_FILTERING_FILE naming a file that holds: " + filter));
  }
  for (const analysis::Phase& phase : metrics.phases) {
    diagnosis.structures.push_back({std::string{analysis::get_phase_kind_name(phase.kind)},
                                    analysis::describe_phase(phase), phase.grid, phase.path});
  }
  for (const Rule& rule : rules.get_rules()) {
    if (!rule.is_cost_kind()) diagnosis.rules_checked.push_back(rule.id);
  }
  for (const analysis::CounterSum& sum : metrics.counters) {
    diagnosis.counters[sum.path][trace.counters[sum.counter].name] += sum.value;
  }
  return diagnosis;
}

}  // namespace kappa::pattern_rules
