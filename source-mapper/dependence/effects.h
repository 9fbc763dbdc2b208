// Interprocedural mod/ref analysis: the reads, writes and side effects of a statement and its
// callees.
#pragma once

#include "source-mapper/dependence/mpi_routines.h"
#include "source-mapper/dependence/points_to.h"
#include "source-mapper/frontend/code_base.h"

namespace kappa::source_mapper {

/// An access and the statement that makes it.
struct AccessSite {
  const Access* access;
  const Statement* statement;
};

/// The first statement that has a given side effect.
struct SideEffectSite {
  const Statement* statement = nullptr;
  const Call* call = nullptr;  // null unless a call causes the effect
};

/// Whether `site` directly accesses a local, a parameter or a temporary of its own function.
bool is_frame_local(const AccessSite& site);

/// The effects of a statement, including its descendants and all their callees.
struct ModRefSummary {
  std::vector<AccessSite> access_sites;
  std::vector<const Statement*> directives;
  std::vector<const Statement*> output_statements;  // except those that precede an abort
  std::map<SideEffect, SideEffectSite> side_effects;
  std::vector<MpiCall> mpi_calls;  // except those of MpiCall::Kind::local
  std::set<const Function*> functions;
  Cells written_cells;

  bool has_side_effect(SideEffect trait) const { return side_effects.contains(trait); }
};

/// Results are cached, so no method is thread-safe.
class EffectAnalysis {
 public:
  /// Analyses the files that `code` has parsed so far. The constructor and every query charge
  /// `budget`, and throw BudgetExceeded when it is exhausted.
  EffectAnalysis(CodeBase& code, WorkBudget& budget);

  CodeBase& get_code_base() { return code_; }
  Terms& get_terms() { return code_.get_program().terms; }
  PointsTo& get_points_to() { return pointers_; }
  WorkBudget& get_budget() { return budget_; }

  const ModRefSummary& get_summary(const Statement& statement);
  /// Returns the summary of all parsed functions that may run.
  const ModRefSummary& get_program_summary();

  /// Whether `function` may call itself, directly or indirectly.
  bool is_recursive(const Function& function);
  /// Whether `statement` may run inside an OpenMP parallel region, through any caller.
  bool may_run_in_parallel(const Statement& statement);
  /// The statement that declares the local `variable`, or null.
  const Statement* find_declaration(const Variable* variable) const;

  /// Whether `statement` may change the value of `term`.
  bool may_change(const Statement& statement, Term term);
  /// Whether `variable` is a local or a parameter that is never written after its initialisation.
  /// `variable` may be null.
  bool is_fixed(const Variable* variable) const;
  /// Returns `term` with each local replaced by its initialiser, if the two are equal throughout
  /// the local's scope.
  Term expand_term(Term term);
  /// Returns an access that covers `access` at any time during `statement`: each operand that
  /// `statement` may change becomes inexact.
  Access widen_access(const Access& access, const Statement& statement);
  /// Whether `statement` may reallocate or swap a container that `address` points into.
  bool may_move_storage(const Statement& statement, Term address);
  /// Returns the buffer accesses of `message`, which is `call.send` or `call.receive`. The datatype
  /// is resolved through locals and parameters.
  std::vector<Access> get_buffer_accesses(const MpiCall& call, const Message& message);
  /// Returns the integers and named MPI constants that `term` can equal, following the arguments of
  /// all callers. Returns nullopt if any value is unknown.
  std::optional<std::set<Term>> find_possible_values(Term term);
  /// Returns the argument that each call passes for `parameter`, as a term of the caller's frame,
  /// or nullopt if some callers are unknown.
  std::optional<std::vector<Term>> find_passed_values(const Variable* parameter);

 private:
  using Visited = std::set<std::pair<const Function*, std::uint32_t>>;

  void collect_effects(const Statement& statement, ModRefSummary& summary,
                       std::uint32_t ignored_effects, Visited& visited);
  ModRefSummary collect_effects(const std::vector<const Statement*>& statements);
  std::optional<Term> get_definition(const Variable* variable);
  std::optional<Term> find_definition(const Variable* variable);
  std::optional<std::set<Term>> find_parameter_values(const Variable* parameter);

  CodeBase& code_;
  WorkBudget& budget_;
  PointsTo pointers_;
  std::map<const Statement*, ModRefSummary> summaries_;
  std::map<const Variable*, const Statement*> declarations_;
  std::set<const Variable*> reassigned_variables_;
  std::map<const Variable*, std::optional<Term>> definitions_;
  std::map<const Variable*, std::optional<std::set<Term>>> parameter_values_;
  std::optional<std::set<const Function*>> parallel_functions_;
  int definition_depth_ = 0;
  int parameter_depth_ = 0;
  int call_depth_ = 0;
};

}  // namespace kappa::source_mapper
