#include "recommender/legality/schedule_legality.h"

#include <algorithm>

#include "recommender/legality/barrier_legality.h"
#include "recommender/legality/implicit_state.h"
#include "recommender/legality/team.h"
#include "recommender/statement_description.h"
#include "source-mapper/dependence/library_functions.h"
#include "source-mapper/dependence/loop_dependence.h"

namespace kappa::recommender {
namespace {

using Kind = source_mapper::Statement::Kind;
using Reason = Blocker::Kind;

constexpr Blocker::Remedy schedule_remedy = Blocker::Remedy::check_schedule;

// Whether `statement` can read a value that `variable` had before it, or that `loop` (if not null)
// left in it. `is_assigned` tracks whether `variable` is definitely assigned.
bool reads_old_value(const source_mapper::Statement& statement,
                     const source_mapper::Variable* variable, const source_mapper::Statement* loop,
                     bool& is_assigned) {
  if (&statement == loop) return is_assigned = false;
  if (loop != nullptr && statement.kind == Kind::loop && source_mapper::is_within(*loop, statement))
    is_assigned = false;
  if (const source_mapper::Clause* clause = find_sharing_clause(variable, statement);
      clause != nullptr && clause->kind == source_mapper::Clause::Kind::private_copy &&
      !(loop != nullptr && source_mapper::is_within(*loop, statement)))
    return false;
  // A statement expression is evaluated before the assignment of its value.
  if (statement.kind == Kind::simple) {
    for (const source_mapper::Statement& child : statement.children) {
      if (bool is_child_assigned = is_assigned;
          reads_old_value(child, variable, loop, is_child_assigned))
        return true;
    }
  }
  for (const source_mapper::Access& access : statement.accesses) {
    if (source_mapper::get_base_variable(access.address) != variable) continue;
    if (!access.is_write && !is_assigned) return true;
    // A counter is set before the loop's other parts are evaluated.
    const bool is_unconditional = !statement.has_conditional_operator &&
                                  (statement.kind == Kind::simple ||
                                   (statement.counter && statement.counter->variable == variable));
    const bool is_whole = variable->size != nullptr && access.bytes == variable->size;
    if (access.is_write && is_unconditional &&
        source_mapper::get_addressed_variable(access.address) == variable && is_whole)
      is_assigned = true;
  }
  if (statement.kind == Kind::simple &&
      (loop == nullptr || !source_mapper::is_within(*loop, statement)))
    return false;
  // A jump may skip the assignments that follow it.
  if (statement.kind == Kind::jump ||
      (statement.kind == Kind::label && !statement.declared_names.empty()))
    return true;
  const bool skips_ahead =
      statement.kind == Kind::exit_loop || statement.kind == Kind::next_iteration;
  if (skips_ahead && loop != nullptr && !is_assigned) return true;
  bool is_assigned_in_both_arms = statement.kind == Kind::branch && statement.children.size() == 2;
  const bool was_assigned = is_assigned;
  for (const source_mapper::Statement& child : statement.children) {
    bool is_child_assigned =
        statement.kind == Kind::block && child.kind != Kind::label ? is_assigned : was_assigned;
    if (reads_old_value(child, variable, loop, is_child_assigned)) return true;
    is_assigned_in_both_arms &= is_child_assigned;
    if (statement.kind == Kind::block ||
        (loop != nullptr && source_mapper::is_within(*loop, child)))
      is_assigned = is_child_assigned;
  }
  is_assigned |= is_assigned_in_both_arms;
  return false;
}

// Whether the loop of `directive` only adds to `variable`, and `region` then only adds that to a
// shared total of the same size, which overflows in the same way.
bool is_partial_sum(const source_mapper::Variable* variable,
                    const source_mapper::Statement& directive,
                    const source_mapper::Statement& region) {
  std::set<bool> is_floating;
  bool only_sums = source_mapper::declares_variable(region, variable) &&
                   directive.parent->kind == Kind::block &&
                   source_mapper::find_control_transfer(*directive.parent) == nullptr;
  int merge_count = 0;
  source_mapper::walk_statements(region, [&](const source_mapper::Statement& nested) {
    const auto use_count =
        std::ranges::count(nested.accesses, variable, [](const source_mapper::Access& access) {
          return source_mapper::get_base_variable(access.address);
        });
    if (use_count == 0) return;
    const bool is_addition = nested.update && nested.update->operation == "+" &&
                             !nested.update->converts_operand && nested.update->has_atomic_form;
    if (is_addition) is_floating.insert(nested.update->is_floating_point);
    if (source_mapper::is_within(nested, directive)) {
      only_sums &= is_addition && use_count == 2 &&
                   source_mapper::get_addressed_variable(nested.update->target) == variable;
    } else if (!std::ranges::contains(nested.declared_variables, variable)) {
      const source_mapper::Statement* lock = &nested;
      while (lock->parent != directive.parent &&
             &source_mapper::strip_blocks(lock->parent->directive ? lock->parent->children[0]
                                                                  : *lock->parent) == &nested)
        lock = lock->parent;
      only_sums &=
          is_addition && use_count == 1 && nested.accesses.size() == 3 &&
          nested.update->has_variable_operand && lock->parent == directive.parent &&
          lock > &directive && lock->directive &&
          (lock->directive->has_kind(source_mapper::Directive::Kind::critical) ||
           lock->directive->has_kind(source_mapper::Directive::Kind::atomic)) &&
          source_mapper::get_addressed_variable(nested.update->target) != nullptr &&
          variable->size != nullptr &&
          source_mapper::get_addressed_variable(nested.update->target)->size == variable->size &&
          !is_private(source_mapper::get_addressed_variable(nested.update->target), nested, region);
      ++merge_count;
    }
  });
  return only_sums && merge_count == 1 && is_floating.size() == 1;
}

// The array or the pointer variable that `address` is an offset from, or null.
const source_mapper::Variable* find_array_or_pointer(source_mapper::Term address) {
  while (address->op == source_mapper::Op::offset || address->op == source_mapper::Op::field)
    address = address->left;
  return source_mapper::get_addressed_variable(
      address->op == source_mapper::Op::load ? address->left : address);
}

// Whether `variable` is the range or an iterator that the range-for `loop` declares implicitly.
bool is_range_variable(const source_mapper::Variable* variable,
                       const source_mapper::Statement& loop) {
  return loop.counter && std::ranges::contains(loop.declared_variables, variable) &&
         variable->name.starts_with("__") &&
         loop.counter->variable->kind == source_mapper::Variable::Kind::temporary;
}

class ScheduleChecker {
 public:
  ScheduleChecker(TransformContext& context, const source_mapper::Statement& directive,
                  const source_mapper::Statement& region)
      : context_{context},
        effects_{context.get_effects()},
        pointers_{effects_.get_points_to()},
        directive_{directive},
        region_{region},
        loop_{directive.children[0]} {}

