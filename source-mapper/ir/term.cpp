#include "source-mapper/ir/term.h"

namespace kappa::source_mapper {

Term Terms::intern_term(TermNode node) {
  node.node_count = 1;
  for (const Term operand : {node.left, node.right})
    node.node_count += operand != nullptr ? operand->node_count : 0;
  return &*nodes_.insert(std::move(node)).first;
}

Term Terms::get_unbounded_size() {
  return intern_term({.op = Op::named, .name = "(unbounded)", .is_exact = false});
}

Term Terms::make_constant(std::int64_t number) { return intern_term({.number = number}); }

Term Terms::make_named(std::string name) {
  return intern_term({.op = Op::named, .name = std::move(name)});
}

Term Terms::make_address(const Variable* variable) {
  return intern_term({.op = Op::variable,
                      .variable = variable,
                      .is_exact = variable->kind != Variable::Kind::unknown});
}

Term Terms::make_field(Term record, const Field* field) {
  if (record == nullptr) record = make_unknown_pointer();
  return intern_term(
      {.op = Op::field, .field = field, .left = record, .is_exact = record->is_exact});
}

Term Terms::make_offset(Term address, Term bytes) {
  if (address == nullptr) address = make_unknown_pointer();
  if (get_constant(bytes) == 0) return address;
  return intern_term({.op = Op::offset,
                      .left = address,
                      .right = bytes,
                      .is_exact = address->is_exact && bytes != nullptr && bytes->is_exact});
}

Term Terms::make_load(Term address) {
  if (address == nullptr) address = make_unknown_pointer();
  return intern_term({.op = Op::load, .left = address, .is_exact = address->is_exact});
}

Term Terms::make_inexact(Term value) {
  TermNode node = *value;
  node.is_exact = false;
  return intern_term(std::move(node));
}

Term Terms::make_binary(Op op, Term left, Term right) {
  // An address that is not known stands for a condition that is not, so that the arms are kept.
  if (op == Op::select && left == nullptr) left = make_unknown_pointer();
  // One known side can decide a condition.
  const bool accepts_unknown_operand =
      op == Op::logical_and || op == Op::logical_or || op == Op::select_arms;
  if (!accepts_unknown_operand && (left == nullptr || right == nullptr)) return nullptr;
  if (get_constant(left) && get_constant(right) && op != Op::select_arms) {
    const auto number = apply_operator(op, left->number, right->number);
    return number ? make_constant(*number) : nullptr;
  }
  const bool is_exact = left != nullptr && right != nullptr && left->is_exact && right->is_exact;
  const Term result = intern_term({.op = op, .left = left, .right = right, .is_exact = is_exact});
  // The arms of a selection may be addresses, which must not be lost.
  const bool may_hold_address = op == Op::select || op == Op::select_arms;
  return may_hold_address || result->node_count <= max_term_nodes ? result : nullptr;
}

Term Terms::make_container_elements(Term container) {
  return make_field(container, declare_symbol({container_owner, "elements", 0, true}));
}

Term Terms::make_container_header(Term container) {
  return make_field(container,
                    declare_symbol({container_owner, "size", 8, false, make_constant(8)}));
}

Term Terms::make_internal_global(const std::string& name, bool is_thread_local) {
  return make_address(declare_symbol("(" + name + ")", {.name = name,
                                                        .kind = Variable::Kind::global,
                                                        .is_thread_local = is_thread_local,
                                                        .is_internal = true}));
}

Term Terms::make_unknown_pointer() {
  return make_address(
      declare_symbol("(unknown)", {.name = "unknown", .kind = Variable::Kind::unknown}));
}

const Variable* Terms::declare_symbol(const std::string& key, Variable variable) {
  return &variables_.insert({key, std::move(variable)}).first->second;
}

const Field* Terms::declare_symbol(Field field) {
  const std::string key = field.owner + "::" + field.name;
  return &fields_.insert({key, std::move(field)}).first->second;
}

const Variable* Terms::declare_temporary(const std::string& function, Variable::Kind kind,
                                         std::string name) {
  return declare_symbol("#" + std::to_string(variables_.size()),
                        {.name = std::move(name), .kind = kind, .function_key = function});
}

std::vector<Term> Terms::collect_operands(Term term, bool only_exact) {
  if (term == nullptr) return {};
  std::vector<Term> addresses = collect_operands(term->left, only_exact);
  for (const Term address : collect_operands(term->right, only_exact)) addresses.push_back(address);
  if (term->op == Op::load && (term->is_exact || !only_exact)) addresses.push_back(term->left);
  if (term->op == Op::field && is_elements_field(term->field))
    addresses.push_back(make_container_header(term->left));
  return addresses;
}

BaseAndOffset Terms::split_address(Term address, RowBounds row_bounds) {
  Term total_offset = make_constant(0);
  for (;; address = address->left) {
    if (address->op == Op::offset) {
      total_offset = make_binary(Op::add, total_offset, address->right);
    } else if (address->op != Op::field || !address->field->is_row ||
               row_bounds == RowBounds::trusted) {
      return {address, total_offset};
    }
  }
}

Term Terms::rewrite_loads(Term term, const std::function<Term(Term)>& rewrite_load) {
  if (term == nullptr || (term->left == nullptr && term->right == nullptr)) return term;
  const Term left = rewrite_loads(term->left, rewrite_load);
  const Term right = rewrite_loads(term->right, rewrite_load);
  switch (term->op) {
    case Op::load:
      return term->is_exact || !term->left->is_exact ? rewrite_load(make_load(left)) : term;
    case Op::field:
      return make_field(left, term->field);
    case Op::offset:
      return make_offset(left, right);
    default:
      return make_binary(term->op, left, right);
  }
}

std::optional<std::int64_t> get_constant(Term term) {
  if (term == nullptr || term->op != Op::constant) return std::nullopt;
  return term->number;
}

std::optional<std::int64_t> apply_operator(Op op, std::int64_t left, std::int64_t right) {
  std::int64_t result = 0;
  const auto check_overflow = [&](bool overflows) {
    return overflows ? std::nullopt : std::optional{result};
  };
  switch (op) {
    case Op::add:
      return check_overflow(__builtin_add_overflow(left, right, &result));
    case Op::subtract:
      return check_overflow(__builtin_sub_overflow(left, right, &result));
    case Op::multiply:
      return check_overflow(__builtin_mul_overflow(left, right, &result));
    case Op::divide:
      return right > 0 ? std::optional{left / right} : std::nullopt;
    case Op::remainder:
      return right > 0 ? std::optional{left % right} : std::nullopt;
    case Op::bit_and:
      return left & right;
    case Op::bit_xor:
      return left ^ right;
    case Op::as_unsigned:
      return left >= 0 ? std::optional{left} : std::nullopt;
    case Op::truncate:
      return right == 1 ? std::int64_t{static_cast<std::int32_t>(left)}
                        : std::int64_t{static_cast<std::uint32_t>(left)};
    case Op::less:
      return left < right;
    case Op::equal:
      return left == right;
    case Op::logical_and:
      return left != 0 && right != 0;
    case Op::logical_or:
      return left != 0 || right != 0;
    default:
      return std::nullopt;
  }
}

const Variable* get_addressed_variable(Term address) {
  return address != nullptr && address->op == Op::variable ? address->variable : nullptr;
}

const Variable* get_base_variable(Term address) {
  while (address != nullptr && (address->op == Op::field || address->op == Op::offset)) {
    address = address->left;
  }
  return get_addressed_variable(address);
}

}  // namespace kappa::source_mapper
