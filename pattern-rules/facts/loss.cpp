#include "pattern-rules/facts/loss.h"

namespace kappa::pattern_rules {
namespace {

template <class Key>
void add_times(TimeBy<Key>& sum, const TimeBy<Key>& times) {
  for (const auto& [key, time] : times) sum[key] += time;
}

auto get_sort_key(const WaitInstance& wait) {
  return std::tuple{wait.begin - wait.end, wait.begin, wait.location};
}

}  // namespace

WaitSum& WaitSum::operator+=(const WaitSum& other) {
  lost_time += other.lost_time;
  count += other.count;
  if (get_sort_key(other.longest_wait) < get_sort_key(longest_wait)) {
    longest_wait = other.longest_wait;
    longest_wait_facts = other.longest_wait_facts;
  }
  return *this;
}

void Loss::add_loss(const Loss& other) {
  *this += other;
  partner_serving_time += other.partner_serving_time;
  add_times(ranks, other.ranks);
  add_times(partner_ranks, other.partner_ranks);
  add_times(partner_paths, other.partner_paths);
  add_times(start_paths, other.start_paths);
  for (const auto& [cause, by_rank] : other.causes) add_times(causes[cause], by_rank);
}

std::vector<Cause> Loss::get_sorted_causes() const {
  std::vector<Cause> sorted_causes;
  for (const auto& [cause, by_rank] : causes) {
    model::Ticks cost = 0;
    for (const auto& entry : by_rank) cost += entry.second;
    sorted_causes.push_back({cause, cost, get_keys(by_rank)});
  }
  std::ranges::stable_sort(sorted_causes, std::greater{}, &Cause::cost);
  return sorted_causes;
}

}  // namespace kappa::pattern_rules
