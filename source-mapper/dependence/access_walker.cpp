#include "source-mapper/dependence/access_walker.h"

#include <algorithm>

namespace kappa::source_mapper {
namespace {

// Beyond these limits, a callee's accesses are described only by their points-to sets.
constexpr std::size_t max_inlined_call_depth = 8;
constexpr int max_call_count = 2000;

class AccessWalker {
 public:
  AccessWalker(EffectAnalysis& effects, const Statement& root, Constraints constraints,
               const std::function<bool(const AccessSite&)>& is_relevant,
               const std::function<bool(const ResolvedAccess&)>& visit)
      : effects_{effects},
        terms_{effects.get_terms()},
        root_{root},
        constraints_{std::move(constraints)},
        is_relevant_{is_relevant},
        visit_{visit} {}

  bool walk_statement(const Statement& statement) {
    effects_.get_budget().charge_steps(statement.accesses.size() + 1);
    for (const Access& access : statement.accesses) {
      const AccessSite site{&access, &statement};
      if (!is_relevant_(site)) continue;
      const Access resolved =
          rewrite_access(access, terms_, [&](Term term) { return resolve_term(term); });
      if (!visit_({site, resolved, constraints_, exclusion_})) return false;
    }
    if (!std::ranges::all_of(statement.calls, [&](const Call& call) { return walk_call(call); }))
      return false;
    if (statement.children.empty()) return true;

    const Statement* outer_exclusion = exclusion_;
    if (statement.directive && (statement.side_effects & excludes_threads) != 0)
      exclusion_ = &statement;
    const std::size_t range_count = constraints_.ranges.size();
    const std::size_t constraint_count = constraints_.not_negative.size();
    const bool adds_constraints =
        (statement.counter || statement.kind == Statement::Kind::branch) &&
        !has_entry_label(statement);
    if (adds_constraints && statement.counter) enter_loop(statement);
    for (const Statement& child : statement.children) {
      if (adds_constraints && statement.kind == Statement::Kind::branch)
        assume_condition(statement.condition, get_child_index(child) == 0);
      if (!walk_statement(child)) return false;
      constraints_.not_negative.resize(constraint_count);
    }
    constraints_.ranges.resize(range_count);
    exclusion_ = outer_exclusion;
    return true;
  }

 private:
  bool walk_call(const Call& call) {
    const Function* callee = effects_.get_code_base().get_program().find_callee(call);
    if (callee == nullptr) return true;
    const std::vector<AccessSite>& access_sites = effects_.get_summary(callee->body).access_sites;
    effects_.get_budget().charge_steps(access_sites.size());
    if (std::ranges::none_of(access_sites, is_relevant_)) return true;
    // A closure from another activation of the function has captured other variables.
    const bool has_other_frame =
        callee == root_.function || std::ranges::contains(stack_, callee) ||
        (callee->is_lambda &&
         (effects_.is_recursive(*root_.function) || root_.function->is_lambda));
    if (has_other_frame || stack_.size() >= max_inlined_call_depth ||
        ++call_count_ > max_call_count) {
      return std::ranges::all_of(access_sites, [&](const AccessSite& site) {
        if (!is_relevant_(site)) return true;
        const Access unresolved = make_inexact_access(*site.access, terms_);
        return visit_({site, unresolved, constraints_, exclusion_});
      });
    }
    std::map<const Variable*, Term> arguments;
    for (std::size_t i = 0; i < std::min(call.arguments.size(), callee->parameters.size()); ++i) {
      const Term argument = resolve_term(call.arguments[i].value);
      if (argument != nullptr && argument->node_count <= max_term_nodes / 4 &&
          effects_.is_fixed(callee->parameters[i]))
        arguments[callee->parameters[i]] = argument;
    }
    std::swap(arguments, arguments_);
    stack_.push_back(callee);
    const bool should_continue = walk_statement(callee->body);
    stack_.pop_back();
    std::swap(arguments, arguments_);
    return should_continue;
  }

  void enter_loop(const Statement& loop) {
    const Term symbol = terms_.make_load(terms_.make_address(loop.counter->variable));
    // The header sets the counter once, and steps it once.
    const Cells& counter_cells = effects_.get_points_to().get_targets(symbol->left);
    const auto write_count = std::ranges::count_if(loop.accesses, [&](const Access& access) {
      return access.is_write &&
             effects_.get_points_to().may_overlap(
                 effects_.get_points_to().get_accessed_cells(access), counter_cells);
    });
    const bool calls_write = std::ranges::any_of(loop.calls, [&](const Call& call) {
      const Function* callee = effects_.get_code_base().get_program().find_callee(call);
      return callee != nullptr && effects_.may_change(callee->body, symbol);
    });
    if (write_count > 2 || calls_write || effects_.may_change(loop.children.back(), symbol)) return;
    constraints_.ranges.push_back(
        {symbol, resolve_term(loop.counter->low), resolve_term(loop.counter->high)});
  }

  void assume_condition(Term condition, bool is_true) {
    if (condition == nullptr) return;
    if (condition->op == Op::equal && get_constant(condition->right) == 0 &&
        condition->left->op >= Op::less) {
      assume_condition(condition->left, !is_true);
    } else if (condition->op == (is_true ? Op::logical_and : Op::logical_or)) {
      assume_condition(condition->left, is_true);
      assume_condition(condition->right, is_true);
    } else if (condition->op == Op::less) {
      const Term difference = terms_.make_binary(Op::subtract, resolve_term(condition->left),
                                                 resolve_term(condition->right));
      constraints_.not_negative.push_back(
          is_true ? terms_.make_binary(Op::subtract, terms_.make_constant(-1), difference)
                  : difference);
    }
  }

  Term resolve_term(Term term) {
    return terms_.rewrite_loads(effects_.expand_term(term), [&](Term load) {
      if (const auto argument = arguments_.find(get_addressed_variable(load->left));
          argument != arguments_.end())
        return argument->second;
      if (std::ranges::contains(constraints_.ranges, load, &Constraints::Range::symbol))
        return load;
      const Variable* variable = get_base_variable(load->left);
      const bool is_in_callee =
          variable != nullptr && variable->is_automatic() &&
          std::ranges::contains(stack_, variable->function_key, &Function::key);
      PointsTo& pointers = effects_.get_points_to();
      const ModRefSummary& summary = effects_.get_summary(root_);
      const bool may_change =
          is_in_callee || summary.has_side_effect(unknown_code) ||
          pointers.may_overlap(pointers.get_accessed_cells({load->left, terms_.make_constant(1)}),
                               summary.written_cells);
      return may_change ? terms_.make_inexact(load) : load;
    });
  }

  EffectAnalysis& effects_;
  Terms& terms_;
  const Statement& root_;
  Constraints constraints_;
  const std::function<bool(const AccessSite&)>& is_relevant_;
  const std::function<bool(const ResolvedAccess&)>& visit_;
  std::map<const Variable*, Term> arguments_;
  std::vector<const Function*> stack_;
  const Statement* exclusion_ = nullptr;
  int call_count_ = 0;
};

}  // namespace

void walk_accesses(EffectAnalysis& effects, const Statement& root, const Constraints& constraints,
                   const std::function<bool(const AccessSite&)>& is_relevant,
                   const std::function<bool(const ResolvedAccess&)>& visit) {
  AccessWalker{effects, root, constraints, is_relevant, visit}.walk_statement(root);
}

}  // namespace kappa::source_mapper
