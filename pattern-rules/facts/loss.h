// Sums of lost time, to which the rules are applied.
#pragma once

#include <algorithm>
#include <map>
#include <vector>

#include "analysis/root-causes/root_causes.h"
#include "pattern-rules/facts/facts.h"
#include "pattern-rules/finding.h"

namespace kappa::pattern_rules {

template <class Key>
using TimeBy = std::map<Key, model::Ticks>;

/// Returns the first key with the largest time, or `none` if `times` is empty.
template <class Key>
Key find_max_key(const TimeBy<Key>& times) {
  const auto entry = std::ranges::max_element(times, {}, &TimeBy<Key>::value_type::second);
  return entry == times.end() ? base::none<Key> : entry->first;
}

template <class Key>
std::vector<Key> get_keys(const TimeBy<Key>& times) {
  std::vector<Key> keys;
  keys.reserve(times.size());
  for (const auto& entry : times) keys.push_back(entry.first);
  return keys;
}

struct WaitSum {
  model::Ticks lost_time = 0;
  std::uint64_t count = 0;
  WaitInstance longest_wait;
  WaitFacts longest_wait_facts{};

  WaitSum& operator+=(const WaitSum& other);
};

/// The waits of one call path that every rule treats alike, or one cost, or a sum of such losses.
struct Loss : WaitSum {
  model::CallPathId path{};
  LossKind kind;
  std::uint8_t marks = 0;
  std::uint32_t chain_index = base::none<std::uint32_t>;  // see RuleBase::select_chain
  model::Ticks partner_serving_time = 0;                  // of waits marked `partner_serving`

  TimeBy<std::uint32_t> ranks;
  TimeBy<std::uint32_t> partner_ranks;
  TimeBy<model::CallPathId> partner_paths;
  TimeBy<model::CallPathId> start_paths;
  /// The delay costs by call path and rank. They add up to `lost_time`.
  std::map<model::CallPathId, TimeBy<std::uint32_t>> causes;

  /// Adds the times and counts of `other`. `path`, `kind`, `marks` and `chain_index` stay
  /// unchanged.
  void add_loss(const Loss& other);
  /// Returns `causes` summed over ranks, by descending cost.
  std::vector<Cause> get_sorted_causes() const;
};

}  // namespace kappa::pattern_rules
