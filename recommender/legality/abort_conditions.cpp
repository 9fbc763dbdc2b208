#include "recommender/legality/abort_conditions.h"

#include <algorithm>

namespace kappa::recommender {
namespace {

// Computes a backward slice: control dependences start new conditions, and data dependences add
// reads to the current one.
class ConditionCollector {
 public:
  ConditionCollector(TransformContext& context, const source_mapper::Statement& top)
      : context_{context},
        effects_{context.get_effects()},
        top_{top},
        callees_{effects_.get_summary(top).functions} {}

  std::vector<AbortCondition> collect_conditions(
      const std::vector<const source_mapper::Call*>& aborts) {
    for (const source_mapper::Call* call : aborts)
      pending_statements_.push_back({call->statement, false});
    while (!pending_statements_.empty()) {
      const PendingStatement next = pending_statements_.back();
      pending_statements_.pop_back();
      if (visited_.emplace(next.statement, next.is_outer).second)
        visit_statement(*next.statement, next.is_outer);
    }
    return std::move(conditions_);
  }

 private:
  struct PendingStatement {
    const source_mapper::Statement* statement;
    bool is_outer;  // a condition lies between it and the abort
  };

  void visit_statement(const source_mapper::Statement& statement, bool is_outer) {
    using enum source_mapper::Statement::Kind;
    effects_.get_budget().charge_steps(1);
    if (statement.kind == branch || statement.kind == switch_or_try ||
        (statement.kind == loop && is_inside(statement)) || statement.has_conditional_operator) {
      add_condition(statement, is_outer);
      // The conditions around a failed allocation do not cause the abort.
      if (conditions_.back().checks_allocation) return;
      is_outer = true;
    }
    if (&statement == &top_) return;
    if (statement.parent == nullptr) {
      for (const source_mapper::Call* call : find_callers(*statement.function))
        pending_statements_.push_back({call->statement, is_outer});
      return;
    }
    pending_statements_.push_back({statement.parent, is_outer});
    if (statement.parent->kind != block || !is_inside(statement)) return;
    // An earlier `return`, `break` or `continue` also decides whether the statement runs.
    for (const source_mapper::Statement& earlier :
         std::span{statement.parent->children}.first(source_mapper::get_child_index(statement))) {
      effects_.get_budget().charge_steps(1);
      if (source_mapper::find_control_transfer(earlier) == nullptr) continue;
      source_mapper::walk_statements(earlier, [&](const source_mapper::Statement& part) {
        if (part.kind >= exit_function) pending_statements_.push_back({&part, is_outer});
      });
    }
  }

  std::vector<const source_mapper::Call*> find_callers(const source_mapper::Function& function) {
    std::vector<const source_mapper::Call*> callers = context_.code.get_callers(function);
    effects_.get_budget().charge_steps(callers.size());
    std::erase_if(callers,
                  [&](const source_mapper::Call* call) { return !is_inside(*call->statement); });
    return callers;
  }

  bool is_inside(const source_mapper::Statement& statement) const {
    return source_mapper::is_within(statement, top_) || callees_.contains(statement.function);
  }

  void add_condition(const source_mapper::Statement& statement, bool is_outer) {
    conditions_.emplace_back();
    seen_addresses_.clear();
    add_reads(statement);
    while (!pending_reads_.empty()) {
      const auto [access, reader] = pending_reads_.back();
      pending_reads_.pop_back();
      add_read(access, *reader, is_outer);
    }
    AbortCondition& condition = conditions_.back();
    if (statement.kind == source_mapper::Statement::Kind::loop) condition.direct_reads.clear();
    condition.checks_allocation &=
        std::ranges::all_of(condition.reads, [&](const source_mapper::Access& read) {
          return !effects_.get_points_to()
                      .get_targets(context_.get_terms().make_load(read.address))
                      .empty();
        });
  }

  static bool has_allocation(const source_mapper::Statement& statement) {
    return std::ranges::any_of(statement.calls, [](const source_mapper::Call& call) {
      return call.target == source_mapper::Call::Target::library && call.name.contains("alloc");
    });
  }

  void add_reads(const source_mapper::Statement& statement) {
    effects_.get_budget().charge_steps(statement.accesses.size() + 1);
    if (has_allocation(statement) && is_inside(statement)) {
      conditions_.back().is_precondition = false;
      conditions_.back().checks_allocation = true;
      return;
    }
    for (const source_mapper::Call& call : statement.calls) {
      const source_mapper::Function* callee = context_.code.get_program().find_callee(call);
      if (callee == nullptr) continue;
      if (call.result_holds_pointers && is_inside(statement))
        conditions_.back().is_precondition = false;
      for (const source_mapper::AccessSite& site :
           effects_.get_summary(callee->body).access_sites) {
        if (!site.access->is_write && !source_mapper::is_frame_local(site))
          pending_reads_.emplace_back(*site.access, &statement);
      }
    }
    for (const source_mapper::Access& access : statement.accesses) {
      if (!access.is_write) pending_reads_.emplace_back(access, &statement);
    }
  }

