#include "source-mapper/dependence/effects.h"

#include <algorithm>

namespace kappa::source_mapper {

namespace {

// Beyond these depths, a variable is not expanded, and a parameter's values are unknown.
constexpr int max_definition_depth = 64;
constexpr int max_parameter_depth = 8;
// Deeper call chains throw BudgetExceeded, which prevents a stack overflow.
constexpr int max_call_depth = 1000;

// Increments `depth` for the lifetime of the guard.
class DepthGuard {
 public:
  explicit DepthGuard(int& depth) : depth_{depth} { ++depth_; }
  DepthGuard(const DepthGuard&) = delete;
  ~DepthGuard() { --depth_; }

 private:
  int& depth_;
};

// Returns the library call that ends `block`, if `block` is an arm of a branch and contains no
// control transfer.
const Call* find_final_call(const Statement& block) {
  if (block.kind != Statement::Kind::block || block.parent == nullptr ||
      block.parent->kind != Statement::Kind::branch || block.children.empty() ||
      !block.children.back().is_call)
    return nullptr;
  const Call& last = block.children.back().calls.back();
  return last.target == Call::Target::library && find_control_transfer(block) == nullptr ? &last
                                                                                         : nullptr;
}

}  // namespace

bool is_frame_local(const AccessSite& site) {
  const Variable* variable = get_base_variable(site.access->address);
  return variable != nullptr && variable->is_automatic() &&
         variable->function_key == site.statement->function->key;
}

EffectAnalysis::EffectAnalysis(CodeBase& code, WorkBudget& budget)
    : code_{code}, budget_{budget}, pointers_{code.get_program(), code.is_closed(), budget} {
  for (const auto& [key, function] : code.get_program().functions) {
    walk_statements(function->body, [&](const Statement& statement) {
      std::set<const Variable*> uninitialised;
      for (const Variable* variable : statement.declared_variables) {
        declarations_[variable] = &statement;
        if (statement.kind == Statement::Kind::simple) uninitialised.insert(variable);
      }
      for (const Access& access : statement.accesses) {
        if (!access.is_write) continue;
        if (const Variable* variable = get_base_variable(access.address)) {
          if (uninitialised.erase(variable) == 0) reassigned_variables_.insert(variable);
        } else {
          for (const Cell cell : pointers_.get_targets(access.address))
            reassigned_variables_.insert(&pointers_.get_object(cell));
        }
      }
      if (!statement.directive) return;
      for (const Clause& clause : statement.directive->clauses) {
        if (clause.kind == Clause::Kind::private_copy)
          reassigned_variables_.insert(clause.variables.begin(), clause.variables.end());
      }
    });
  }
}

void EffectAnalysis::collect_effects(const Statement& statement, ModRefSummary& summary,
                                     std::uint32_t ignored_effects, Visited& visited) {
  budget_.charge_steps(statement.accesses.size() + statement.calls.size() + 1);
  if (statement.directive) {
    summary.directives.push_back(&statement);
    // A parallel region's threads and tasks synchronise with each other, and are gone when it ends.
    if (statement.directive->has_leaf(Directive::Kind::parallel))
      ignored_effects |= synchronises_team | creates_tasks | cancels;
  }
  // Output that reports a fatal error does not order the ranks, so it is ignored.
  if (const Call* last = find_final_call(statement)) {
    if (last->name == "abort" || last->name == "MPI_Abort")
      ignored_effects |= input_output | prints;
    if (last->name == "exit" && last->arguments.size() == 1 &&
        get_constant(last->arguments[0].value).value_or(0) != 0)
      ignored_effects |= prints;
  }
  const auto add_side_effects = [&](std::uint32_t side_effects, const Call* call) {
    side_effects &= ~ignored_effects;
    for (; side_effects != 0; side_effects &= side_effects - 1) {
      summary.side_effects.try_emplace(static_cast<SideEffect>(side_effects & -side_effects),
                                       SideEffectSite{&statement, call});
    }
  };
  if ((statement.side_effects & prints & ~ignored_effects) != 0)
    summary.output_statements.push_back(&statement);
  for (const Access& access : statement.accesses)
    summary.access_sites.push_back({&access, &statement});
  for (const Call& call : statement.calls) {
    add_side_effects(call.side_effects, &call);
    if (auto mpi = parse_mpi_call(call); mpi && mpi->kind != MpiCall::Kind::local)
      summary.mpi_calls.push_back(std::move(*mpi));
    if (call.target == Call::Target::library) {
      // The linker prefers the program's own function of that name.
      if (call.scope.empty() && code_.get_program().find_function(call.name) != nullptr)
        add_side_effects(unknown_code, &call);
      continue;
    }
    if (call.is_inlined) continue;
    const Function* callee = code_.get_program().find_callee(call);
    if (callee == nullptr || callee->has_unknown_effects) add_side_effects(unknown_code, &call);
    if (callee != nullptr && visited.emplace(callee, ignored_effects).second) {
      const DepthGuard depth{call_depth_};
      if (call_depth_ > max_call_depth) throw BudgetExceeded{};
      summary.functions.insert(callee);
      collect_effects(callee->body, summary, ignored_effects, visited);
    }
  }
  add_side_effects(statement.side_effects, nullptr);
  for (const Statement& child : statement.children)
    collect_effects(child, summary, ignored_effects, visited);
}

ModRefSummary EffectAnalysis::collect_effects(const std::vector<const Statement*>& statements) {
  ModRefSummary summary;
  Visited visited;
  for (const Statement* statement : statements) {
    if (statement->function->has_unknown_effects)
      summary.side_effects.try_emplace(unknown_code, SideEffectSite{statement});
    collect_effects(*statement, summary, 0, visited);
  }
  std::set<Cell> written_cells;
  for (const AccessSite& site : summary.access_sites) {
    if (!site.access->is_write) continue;
    const Cells& cells = pointers_.get_accessed_cells(*site.access);
    budget_.charge_steps(cells.size());
    written_cells.insert(cells.begin(), cells.end());
  }
  summary.written_cells.assign(written_cells.begin(), written_cells.end());
  return summary;
}

const ModRefSummary& EffectAnalysis::get_summary(const Statement& statement) {
  const auto entry = summaries_.find(&statement);
  return entry != summaries_.end() ? entry->second
                                   : summaries_[&statement] = collect_effects({&statement});
}

const ModRefSummary& EffectAnalysis::get_program_summary() {
  if (const auto entry = summaries_.find(nullptr); entry != summaries_.end()) return entry->second;
  std::vector<const Statement*> entry_points;
  for (const auto& [key, function] : code_.get_program().functions) {
    if (!pointers_.has_known_callers(*function) || function->name.empty())
      entry_points.push_back(&function->body);
  }
  return summaries_[nullptr] = collect_effects(entry_points);
}

bool EffectAnalysis::is_recursive(const Function& function) {
  return get_summary(function.body).functions.contains(&function);
}

bool EffectAnalysis::may_run_in_parallel(const Statement& statement) {
  if (statement.parent != nullptr &&
      find_enclosing_directive(*statement.parent, Directive::Kind::parallel) != nullptr)
    return true;
  if (!parallel_functions_) {
    std::vector<const Statement*> entry_points;
    for (const Statement* directive : get_program_summary().directives) {
      if (directive->directive->has_leaf(Directive::Kind::parallel))
        entry_points.push_back(directive);
    }
    std::set<const Function*> functions;
    for (const auto& [key, function] : code_.get_program().functions) {
      if (pointers_.has_known_callers(*function) || function->name == "main") continue;
      entry_points.push_back(&function->body);
      functions.insert(function.get());
    }
    functions.merge(collect_effects(entry_points).functions);
    parallel_functions_ = std::move(functions);
  }
  return parallel_functions_->contains(statement.function);
}

const Statement* EffectAnalysis::find_declaration(const Variable* variable) const {
  const auto entry = declarations_.find(variable);
  return entry != declarations_.end() ? entry->second : nullptr;
}

bool EffectAnalysis::may_change(const Statement& statement, Term term) {
  const ModRefSummary& summary = get_summary(statement);
  return std::ranges::any_of(get_terms().collect_operands(term), [&](Term address) {
    const Variable* variable = get_base_variable(address);
    if (variable != nullptr && variable->is_internal && !variable->is_thread_local &&
        !reassigned_variables_.contains(variable))
      return false;
    return (summary.has_side_effect(unknown_code) && !is_fixed(variable)) ||
           pointers_.may_overlap(
               pointers_.get_accessed_cells({address, get_terms().make_constant(1)}),
               summary.written_cells);
  });
}

bool EffectAnalysis::is_fixed(const Variable* variable) const {
  return variable != nullptr && variable->kind <= Variable::Kind::parameter &&
         !reassigned_variables_.contains(variable) && !pointers_.is_escaped(variable);
}

// Returns the expression that `variable` equals throughout its scope.
std::optional<Term> EffectAnalysis::get_definition(const Variable* variable) {
  if (const auto entry = definitions_.find(variable); entry != definitions_.end())
    return entry->second;
  const DepthGuard depth{definition_depth_};
  definitions_[variable] = std::nullopt;
  if (definition_depth_ > max_definition_depth) return std::nullopt;
  return definitions_[variable] = find_definition(variable);
}

std::optional<Term> EffectAnalysis::find_definition(const Variable* variable) {
  const Statement* declaration = find_declaration(variable);
  if (!is_fixed(variable) || declaration == nullptr || declaration->function->has_unknown_effects)
    return std::nullopt;
  const auto flow = std::ranges::find(declaration->flows, get_terms().make_address(variable),
                                      &ValueFlow::destination);
  if (flow == declaration->flows.end() || flow->value == nullptr || !flow->value->is_exact ||
      flow->kind != ValueFlow::Kind::copy || declaration->parent == nullptr ||
      declaration->parent->kind != Statement::Kind::block) {
    return std::nullopt;
  }
  // The declaration may itself change an operand, as in `int a = n, b = n++;`.
  const auto writes_own_variable = [&](const Access& access) {
    return !access.is_write || std::ranges::contains(declaration->declared_variables,
                                                     get_base_variable(access.address));
  };
  if (!std::ranges::all_of(declaration->accesses, writes_own_variable) ||
      !std::ranges::all_of(declaration->calls, &Call::is_inlined) || !declaration->children.empty())
    return std::nullopt;
  const bool has_fixed_operands =
      std::ranges::all_of(get_terms().collect_operands(flow->value),
                          [&](Term address) { return is_fixed(get_addressed_variable(address)); });
  if (!has_fixed_operands) {
    const std::vector<Statement>& siblings = declaration->parent->children;
    for (std::size_t index = get_child_index(*declaration) + 1; index < siblings.size(); ++index) {
      // Another thread may change an operand between two synchronisations.
      const ModRefSummary& summary = get_summary(siblings[index]);
      if (summary.has_side_effect(synchronises) || summary.has_side_effect(synchronises_team) ||
          summary.has_side_effect(shares_memory) || may_change(siblings[index], flow->value))
        return std::nullopt;
    }
  }
  const Term value = expand_term(flow->value);
  if (value == nullptr || value->node_count > max_term_nodes / 4) return std::nullopt;
  return value;
}

Term EffectAnalysis::expand_term(Term term) {
  return get_terms().rewrite_loads(term, [&](Term load) {
    return get_definition(get_addressed_variable(load->left)).value_or(load);
  });
}

Access EffectAnalysis::widen_access(const Access& access, const Statement& statement) {
  return rewrite_access(access, get_terms(), [&](Term term) {
    return get_terms().rewrite_loads(expand_term(term), [&](Term load) {
      return may_change(statement, load) ? get_terms().make_inexact(load) : load;
    });
  });
}

bool EffectAnalysis::may_move_storage(const Statement& statement, Term address) {
  return std::ranges::any_of(get_terms().collect_operands(address), [&](Term operand) {
    return operand->op == Op::field && operand->field->owner == container_owner &&
           !is_elements_field(operand->field) &&
           pointers_.may_overlap(pointers_.get_targets(operand),
                                 get_summary(statement).written_cells);
  });
}

std::vector<Access> EffectAnalysis::get_buffer_accesses(const MpiCall& call,
                                                        const Message& message) {
  if (message.buffer == nullptr) return {};
  const auto types = find_possible_values(message.datatype->value);
  return make_buffer_accesses(call, message,
                              types && types->size() == 1 ? *types->begin() : nullptr, get_terms());
}

std::optional<std::set<Term>> EffectAnalysis::find_possible_values(Term term) {
  term = expand_term(term);
  if (term == nullptr) return std::nullopt;
  if (term->op == Op::constant || term->op == Op::named) return std::set<Term>{term};
  if (term->op == Op::select) {
    auto values = find_possible_values(term->right->left);
    auto else_values = find_possible_values(term->right->right);
    if (!values || !else_values) return std::nullopt;
    values->merge(*else_values);
    return values;
  }
  const Variable* variable = term->op == Op::load ? get_addressed_variable(term->left) : nullptr;
  if (!is_fixed(variable) || variable->kind != Variable::Kind::parameter) return std::nullopt;
  if (const auto entry = parameter_values_.find(variable); entry != parameter_values_.end())
    return entry->second;
  const DepthGuard depth{parameter_depth_};
  parameter_values_[variable] = std::nullopt;
  if (parameter_depth_ > max_parameter_depth) return std::nullopt;
  return parameter_values_[variable] = find_parameter_values(variable);
}

std::optional<std::vector<Term>> EffectAnalysis::find_passed_values(const Variable* parameter) {
  const Function* function = code_.get_program().find_function(parameter->function_key);
  if (function == nullptr || !pointers_.has_known_callers(*function)) return std::nullopt;
  std::vector<Term> arguments;
  for (const Call* call : code_.get_callers(*function))
    arguments.push_back(find_argument_value(*call, *function, parameter));
  return arguments;
}

std::optional<std::set<Term>> EffectAnalysis::find_parameter_values(const Variable* parameter) {
  const std::optional<std::vector<Term>> arguments = find_passed_values(parameter);
  if (!arguments) return std::nullopt;
  std::set<Term> values;
  for (const Term argument : *arguments) {
    auto argument_values = find_possible_values(argument);
    if (!argument_values) return std::nullopt;
    budget_.charge_steps(argument_values->size());
    values.merge(*argument_values);
  }
  return values;
}

}  // namespace kappa::source_mapper