  std::optional<Blocker> check_loop() {
    if (auto blocker = check_constructs()) return blocker;
    if (auto blocker = check_concurrent_code(context_, directive_)) return blocker;
    if (auto blocker = check_variables()) return blocker;
    if (auto blocker = check_errno_reads(context_, directive_)) return blocker;
    if (auto blocker = check_exception_flag_reads(context_, directive_)) return blocker;
    const auto dependence = source_mapper::find_dependence(
        effects_, loop_, get_collapse_count(*directive_.directive),
        [&](const source_mapper::Variable* object) { return thread_variables_.contains(object); });
    if (!dependence) return std::nullopt;
    return Blocker{Reason::dependence,
                   schedule_remedy,
                   dependence->earlier.statement,
                   dependence->later.statement,
                   "",
                   dependence->later.access,
                   dependence->earlier.access};
  }

 private:
  std::optional<Blocker> check_constructs() {
    if (auto blocker = check_clauses(directive_, schedule_remedy)) return blocker;
    const source_mapper::Clause* schedule =
        directive_.directive->find_clause(source_mapper::Clause::Kind::schedule);
    if (schedule != nullptr && schedule->has_side_effects)
      return Blocker{Reason::unmodelled_directive, schedule_remedy, &directive_, nullptr,
                     quote_expression(schedule->text)};
    const source_mapper::Statement* nested = &loop_;
    for (int level = 1; level < get_collapse_count(*directive_.directive); ++level) {
      nested = &source_mapper::strip_blocks(nested->children.back());
      const auto is_invariant = [&](source_mapper::Term bound) {
        return bound != nullptr && !effects_.may_change(loop_, bound);
      };
      if (!nested->counter || !is_invariant(nested->counter->low) ||
          !is_invariant(nested->counter->high))
        return Blocker{Reason::non_rectangular_nest, Blocker::Remedy::edit_by_hand, &directive_};
    }
    body_ = &nested->children.back();
    if (auto blocker = check_forbidden_effects(
            context_, loop_,
            source_mapper::unknown_code | source_mapper::input_output |
                source_mapper::synchronises | source_mapper::queries_thread_id |
                source_mapper::communicates | source_mapper::shares_memory |
                source_mapper::uses_library_state,
            schedule_remedy))
      return blocker;
    for (const source_mapper::Statement* inner : effects_.get_summary(loop_).directives) {
      if (auto blocker = check_clauses(*inner, schedule_remedy)) return blocker;
    }
    // Each thread has its own rounding mode and locale, which any part of the program may have set.
    const source_mapper::Term mode =
        context_.get_terms().make_internal_global(source_mapper::thread_mode_name, true);
    for (const source_mapper::AccessSite& site : effects_.get_program_summary().access_sites) {
      if (site.access->address == mode)
        return Blocker{Reason::thread_varying_variable, schedule_remedy, site.statement, nullptr,
                       source_mapper::thread_mode_name};
    }
    return check_region(context_, region_, schedule_remedy);
  }

