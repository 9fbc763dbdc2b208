#include <fmt/format.h>

#include <algorithm>

#include "recommender/legality/blocker_text.h"
#include "recommender/legality/build_check.h"
#include "recommender/legality/implicit_state.h"
#include "recommender/placeholders.h"
#include "recommender/rewrite/patch_set.h"
#include "recommender/rewrite/unified_diff.h"
#include "recommender/statement_lookup.h"
#include "recommender/transformation.h"

namespace kappa::recommender {
namespace {

using HintsByFinding = std::vector<std::vector<Hint>>;

std::string explain_missing_patch(TransformContext& context, const pattern_rules::Finding& finding,
                                  const Transformation& transformation) {
  const model::CallPathId path =
      transformation.edits_partner_call && finding.partner_path != base::none<model::CallPathId>
          ? finding.partner_path
          : finding.path;
  const auto source_location = context.sources.find_source_location(path);
  if (source_location && source_location->certainty == source_mapper::Certainty::candidate) {
    return fmt::format(
        "The trace fits {} places, the first at {}:{}.{}", source_location->candidates.size(),
        source_location->file, source_location->line,
        context.trace.creator == "Kappa" ? "" : " `kappa record` stores each call's line.");
  }
  if (!find_construct(context, path)) {
    return context.sources.get_root()
               ? "The call was not found in a C or C++ source that could be parsed."
               : "There is no source. Name its directory with --source.";
  }
  return fmt::format("The code at {}:{} does not have the form that this patch changes.",
                     source_location->file, source_location->line);
}

std::vector<Hint> examine_advice(TransformContext& context, const pattern_rules::Finding& finding,
                                 const pattern_rules::Advice& advice) {
  Hint fallback{.id = advice.id, .text = advice.text, .scenario = advice.scenario};
  const Transformation* transformation = find_transformation(advice.id);
  context.proof.reset_budget();
  if (transformation == nullptr) return {fallback};
  try {
    if (transformation->generate_hints != nullptr) {
      std::vector<Hint> hints = transformation->generate_hints(context, finding, advice);
      for (Hint& hint : hints) {
        if (hint.replacements.empty()) continue;
        if (const auto blocker = check_source_positions(context, hint.replacements))
          reject_patch(context, hint, *blocker, nullptr);
      }
      if (!hints.empty()) return hints;
    }
    if (transformation->is_contradicted != nullptr &&
        transformation->is_contradicted(context, finding))
      fallback = {.id = advice.id};
    if (transformation->offers_patch)
      fallback.blocker = explain_missing_patch(context, finding, *transformation);
  } catch (const source_mapper::BudgetExceeded&) {
    reject_patch(context, fallback, {Blocker::Kind::budget_exceeded, Blocker::Remedy::edit_by_hand},
                 nullptr);
  }
  return {fallback};
}

std::vector<Hint> generate_finding_hints(TransformContext& context,
                                         const pattern_rules::Finding& finding,
                                         model::CallPathId main_loop) {
  std::vector<Hint> hints;
  for (pattern_rules::Advice advice : finding.advice) {
    advice.text = fill_placeholders(context, advice.text, finding, main_loop);
    const std::vector<Hint> advice_hints = examine_advice(context, finding, advice);
    // A hint with no text stands for advice that the source contradicts.
    std::ranges::copy_if(advice_hints, std::back_inserter(hints),
                         [](const Hint& hint) { return !hint.text.empty(); });
  }
  return hints;
}

// Writes each patch as a diff, and withdraws those that do not compile. Compatible patches are
// checked together, and one by one only if that fails.
void check_patches(HintsByFinding& hints, source_mapper::SourceMap& sources) {
  std::map<std::string, const Hint*> hints_by_patch;
  std::vector<std::vector<const Hint*>> sets;
  for (std::vector<Hint>& finding_hints : hints) {
    for (Hint& hint : finding_hints) {
      if (hint.replacements.empty()) continue;
      hint.patch = make_unified_diff(hint.replacements, sources);
      if (!hints_by_patch.emplace(hint.patch, &hint).second) continue;
      const auto set = std::ranges::find_if(sets, [&](const auto& members) {
        return std::ranges::all_of(
            members, [&](const Hint* member) { return are_compatible(*member, hint); });
      });
      (set != sets.end() ? *set : sets.emplace_back()).push_back(&hint);
    }
  }
  std::vector<std::vector<const Hint*>> single_patch_sets;
  const std::vector<std::string> set_errors = find_compile_errors(sets, sources);
  for (std::size_t i = 0; i < sets.size(); ++i) {
    for (const Hint* hint : set_errors[i].empty() ? std::vector<const Hint*>{} : sets[i])
      single_patch_sets.push_back({hint});
  }
  const std::vector<std::string> errors = find_compile_errors(single_patch_sets, sources);
  std::map<std::string, std::string> errors_by_patch;
  for (std::size_t i = 0; i < single_patch_sets.size(); ++i) {
    if (!errors[i].empty()) errors_by_patch[single_patch_sets[i][0]->patch] = errors[i];
  }
  for (std::vector<Hint>& finding_hints : hints) {
    for (Hint& hint : finding_hints) {
      const auto error = errors_by_patch.find(hint.patch);
      if (error == errors_by_patch.end()) continue;
      withdraw_patch(
          hint, fmt::format("The changed file would not compile ({}). Make the change by hand.",
                            error->second));
    }
  }
}

void predict_gains(HintsByFinding& hints, const Predictor& predict) {
  std::vector<analysis::Scenario> scenarios;
  std::vector<std::pair<Hint*, std::size_t>> scenario_indices;
  for (std::vector<Hint>& finding_hints : hints) {
    for (Hint& hint : finding_hints) {
      if (hint.scenario.empty()) continue;
      // Findings with one cause often have equal scenarios, which are predicted once.
      scenario_indices.emplace_back(
          &hint, std::ranges::find(scenarios, hint.scenario) - scenarios.begin());
      if (scenario_indices.back().second == scenarios.size()) scenarios.push_back(hint.scenario);
    }
  }
  if (scenarios.empty()) return;
  const std::vector<analysis::Prediction> predictions = predict(scenarios);
  for (const auto& [hint, scenario_index] : scenario_indices)
    hint->prediction = predictions.at(scenario_index);
}

void rank_hints(std::vector<Hint>& hints) {
  // A speculative hint follows the proved one with its id. It is kept only if it gains 1.5 times as
  // much, and the proved one is then dropped if it gains at most a tenth of that.
  for (std::size_t i = 1; i < hints.size(); ++i) {
    if (hints[i].id != hints[i - 1].id || find_transformation(hints[i].id) == nullptr) continue;
    const model::Ticks proved_gain = std::max<model::Ticks>(hints[i - 1].prediction.gain, 0);
    const bool keeps_speculative = hints[i].prediction.gain > proved_gain + proved_gain / 2;
    const bool keeps_proved = proved_gain > hints[i].prediction.gain / 10;
    if (!keeps_speculative || !keeps_proved)
      hints.erase(hints.begin() + i - (keeps_speculative ? 1 : 0));
  }
  model::Ticks max_gain = 0;
  for (const Hint& hint : hints) max_gain = std::max(max_gain, hint.prediction.gain);
  std::ranges::stable_sort(hints, std::greater{}, [&](const Hint& hint) {
    const model::Ticks gain = hint.prediction.gain;
    const bool is_significant = hint.prediction.is_known && gain > max_gain / 20;
    return std::tuple{is_significant && !hint.patch.empty(), is_significant && hint.blocker.empty(),
                      is_significant, !hint.prediction.is_known, is_significant ? gain : 0};
  });
}

}  // namespace

HintsByFinding recommend_hints(const model::Trace& trace,
                               std::span<const pattern_rules::Finding> findings,
                               model::CallPathId main_loop, source_mapper::SourceMap& sources,
                               const Predictor& predict) {
  TransformContext context{trace, sources};
  HintsByFinding hints;
  for (const pattern_rules::Finding& finding : findings)
    hints.push_back(generate_finding_hints(context, finding, main_loop));
  check_other_builds(
      hints, sources, [&](source_mapper::SourceMap& build, std::span<const std::size_t> indices) {
        TransformContext build_context{trace, build};
        HintsByFinding build_hints;
        for (const std::size_t index : indices)
          build_hints.push_back(generate_finding_hints(build_context, findings[index], main_loop));
        return build_hints;
      });
  check_patches(hints, sources);
  predict_gains(hints, predict);
  std::ranges::for_each(hints, rank_hints);
  return hints;
}

}  // namespace kappa::recommender
