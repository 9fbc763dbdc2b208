#include "source-mapper/call-matching/known_values.h"

#include <algorithm>

namespace kappa::source_mapper {
namespace {

// Returns the variable or field at `address`. All records of one type share a key for each field.
const void* get_storage_key(Term address) {
  if (address == nullptr) return nullptr;
  return address->op == Op::field ? static_cast<const void*>(address->field)
                                  : get_addressed_variable(address);
}

bool comes_from_mpi(Term term) {
  return term != nullptr &&
         (term->op == Op::named || comes_from_mpi(term->left) || comes_from_mpi(term->right));
}

}  // namespace

KnownValues::KnownValues(CodeBase& code) : code_{code} {
  for (const auto& [key, function] : code.get_program().functions) {
    walk_statements(function->body,
                    [&](const Statement& statement) { collect_definitions(statement); });
  }
}

void KnownValues::collect_definitions(const Statement& statement) {
  const Function& function = *statement.function;
  for (const ValueFlow& flow : statement.flows)
    add_definition(flow.destination, flow.value, function);
  for (const Access& access : statement.accesses) {
    if (access.is_write &&
        !std::ranges::contains(statement.flows, access.address, &ValueFlow::destination)) {
      add_definition(access.address, nullptr, function);
    }
  }
  for (const Call& call : statement.calls) {
    const Function* callee = code_.get_program().find_callee(call);
    for (std::size_t i = 0; i < call.arguments.size() && call.target != Call::Target::library;
         ++i) {
      const Argument& argument = call.arguments[i];
      if (callee != nullptr && i < callee->parameters.size()) {
        definitions_[callee->parameters[i]].push_back(argument.value);
      } else if (argument.passing == Argument::Passing::pointer) {
        definitions_[get_storage_key(argument.value)].push_back(nullptr);
      }
    }
  }
}

void KnownValues::add_definition(Term address, Term value, const Function& function) {
  definitions_[get_storage_key(address)].push_back(value);
  if (address == nullptr || address->op != Op::load) return;
  // A store through a pointer parameter defines the variable that each caller passes.
  const std::size_t index =
      std::ranges::find(function.parameters, get_addressed_variable(address->left)) -
      function.parameters.begin();
  for (const Call* call : code_.get_callers(function)) {
    if (index < function.parameters.size() && index < call->arguments.size()) {
      definitions_[get_storage_key(call->arguments[index].value)].push_back(value);
    }
  }
}

Term KnownValues::find_stored_value(Term address) {
  const void* key = get_storage_key(address);
  const auto [entry, is_new] = closed_values_.try_emplace(key);
  if (!is_new || key == nullptr) return entry->second;
  std::set<Term> values;
  for (const Term value : definitions_[key]) values.insert(close_term(value, {}));
  // An initial value, as in `int rank = 0;`, is overwritten by the MPI call.
  const auto is_mpi_result = [](Term value) {
    return value != nullptr && (value->op == Op::rank || value->op == Op::comm_size ||
                                is_named(value, "a new communicator"));
  };
  if (std::ranges::any_of(values, is_mpi_result)) {
    std::erase_if(
        values, [](Term value) { return get_constant(value) || is_named(value, "MPI_COMM_NULL"); });
  }
  // A global or a member may be set in a file that has not been parsed, or start as zero.
  const bool is_local =
      address->op == Op::variable && address->variable->kind != Variable::Kind::global;
  if (values.size() == 1 && (is_local || comes_from_mpi(*values.begin())))
    entry->second = *values.begin();
  return entry->second;
}

Term KnownValues::close_term(Term term, const Arguments& arguments) {
  if (term == nullptr) return nullptr;
  switch (term->op) {
    case Op::constant:
    case Op::named:
      return term;
    case Op::variable:
    case Op::field:
    case Op::offset:
      return nullptr;
    case Op::load: {
      const auto argument = arguments.find(get_addressed_variable(term->left));
      return argument != arguments.end() ? argument->second : find_stored_value(term->left);
    }
    default:
      return code_.get_program().terms.make_binary(term->op, close_term(term->left, arguments),
                                                   close_term(term->right, arguments));
  }
}

bool KnownValues::depends_on_rank(Term term, std::set<const void*>& visited) {
  if (term == nullptr || term->op == Op::rank) return term != nullptr;
  if (term->op == Op::load && get_storage_key(term->left) != nullptr) {
    return visited.insert(get_storage_key(term->left)).second &&
           std::ranges::any_of(definitions_[get_storage_key(term->left)],
                               [&](Term value) { return depends_on_rank(value, visited); });
  }
  return depends_on_rank(term->left, visited) || depends_on_rank(term->right, visited);
}

bool KnownValues::depends_on_rank(Term term) {
  std::set<const void*> visited;
  return depends_on_rank(term, visited);
}

bool KnownValues::depends_on_rank(const Statement& loop) {
  return depends_on_rank(loop.condition) || (loop.counter && (depends_on_rank(loop.counter->low) ||
                                                              depends_on_rank(loop.counter->high)));
}

std::optional<std::int64_t> evaluate_on_rank(Term closed_term, std::int64_t rank,
                                             std::int64_t rank_count) {
  if (closed_term == nullptr) return std::nullopt;
  if (closed_term->op == Op::constant) return closed_term->number;
  if (closed_term->op == Op::rank || closed_term->op == Op::comm_size) {
    if (!is_named(closed_term->left, "MPI_COMM_WORLD")) return std::nullopt;
    return closed_term->op == Op::rank ? rank : rank_count;
  }
  const auto left = evaluate_on_rank(closed_term->left, rank, rank_count);
  if (closed_term->op == Op::select) {
    return left
               ? evaluate_on_rank(*left != 0 ? closed_term->right->left : closed_term->right->right,
                                  rank, rank_count)
               : left;
  }
  const auto right = evaluate_on_rank(closed_term->right, rank, rank_count);
  if (closed_term->op == Op::logical_and && (left == 0 || right == 0)) return 0;
  if (closed_term->op == Op::logical_or && (left.value_or(0) != 0 || right.value_or(0) != 0))
    return 1;
  return left && right ? apply_operator(closed_term->op, *left, *right) : std::nullopt;
}

}  // namespace kappa::source_mapper