  // Whether a private variable has one value on all threads.
  bool is_uniform(const source_mapper::Variable* variable) {
    if (const auto entry = is_uniform_by_variable_.find(variable);
        entry != is_uniform_by_variable_.end())
      return entry->second;
    is_uniform_by_variable_[variable] = false;
    if (variable->is_thread_local || is_uniform_by_variable_.size() > source_mapper::max_term_nodes)
      return false;
    const source_mapper::Term value =
        context_.get_terms().make_load(context_.get_terms().make_address(variable));
    if (const source_mapper::Clause* clause = find_sharing_clause(variable, region_)) {
      return is_uniform_by_variable_[variable] =
                 clause->kind == source_mapper::Clause::Kind::firstprivate &&
                 !effects_.may_change(region_.children[0], value);
    }
    const source_mapper::Statement* declaration = effects_.find_declaration(variable);
    if (declaration == nullptr || !source_mapper::is_within(*declaration, region_)) return false;
    // The implicit variables of a range-for depend only on its range expression.
    if (is_range_variable(variable, *declaration)) {
      return is_uniform_by_variable_[variable] =
                 source_mapper::is_within(directive_, *declaration) &&
                 has_uniform_operands(*declaration, declaration->counter->variable);
    }
    // All threads must encounter the same worksharing loops, but their counters may start at
    // different values.
    const bool is_step_counter = declaration->counter &&
                                 declaration->counter->variable == variable &&
                                 source_mapper::is_within(directive_, *declaration) &&
                                 !effects_.may_change(declaration->children.back(), value);
    return is_uniform_by_variable_[variable] =
               (is_step_counter ||
                (effects_.is_fixed(variable) && declaration->children.empty())) &&
               has_uniform_operands(*declaration, is_step_counter ? variable : nullptr);
  }

  // Whether `statement` computes its own variables, and `counter`, from uniform values.
  bool has_uniform_operands(const source_mapper::Statement& statement,
                            const source_mapper::Variable* counter) {
    const auto is_uniform_access = [&](const source_mapper::Access& access) {
      const source_mapper::Variable* variable = source_mapper::get_base_variable(access.address);
      if (counter != nullptr && variable == counter) return true;
      const auto is_in_range_variable = [&](source_mapper::Term address) {
        return is_range_variable(source_mapper::get_base_variable(address), statement);
      };
      if (is_in_range_variable(access.address) ||
          std::ranges::any_of(context_.get_terms().collect_operands(access.address),
                              is_in_range_variable))
        return true;
      if (access.is_write) return std::ranges::contains(statement.declared_variables, variable);
      if (is_private(variable, statement, region_)) return is_uniform(variable);
      return !effects_.may_change(region_, context_.get_terms().make_load(access.address));
    };
    const auto stores_private_address = [&](const source_mapper::ValueFlow& flow) {
      return std::ranges::any_of(pointers_.get_targets(flow.value), [&](source_mapper::Cell cell) {
        const source_mapper::Variable* target = &pointers_.get_object(cell);
        return is_private(target, statement, region_) ||
               (target->kind == source_mapper::Variable::Kind::heap &&
                source_mapper::get_base_variable(flow.value) == target);
      });
    };
    return std::ranges::all_of(statement.calls, &source_mapper::Call::is_inlined) &&
           (statement.side_effects & ~source_mapper::computes) == 0 &&
           std::ranges::all_of(statement.accesses, is_uniform_access) &&
           std::ranges::none_of(statement.flows, stores_private_address);
  }