  void add_read(const source_mapper::Access& access, const source_mapper::Statement& reader,
                bool is_outer) {
    effects_.get_budget().charge_steps(1);
    if (!seen_addresses_.emplace(access.address, is_inside(reader)).second) return;
    const source_mapper::Variable* variable = source_mapper::get_addressed_variable(access.address);
    const source_mapper::Function* owner =
        variable != nullptr ? context_.code.get_program().find_function(variable->function_key)
                            : nullptr;
    if (owner != nullptr && variable->kind == source_mapper::Variable::Kind::parameter &&
        callees_.contains(owner)) {
      add_arguments(*owner, variable);
      if (effects_.is_fixed(variable)) return;
    }
    // An outer test of the rank only selects the rank that checks.
    const bool is_rank = context_.proof.get_invariant_values().is_world_rank(
        context_.get_terms().make_load(access.address));
    if (is_rank && is_outer) return;
    conditions_.back().reads.push_back(access);
    if (is_rank) return;
    if (is_inside(reader)) conditions_.back().direct_reads.push_back(access);
    const source_mapper::Statement* declaration =
        effects_.is_fixed(variable) ? effects_.find_declaration(variable) : nullptr;
    if (declaration != nullptr) return add_reads(*declaration);
    const bool is_scalar = access.address->op == source_mapper::Op::field ||
                           (variable != nullptr && variable->size == access.bytes);
    if (is_scalar &&
        (variable == nullptr || variable->kind != source_mapper::Variable::Kind::temporary))
      return add_writers(access, owner);
    if (is_inside(reader) &&
        effects_.get_points_to().may_overlap(effects_.get_points_to().get_accessed_cells(access),
                                             effects_.get_summary(top_).written_cells))
      conditions_.back().is_precondition = false;
  }

  // A variable depends on the values that it is assigned, and on the conditions of the assignments.
  void add_writers(const source_mapper::Access& read, const source_mapper::Function* owner) {
    source_mapper::PointsTo& pointers = effects_.get_points_to();
    const source_mapper::ModRefSummary& scope =
        owner != nullptr ? effects_.get_summary(owner->body) : effects_.get_program_summary();
    effects_.get_budget().charge_steps(scope.access_sites.size());
    for (const source_mapper::AccessSite& site : scope.access_sites) {
      if (!site.access->is_write || !pointers.may_overlap(pointers.get_accessed_cells(*site.access),
                                                          pointers.get_accessed_cells(read)))
        continue;
      const source_mapper::Statement& writer = *site.statement;
      if (writer.kind == source_mapper::Statement::Kind::loop) {
        if (is_inside(writer)) conditions_.back().is_precondition = false;
      } else if (writer.parent != nullptr &&
                 (writer.side_effects & source_mapper::communicates) == 0) {
        add_reads(writer);
        // The conditions of an error flag's assignments are checks too.
        if (std::ranges::all_of(writer.accesses, [&](const source_mapper::Access& access) {
              return access.address == site.access->address;
            }))
          pending_statements_.push_back({&writer, true});
      }
    }
  }

  // A parameter of a callee stands for its arguments.
  void add_arguments(const source_mapper::Function& callee,
                     const source_mapper::Variable* parameter) {
    const std::size_t index =
        std::ranges::find(callee.parameters, parameter) - callee.parameters.begin();
    for (const source_mapper::Call* call : find_callers(callee)) {
      if (index >= call->arguments.size()) continue;
      const source_mapper::Term argument = call->arguments[index].value;
      // A floating-point argument has no term, so any read of the call may be its source.
      for (const source_mapper::Access& access : call->statement->accesses) {
        if (argument == nullptr && !access.is_write)
          pending_reads_.emplace_back(access, call->statement);
      }
      for (const source_mapper::Term operand : context_.get_terms().collect_operands(argument)) {
        const source_mapper::Variable* variable = source_mapper::get_addressed_variable(operand);
        const source_mapper::Term size =
            variable != nullptr ? variable->size : context_.get_terms().make_constant(1);
        pending_reads_.emplace_back(source_mapper::Access{operand, size}, call->statement);
      }
    }
  }

  TransformContext& context_;
  source_mapper::EffectAnalysis& effects_;
  const source_mapper::Statement& top_;
  const std::set<const source_mapper::Function*>& callees_;
  std::vector<PendingStatement> pending_statements_;
  std::set<std::pair<const source_mapper::Statement*, bool>> visited_;
  std::vector<std::pair<source_mapper::Access, const source_mapper::Statement*>> pending_reads_;
  std::set<std::pair<source_mapper::Term, bool>> seen_addresses_;
  std::vector<AbortCondition> conditions_;
};

}  // namespace

bool is_abort(const source_mapper::Call& call) {
  return call.target == source_mapper::Call::Target::library &&
         (call.name == "abort" || call.name == "MPI_Abort" || call.name == "__assert_fail" ||
          call.name == "__builtin_abort" || call.name == "__builtin_trap");
}

bool may_program_abort(TransformContext& context) {
  std::optional<bool>& cached = context.proof.get_cache().may_abort;
  if (!cached) {
    bool has_abort = false;
    for (const auto& [key, function] : context.code.get_program().functions)
      source_mapper::for_each_call(
          function->body, [&](const source_mapper::Call& call) { has_abort |= is_abort(call); });
    cached = has_abort;
  }
  return *cached;
}

std::vector<const source_mapper::Call*> find_aborts(TransformContext& context,
                                                    const source_mapper::Statement& statement) {
  if (!may_program_abort(context)) return {};
  std::vector<const source_mapper::Call*> aborts;
  const auto add_abort = [&](const source_mapper::Call& call) {
    if (is_abort(call)) aborts.push_back(&call);
  };
  const source_mapper::ModRefSummary& summary = context.get_effects().get_summary(statement);
  context.get_effects().get_budget().charge_steps(summary.access_sites.size());
  source_mapper::for_each_call(statement, add_abort);
  for (const source_mapper::Function* callee : summary.functions)
    source_mapper::for_each_call(callee->body, add_abort);
  return aborts;
}

std::vector<AbortCondition> find_abort_conditions(
    TransformContext& context, const source_mapper::Statement& statement,
    const std::vector<const source_mapper::Call*>& aborts) {
  if (aborts.empty()) return {};
  return ConditionCollector{context, statement}.collect_conditions(aborts);
}

}  // namespace kappa::recommender
