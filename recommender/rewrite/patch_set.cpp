#include "recommender/rewrite/patch_set.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "recommender/rewrite/unified_diff.h"
#include "source-mapper/frontend/code_base.h"

namespace kappa::recommender {
namespace {

// The offset at which the claim of `hint` that is nearest to `edit` begins.
std::size_t find_claim_begin(const Hint& hint, const Replacement& edit) {
  const auto get_distance = [&](const SourceRange& range) {
    return std::pair{range.file != edit.file,
                     std::max(range.begin, edit.offset) - std::min(range.end, edit.offset)};
  };
  return std::ranges::min_element(hint.proof_ranges, {}, get_distance)->begin;
}

std::vector<Replacement> merge_replacements(const std::vector<const Hint*>& hints) {
  // Of two insertions at one offset, that of the range which ends there comes first.
  std::multimap<std::size_t, Replacement> by_claim;
  for (const Hint* hint : hints) {
    for (const Replacement& edit : hint->replacements)
      by_claim.emplace(find_claim_begin(*hint, edit), edit);
  }
  return std::ranges::to<std::vector>(std::views::values(by_claim));
}

}  // namespace

bool are_compatible(const Hint& first, const Hint& second) {
  const auto has_overlap = [](const Replacement& left, const Replacement& right) {
    return left.file == right.file && left.offset < right.offset + right.length &&
           right.offset < left.offset + left.length;
  };
  return std::ranges::find_first_of(first.proof_ranges, second.proof_ranges,
                                    &SourceRange::overlaps_range) == first.proof_ranges.end() &&
         std::ranges::find_first_of(first.replacements, second.replacements, has_overlap) ==
             first.replacements.end();
}

void withdraw_patch(Hint& hint, std::string blocker) {
  hint.blocker = std::move(blocker);
  hint.patch.clear();
  hint.replacements.clear();
  hint.proof_ranges.clear();
}

std::vector<std::string> find_compile_errors(std::span<const std::vector<const Hint*>> sets,
                                             source_mapper::SourceMap& sources) {
  std::vector<source_mapper::CodeBase::SyntaxCheck> syntax_checks;
  std::vector<std::size_t> set_indices;
  for (std::size_t set = 0; set < sets.size(); ++set) {
    std::map<std::string, std::string> texts;
    for (auto& [file, text] : compute_patched_texts(merge_replacements(sets[set]), sources))
      texts[*sources.get_root() / file] = std::move(text);
    std::set<std::string> units;
    for (const Hint* hint : sets[set]) {
      for (const SourceRange& range : hint->proof_ranges) units.insert(range.unit);
    }
    for (const std::string& unit : units) syntax_checks.push_back({unit, texts, ""});
    set_indices.resize(syntax_checks.size(), set);
  }
  sources.get_code_base().check_syntax(syntax_checks);
  std::vector<std::string> errors(sets.size());
  for (std::size_t i = 0; i < syntax_checks.size(); ++i) {
    if (errors[set_indices[i]].empty()) errors[set_indices[i]] = syntax_checks[i].error;
  }
  return errors;
}

PatchSet select_patches(std::span<const std::vector<Hint>> hints, source_mapper::SourceMap& sources,
                        const Predictor& predict, model::Ticks min_gain) {
  std::vector<const Hint*> candidates;
  for (const std::vector<Hint>& finding_hints : hints) {
    for (const Hint& hint : finding_hints) {
      if (!hint.replacements.empty() && hint.prediction.is_known && hint.prediction.gain > min_gain)
        candidates.push_back(&hint);
    }
  }
  std::ranges::stable_sort(candidates, std::greater{},
                           [](const Hint* hint) { return hint->prediction.gain; });
  PatchSet selection;
  analysis::Scenario scenario;
  for (const Hint* hint : candidates) {
    if (!std::ranges::all_of(selection.hints, [&](const Hint* selected_hint) {
          return are_compatible(*selected_hint, *hint);
        }))
      continue;
    analysis::Scenario combined_scenario = scenario;
    combined_scenario.insert(combined_scenario.end(), hint->scenario.begin(), hint->scenario.end());
    const analysis::Prediction prediction =
        selection.hints.empty() ? hint->prediction : predict({&combined_scenario, 1})[0];
    // The second of two patches for one wait would only add to the diff.
    if (!prediction.is_known || prediction.gain - selection.prediction.gain <= min_gain) continue;
    selection.hints.push_back(hint);
    if (selection.hints.size() > 1 &&
        !find_compile_errors({&selection.hints, 1}, sources)[0].empty()) {
      selection.hints.pop_back();
      continue;
    }
    selection.prediction = prediction;
    scenario = std::move(combined_scenario);
  }
  selection.replacements = merge_replacements(selection.hints);
  return selection;
}

}  // namespace kappa::recommender
