#include "source-mapper/ir/program.h"

#include <algorithm>

namespace kappa::source_mapper {

Access rewrite_access(const Access& access, Terms& terms,
                      const std::function<Term(Term)>& rewrite) {
  Term bytes = rewrite(access.bytes);
  if (bytes == nullptr && access.bytes != nullptr) bytes = terms.get_unbounded_size();
  const Term address = rewrite(access.address);
  return {address != nullptr ? address : terms.make_unknown_pointer(), bytes, access.is_write,
          access.line};
}

Access make_inexact_access(const Access& access, Terms& terms) {
  return rewrite_access(access, terms, [&](Term term) {
    return terms.rewrite_loads(term, [&](Term load) { return terms.make_inexact(load); });
  });
}

const Clause* Directive::find_clause(Clause::Kind kind) const {
  const auto entry = std::ranges::find(clauses, kind, &Clause::kind);
  return entry == clauses.end() ? nullptr : &*entry;
}

bool Directive::has_leaf(Kind kind) const { return std::ranges::contains(leaves, kind); }

bool Directive::ends_in_barrier() const {
  if (has_kind(Kind::barrier)) return true;
  const bool is_worksharing = get_outermost_leaf() == Kind::for_loop || has_kind(Kind::sections) ||
                              has_kind(Kind::single) || has_kind(Kind::scope);
  return is_worksharing && find_clause(Clause::Kind::nowait) == nullptr;
}

Directive::Kind parse_directive_kind(std::string_view keyword) {
  using enum Directive::Kind;
  static const std::map<std::string_view, Directive::Kind> kinds{
      {"atomic", atomic},         {"barrier", barrier},   {"critical", critical},
      {"distribute", distribute}, {"flush", flush},       {"for", for_loop},
      {"loop", generic_loop},     {"masked", masked},     {"master", master},
      {"ordered", ordered},       {"parallel", parallel}, {"scope", scope},
      {"section", section},       {"sections", sections}, {"simd", simd},
      {"single", single},         {"target", target},     {"task", task},
      {"taskgroup", taskgroup},   {"taskloop", taskloop}, {"taskwait", taskwait},
      {"taskyield", taskyield},   {"teams", teams}};
  const auto entry = kinds.find(keyword);
  return entry != kinds.end() ? entry->second : other;
}

const Function* Program::find_function(const std::string& key) const {
  const auto entry = functions.find(key);
  return entry == functions.end() ? nullptr : entry->second.get();
}

const Function* Program::find_callee(const Call& call) const {
  return call.target == Call::Target::user && !call.is_inlined ? find_function(call.key) : nullptr;
}

bool is_within(const Statement& inner, const Statement& outer) {
  for (const Statement* ancestor = &inner; ancestor != nullptr; ancestor = ancestor->parent) {
    if (ancestor == &outer) return true;
  }
  return false;
}

std::size_t get_child_index(const Statement& statement) {
  return &statement - statement.parent->children.data();
}

const Statement* find_enclosing_directive(const Statement& statement, Directive::Kind kind) {
  for (const Statement* ancestor = &statement; ancestor != nullptr; ancestor = ancestor->parent) {
    if (ancestor->directive && ancestor->directive->has_leaf(kind)) return ancestor;
  }
  return nullptr;
}

Term find_argument_value(const Call& call, const Function& callee, const Variable* parameter) {
  const auto index = static_cast<std::size_t>(std::ranges::find(callee.parameters, parameter) -
                                              callee.parameters.begin());
  return index < callee.parameters.size() && index < call.arguments.size()
             ? call.arguments[index].value
             : nullptr;
}

const Statement* find_control_transfer(const Statement& statement, bool in_loop, bool in_switch) {
  using Kind = Statement::Kind;
  const bool transfers_control =
      statement.kind == Kind::exit_function || statement.kind == Kind::jump ||
      (statement.kind == Kind::label && !(in_switch && statement.declared_names.empty())) ||
      (statement.kind == Kind::exit_loop && !in_loop && !in_switch) ||
      (statement.kind == Kind::next_iteration && !in_loop);
  if (transfers_control) return &statement;
  const bool is_switch =
      statement.kind == Kind::switch_or_try && (statement.side_effects & catches) == 0;
  for (const Statement& child : statement.children) {
    if (const auto* transfer = find_control_transfer(child, in_loop || statement.kind == Kind::loop,
                                                     in_switch || is_switch))
      return transfer;
  }
  return nullptr;
}

const Statement* find_enclosing_update(const Statement& statement) {
  if (statement.update) return &statement;
  const Statement* outer = statement.parent;
  while (outer != nullptr && outer->kind == Statement::Kind::block) outer = outer->parent;
  return outer != nullptr && outer->update ? outer : nullptr;
}

bool declares_variable(const Statement& statement, const Variable* variable) {
  return std::ranges::contains(statement.declared_variables, variable) ||
         std::ranges::any_of(statement.children, [&](const Statement& child) {
           return declares_variable(child, variable);
         });
}

namespace {

bool has_entry_label(const Statement& statement, bool in_switch) {
  if (statement.kind == Statement::Kind::label && (!in_switch || !statement.declared_names.empty()))
    return true;
  in_switch |=
      statement.kind == Statement::Kind::switch_or_try && (statement.side_effects & catches) == 0;
  return std::ranges::any_of(statement.children, [&](const Statement& child) {
    return has_entry_label(child, in_switch);
  });
}

}  // namespace

bool has_entry_label(const Statement& statement) { return has_entry_label(statement, false); }

const Statement& strip_blocks(const Statement& statement) {
  const Statement* inner = &statement;
  while (inner->kind == Statement::Kind::block && inner->children.size() == 1 &&
         inner->calls.empty())
    inner = inner->children.data();
  return *inner;
}

}  // namespace kappa::source_mapper