  // Whether `variable` counts a loop around the directive, and has the same values on all threads.
  bool is_uniform_counter(const source_mapper::Variable* variable) {
    for (const source_mapper::Statement* outer = &directive_; outer != &region_;
         outer = outer->parent) {
      if (outer->counter && outer->counter->variable == variable) {
        return !effects_.may_change(
                   outer->children.back(),
                   context_.get_terms().make_load(context_.get_terms().make_address(variable))) &&
               has_uniform_operands(*outer, variable);
      }
    }
    return false;
  }

  // Each thread's copy must only be updated, with the clause's operator.
  const source_mapper::Statement* find_reduction_misuse(const source_mapper::Variable* variable,
                                                        const source_mapper::Clause& clause) {
    std::map<const source_mapper::Statement*, int> read_counts;
    for (const source_mapper::AccessSite& site : effects_.get_summary(loop_).access_sites) {
      if (!std::ranges::contains(
              pointers_.get_accessed_cells(*site.access), variable,
              [&](source_mapper::Cell cell) { return &pointers_.get_object(cell); }))
        continue;
      // Only a section's own base leads to the copy; another pointer may lead beside the section.
      if (!std::ranges::contains(clause.variables, variable) &&
          !std::ranges::contains(clause.section_bases, find_array_or_pointer(site.access->address)))
        return site.statement;
      const source_mapper::Statement* update =
          source_mapper::find_enclosing_update(*site.statement);
      if (update == nullptr || update->update->operation != clause.operation ||
          update->update->converts_operand ||
          !pointers_.may_overlap(pointers_.get_targets(update->update->target),
                                 pointers_.get_accessed_cells(*site.access)))
        return site.statement;
      // std::max and std::min return a reference, which is then read.
      const bool reads_result =
          source_mapper::get_base_variable(site.access->address) == nullptr &&
          source_mapper::get_base_variable(update->update->target) != nullptr &&
          site.statement == update && !update->update->has_atomic_form;
      if (!site.access->is_write && !reads_result &&
          ++read_counts[update] > update->update->target_read_count)
        return site.statement;
      if (site.access->is_write && site.access->address != update->update->target)
        return site.statement;
    }
    return nullptr;
  }

  // The reduction clause that covers `variable`, by name or as the array of a section.
  const source_mapper::Clause* find_reduction(const source_mapper::Variable* variable) {
    for (const source_mapper::Clause& clause : directive_.directive->clauses) {
      if (clause.kind != source_mapper::Clause::Kind::reduction) continue;
      const auto points_to_variable = [&](const source_mapper::Variable* base) {
        const source_mapper::Cells& targets = pointers_.get_targets(
            context_.get_terms().make_load(context_.get_terms().make_address(base)));
        return base == variable
                   ? targets.empty()
                   : targets.size() == 1 && &pointers_.get_object(targets[0]) == variable;
      };
      if (std::ranges::contains(clause.variables, variable) ||
          std::ranges::any_of(clause.section_bases, points_to_variable))
        return &clause;
    }
    return nullptr;
  }

