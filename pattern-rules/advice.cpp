#include "pattern-rules/advice.h"

#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include <cmath>

#include "base/text/rank_list.h"

namespace kappa::pattern_rules {
namespace {

/// Returns all call paths that end in the same call site as `call`, whatever their callers.
std::vector<model::CallPathId> find_paths_of_call_site(const model::CallTree& tree,
                                                       model::CallPathId call) {
  const auto get_call_site = [&](model::CallPathId path) {
    return std::tuple{tree[path].region, tree[path].site, tree[path].variant,
                      tree[tree[path].parent].region};
  };
  std::vector<model::CallPathId> paths;
  for (std::size_t path_index = 1; path_index < tree.size() && call != model::root_call_path;
       ++path_index) {
    if (get_call_site(base::to_id<model::CallPathId>(path_index)) == get_call_site(call))
      paths.push_back(base::to_id<model::CallPathId>(path_index));
  }
  return paths;
}

std::vector<model::CallPathId> find_target_paths(const model::CallTree& tree, Target target,
                                                 const Finding& finding,
                                                 const LossDescription& description) {
  switch (target) {
    case Target::call:
      break;
    case Target::start:
      if (finding.start_path != base::none<model::CallPathId>) return {finding.start_path};
      break;
    case Target::partner:
      if (finding.partner_path == base::none<model::CallPathId>) return {};
      return {finding.partner_path};
    case Target::members:
      if (!finding.member_paths.empty()) return finding.member_paths;
      break;
    case Target::task_calls:
      return {description.task_calls.begin(), description.task_calls.end()};
    case Target::line:
      return find_paths_of_call_site(tree, finding.path);
    case Target::causes:
      return description.causes;
    case Target::shared_causes:
      return description.shared_causes;
    case Target::serial_causes:
      return description.serial_causes;
  }
  return {finding.path};
}

analysis::Scenario make_scenario(const model::CallTree& tree, const HintRule& hint,
                                 const Finding& finding, const LossDescription& description) {
  if (!hint.edit) return {};
  analysis::Edit edit{*hint.edit, find_target_paths(tree, hint.target, finding, description),
                      hint.amount.compute_value(description.facts)};
  if (edit.paths.empty() || !std::isfinite(edit.amount) || edit.amount < 0) return {};
  edit.crossing.is_unbounded = edit.kind == analysis::Edit::Kind::start_earlier ||
                               edit.kind == analysis::Edit::Kind::finish_later;
  // Delay costs are attributed to a call path's exclusive time.
  edit.is_exclusive = hint.target == Target::causes || hint.target == Target::shared_causes ||
                      hint.target == Target::serial_causes;
  return {edit};
}

}  // namespace

std::vector<Advice> make_advice(const model::CallTree& tree, const RuleBase::RuleChain& chain,
                                const Finding& finding, const LossDescription& description,
                                const std::string& filter) {
  const std::array<std::string, trace_placeholders.size()> trace_values{
      base::format_ranks(finding.ranks),
      base::format_ranks(finding.partner_ranks),
      finding.causes.empty() ? "no rank" : base::format_ranks(finding.causes[0].ranks),
      base::format_ranks(description.overloaded_ranks),
      base::format_ranks(description.underloaded_ranks),
      description.slow_node,
      filter};
  std::map<std::string, std::string> values;
  for (std::size_t position = 0; position < trace_values.size(); ++position)
    values[fmt::format("{{{}}}", trace_placeholders[position])] = trace_values[position];
  for (std::size_t position = 0; position < fact_table.size(); ++position) {
    values[fmt::format("{{{}}}", fact_table[position].name)] =
        format_fact(fact_table[position].unit, description.facts.values[position]);
  }

  std::vector<Advice> advice;
  for (auto rule = chain.rbegin(); rule != chain.rend(); ++rule) {
    for (const HintRule& hint : (*rule)->hints) {
      const bool is_offered = (rule == chain.rbegin() || hint.is_inherited) &&
                              !std::ranges::contains(advice, hint.id, &Advice::id);
      if (!is_offered || !hint.when.is_satisfied(description.facts)) continue;
      advice.push_back({hint.id, absl::StrReplaceAll(hint.text, values),
                        make_scenario(tree, hint, finding, description)});
    }
    if (!(*rule)->inherits_hints) break;
  }
  return advice;
}

}  // namespace kappa::pattern_rules
