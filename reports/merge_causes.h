#pragma once

#include <algorithm>
#include <map>

#include "reports/report.h"

namespace kappa::reports {

/// Merges the `causes` for which `get_key` returns the same value, and sorts them by descending
/// cost. A cause adds its ranks only if it has at least 5% of the cost merged so far.
template <class GetKey>
void merge_causes(std::vector<Report::Cause>& causes, GetKey get_key) {
  std::map<std::invoke_result_t<GetKey, Report::Cause>, std::size_t> index_by_key;
  std::vector<Report::Cause> merged;
  for (Report::Cause& cause : causes) {
    const auto [entry, is_new] = index_by_key.try_emplace(get_key(cause), merged.size());
    if (is_new) {
      merged.push_back(std::move(cause));
      continue;
    }
    Report::Cause& first = merged[entry->second];
    first.cost_s += cause.cost_s;
    first.site_count = std::max(first.site_count, cause.site_count);
    if (cause.cost_s < first.cost_s / 20) continue;
    std::vector<std::uint32_t> ranks;
    std::ranges::set_union(first.ranks, cause.ranks, std::back_inserter(ranks));
    first.ranks = std::move(ranks);
  }
  std::ranges::stable_sort(merged, std::greater{}, &Report::Cause::cost_s);
  causes = std::move(merged);
}

}  // namespace kappa::reports