  // Returns the reason why the private `variable`, which outlives an iteration, makes an iteration
  // depend on its thread.
  std::optional<Reason> check_private_variable(const source_mapper::Variable* variable,
                                               bool is_written) {
    const source_mapper::Clause* clause = find_sharing_clause(variable, directive_);
    if (!is_written) {
      const bool is_copied =
          clause != nullptr && clause->kind == source_mapper::Clause::Kind::firstprivate &&
          (&region_ == &directive_ || !is_private(variable, directive_, region_));
      if (is_copied || is_uniform_counter(variable) || is_uniform(variable)) return std::nullopt;
      return Reason::thread_varying_variable;
    }
    if (pointers_.is_pointed_to(variable)) return Reason::carried_variable;
    // The region's own reduction reads each thread's copy at its end.
    const source_mapper::Clause* region_clause = find_sharing_clause(variable, region_);
    if (clause == nullptr && region_clause != nullptr &&
        region_clause->kind == source_mapper::Clause::Kind::reduction)
      return Reason::live_variable;
    if (is_partial_sum(variable, directive_, region_)) return std::nullopt;
    bool is_set = false;
    if (reads_old_value(*body_, variable, nullptr, is_set)) return Reason::carried_variable;
    if (clause != nullptr && clause->kind == source_mapper::Clause::Kind::lastprivate &&
        (!is_set || source_mapper::find_control_transfer(*body_) != nullptr))
      return Reason::unset_variable;
    is_set = true;
    if (clause == nullptr && reads_old_value(region_.children[0], variable, &directive_, is_set))
      return Reason::live_variable;
    return std::nullopt;
  }

  std::optional<Blocker> check_variables() {
    std::map<const source_mapper::Variable*, bool> is_written;
    std::vector<std::pair<const source_mapper::Variable*, const source_mapper::Statement*>>
        first_uses;
    for (const source_mapper::AccessSite& site : effects_.get_summary(loop_).access_sites) {
      for (const source_mapper::Cell cell : pointers_.get_accessed_cells(*site.access)) {
        const source_mapper::Variable* variable = &pointers_.get_object(cell);
        if (!is_written.contains(variable)) first_uses.emplace_back(variable, site.statement);
        is_written[variable] |= site.access->is_write;
      }
    }
    for (const source_mapper::Statement* nested = &loop_;
         nested != body_ && !source_mapper::is_within(*nested, *body_);
         nested = &source_mapper::strip_blocks(nested->children.back())) {
      if (nested->counter) thread_variables_.insert(nested->counter->variable);
    }
    for (const auto& [variable, statement] : first_uses) {
      const auto make_blocker = [&](Reason reason, const source_mapper::Statement* user) {
        return Blocker{reason, schedule_remedy, user, nullptr, quote_expression(variable->name)};
      };
      if (variable->is_thread_local) return make_blocker(Reason::threadprivate_variable, statement);
      if (const source_mapper::Clause* reduction = find_reduction(variable)) {
        if (const source_mapper::Statement* misuse = find_reduction_misuse(variable, *reduction))
          return make_blocker(Reason::misused_reduction, misuse);
        thread_variables_.insert(variable);
      }
      if (thread_variables_.contains(variable) ||
          source_mapper::declares_variable(loop_, variable) ||
          !is_private(variable, *body_, region_) || is_iteration_temporary(variable, loop_))
        continue;
      if (const auto reason = check_private_variable(variable, is_written[variable]))
        return make_blocker(*reason, statement);
      thread_variables_.insert(variable);
    }
    return std::nullopt;
  }

  static bool is_iteration_temporary(const source_mapper::Variable* variable,
                                     const source_mapper::Statement& loop) {
    return variable->kind == source_mapper::Variable::Kind::temporary &&
           is_private(variable, loop, loop);
  }

  TransformContext& context_;
  source_mapper::EffectAnalysis& effects_;
  source_mapper::PointsTo& pointers_;
  const source_mapper::Statement& directive_;
  const source_mapper::Statement& region_;
  const source_mapper::Statement& loop_;
  const source_mapper::Statement* body_ = nullptr;  // of the innermost collapsed loop
  std::set<const source_mapper::Variable*> thread_variables_;
  std::map<const source_mapper::Variable*, bool> is_uniform_by_variable_;
};

}  // namespace

std::optional<Blocker> check_schedule_change(TransformContext& context,
                                             const source_mapper::Statement& directive) {
  const source_mapper::Statement* region =
      source_mapper::find_enclosing_directive(directive, source_mapper::Directive::Kind::parallel);
  if (region == nullptr) return Blocker{Reason::orphaned_directive, schedule_remedy, &directive};
  return ScheduleChecker{context, directive, *region}.check_loop();
}

}  // namespace kappa::recommender
