#include "source-mapper/dependence/invariant_values.h"

#include <absl/cleanup/cleanup.h>

#include <algorithm>

namespace kappa::source_mapper {
namespace {

constexpr int max_assignment_depth = 16;

bool is_mpi_result(Term term) {
  return term != nullptr && (term->op == Op::rank || term->op == Op::comm_size ||
                             is_mpi_result(term->left) || is_mpi_result(term->right));
}

// Whether `write` belongs to a declaration, a `new`, a global's initialiser or a constructor's
// member initialisers. The last two are accesses of a function's body.
bool is_initialisation(const AccessSite& write) {
  const Variable* variable = get_base_variable(write.access->address);
  return write.statement->parent == nullptr ||
         std::ranges::contains(write.statement->declared_variables, variable) ||
         (variable != nullptr && variable->kind == Variable::Kind::heap);
}

}  // namespace

Term InvariantValues::resolve_term(Term term) {
  if (term == nullptr || term->op == Op::constant || term->op == Op::named) return term;
  if (term->op == Op::variable || term->op == Op::field || term->op == Op::offset) return nullptr;
  if (term->op != Op::load)
    return effects_.get_terms().make_binary(term->op, resolve_term(term->left),
                                            resolve_term(term->right));
  const std::set<Term>& values = find_values(term->left);
  return values.size() == 1 ? *values.begin() : nullptr;
}

bool InvariantValues::is_world_rank(Term term) {
  const bool may_be_rank = term != nullptr && (term->op == Op::load || term->op == Op::rank);
  const Term value = may_be_rank ? resolve_term(term) : nullptr;
  return value != nullptr && value->op == Op::rank && is_named(value->left, "MPI_COMM_WORLD");
}

const std::set<Term>& InvariantValues::find_values(Term address) {
  const auto [entry, is_new] = values_.try_emplace(address, std::set<Term>{nullptr});
  if (!is_new || depth_ >= max_assignment_depth) return entry->second;
  ++depth_;
  const absl::Cleanup restore_depth = [this] { --depth_; };
  const Variable* variable = get_addressed_variable(address);
  std::set<Term> values;
  if (variable != nullptr && variable->kind == Variable::Kind::parameter)
    values = collect_arguments(*variable);
  if (values.empty() || !effects_.is_fixed(variable)) values.merge(collect_writes(address));
  if (!values.empty()) entry->second = std::move(values);
  return entry->second;
}

void InvariantValues::add_value(Term value, std::set<Term>& values) {
  value = effects_.expand_term(value);
  if (value != nullptr && value->op == Op::load) {
    values.insert_range(find_values(value->left));
  } else {
    values.insert(resolve_term(value));
  }
}

std::set<Term> InvariantValues::collect_arguments(const Variable& parameter) {
  const std::optional<std::vector<Term>> arguments = effects_.find_passed_values(&parameter);
  if (!arguments) return {nullptr};
  effects_.get_budget().charge_steps(arguments->size());
  std::set<Term> values;
  for (const Term argument : *arguments) add_value(argument, values);
  return values;
}

std::set<Term> InvariantValues::collect_writes(Term address) {
  PointsTo& pointers = effects_.get_points_to();
  const Variable* variable = get_addressed_variable(address);
  const Statement* declaration =
      effects_.is_fixed(variable) ? effects_.find_declaration(variable) : nullptr;
  const ModRefSummary& scope =
      declaration != nullptr ? effects_.get_summary(*declaration) : effects_.get_program_summary();
  const Cells& cells =
      pointers.get_accessed_cells({address, effects_.get_terms().make_constant(1)});
  effects_.get_budget().charge_steps(scope.access_sites.size());
  std::set<Term> values;
  std::set<Term> initial_values;
  for (const AccessSite& site : scope.access_sites) {
    if (!site.access->is_write ||
        !pointers.may_overlap(pointers.get_accessed_cells(*site.access), cells))
      continue;
    const Statement& writer = *site.statement;
    if (writer.is_call && writer.calls.back().name == "free") continue;
    bool has_flow = false;
    for (const ValueFlow& flow : writer.flows) {
      if (flow.destination != site.access->address) continue;
      has_flow = true;
      add_value(flow.value, is_initialisation(site) ? initial_values : values);
    }
    // The initialisation of a record is followed by those of its members.
    if (!has_flow && !(address->op == Op::field && is_initialisation(site))) values.insert(nullptr);
  }
  // `int size = 1;` is a placeholder until MPI is asked.
  if (std::ranges::any_of(values, is_mpi_result))
    std::erase_if(initial_values, [](Term value) { return get_constant(value).value_or(2) <= 1; });
  values.merge(initial_values);
  // A global, a member or an element may start as zero with no write.
  const bool is_local = variable != nullptr && variable->is_automatic();
  const auto is_from_mpi = [](Term value) {
    return value != nullptr && (value->op == Op::named || is_mpi_result(value));
  };
  const bool has_unseen_writer = (!effects_.get_code_base().is_closed() ||
                                  effects_.get_program_summary().has_side_effect(unknown_code)) &&
                                 std::ranges::any_of(cells, [&](Cell cell) {
                                   return pointers.is_escaped(&pointers.get_object(cell));
                                 });
  if (has_unseen_writer || (!is_local && std::ranges::none_of(values, is_from_mpi)))
    values.insert(nullptr);
  return values;
}

}  // namespace kappa::source_mapper
