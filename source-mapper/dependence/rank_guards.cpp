#include "source-mapper/dependence/rank_guards.h"

namespace kappa::source_mapper {
namespace {

class GuardFinder {
 public:
  GuardFinder(EffectAnalysis& effects, InvariantValues& values)
      : effects_{effects}, pointers_{effects.get_points_to()}, values_{values} {}

  // The constant that the world rank equals wherever `statement` runs, or null.
  Term find_only_rank(const Statement& statement) {
    for (const Statement* inner = &statement; inner->parent != nullptr; inner = inner->parent) {
      if (inner->parent->kind != Statement::Kind::branch) continue;
      if (const Term rank = find_implied_rank(effects_.expand_term(inner->parent->condition),
                                              get_child_index(*inner) == 0))
        return rank;
    }
    const Function& function = *statement.function;
    const auto [entry, is_new] = function_ranks_.try_emplace(&function);
    if (!is_new || !pointers_.has_known_callers(function)) return entry->second;
    std::set<Term> ranks;
    for (const Call* call : effects_.get_code_base().get_callers(function))
      ranks.insert(find_only_rank(*call->statement));
    return entry->second = ranks.size() == 1 ? *ranks.begin() : nullptr;
  }

 private:
  Term find_implied_rank(Term condition, bool is_true) {
    if (condition == nullptr) return nullptr;
    if (!is_true && values_.is_world_rank(condition)) return effects_.get_terms().make_constant(0);
    if (condition->op == (is_true ? Op::logical_and : Op::logical_or)) {
      const Term rank = find_implied_rank(condition->left, is_true);
      return rank != nullptr ? rank : find_implied_rank(condition->right, is_true);
    }
    if (condition->op != Op::equal) return nullptr;
    if (get_constant(condition->right) == 0) return find_implied_rank(condition->left, !is_true);
    if (is_true && get_constant(condition->right) && values_.is_world_rank(condition->left))
      return condition->right;
    return is_true && get_constant(condition->left) && values_.is_world_rank(condition->right)
               ? condition->left
               : nullptr;
  }

  EffectAnalysis& effects_;
  PointsTo& pointers_;
  InvariantValues& values_;
  std::map<const Function*, Term> function_ranks_;
};

}  // namespace

bool runs_on_one_rank(EffectAnalysis& effects, InvariantValues& values,
                      const Statement& statement) {
  return GuardFinder{effects, values}.find_only_rank(statement) != nullptr;
}

const Statement* find_multi_rank_output(EffectAnalysis& effects, InvariantValues& values) {
  GuardFinder finder{effects, values};
  Term common_rank = nullptr;
  for (const Statement* output : effects.get_program_summary().output_statements) {
    const Term rank = finder.find_only_rank(*output);
    if (rank == nullptr || (common_rank != nullptr && rank != common_rank)) return output;
    common_rank = rank;
  }
  return nullptr;
}

}  // namespace kappa::source_mapper
