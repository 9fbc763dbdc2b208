#include "pattern-rules/language/rule_base.h"

#include <fmt/format.h>

#include <algorithm>
#include <cassert>

#include "base/input_error.h"

namespace kappa::pattern_rules {

RuleBase::RuleBase(std::vector<Rule> rules) : rules_{std::move(rules)} {
  constexpr std::size_t max_chains = 100'000;
  constexpr std::size_t max_depth = 64;
  for (const Rule& rule : rules_) {
    if (rule.refines.empty()) chains_.push_back({&rule});
  }
  for (std::size_t next = 0; next < chains_.size(); ++next) {
    for (const Rule& rule : rules_) {
      if (!std::ranges::contains(rule.refines, chains_[next].back()->id)) continue;
      RuleChain extended_chain = chains_[next];
      extended_chain.push_back(&rule);
      if (extended_chain.size() > max_depth || chains_.size() == max_chains) {
        throw base::InputError{
            fmt::format("{0}: 'refines' may form at most {2} chains of at most {1} rules each.",
                        rule.location, max_depth, max_chains)};
      }
      chains_.push_back(std::move(extended_chain));
    }
  }
  std::ranges::stable_sort(chains_, {}, [](const RuleChain& chain) {
    return std::tuple{std::ranges::none_of(chain, &Rule::is_user_defined), max_depth - chain.size(),
                      chain.back()};
  });
}

const Rule* RuleBase::find_rule(std::string_view id) const {
  const auto entry = std::ranges::find(rules_, id, &Rule::id);
  return entry == rules_.end() ? nullptr : &*entry;
}

std::uint32_t RuleBase::select_chain(LossKind kind, const Facts& facts) const {
  const auto entry = std::ranges::find_if(chains_, [&](const RuleChain& chain) {
    return chain[0]->kind == kind && std::ranges::all_of(chain, [&](const Rule* rule) {
             return rule->when.is_satisfied(facts);
           });
  });
  assert(entry != chains_.end() && "a kind has no condition");
  return static_cast<std::uint32_t>(entry - chains_.begin());
}

std::bitset<fact_table.size()> RuleBase::get_used_facts(LossKind kind) const {
  std::bitset<fact_table.size()> used_facts;
  for (const RuleChain& chain : chains_) {
    if (chain[0]->kind == kind) used_facts |= chain.back()->when.used_facts;
  }
  return used_facts;
}

analysis::WaitKinds RuleBase::find_wait_kinds_using(Fact fact) const {
  const auto is_used_by_hint = [fact_index = base::to_index(fact)](const HintRule& hint) {
    return hint.when.used_facts[fact_index] || hint.amount.used_facts[fact_index] ||
           hint.text.contains(fact_table[fact_index].name);
  };
  analysis::WaitKinds kinds;
  for (const RuleChain& chain : chains_) {
    const std::optional<LossKind> kind = chain[0]->kind;
    const Rule& rule = *chain.back();
    if (kind && is_wait_kind(*kind) &&
        (rule.when.used_facts[base::to_index(fact)] ||
         std::ranges::any_of(rule.hints, is_used_by_hint)))
      kinds.set(base::to_index(std::get<analysis::WaitKind>(*kind)));
  }
  return kinds;
}

}  // namespace kappa::pattern_rules
