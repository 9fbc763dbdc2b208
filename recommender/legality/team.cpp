#include "recommender/legality/team.h"

#include <algorithm>

#include "recommender/rewrite/statement_source.h"
#include "recommender/statement_description.h"
#include "recommender/statement_lookup.h"

namespace kappa::recommender {

const source_mapper::Statement* prepare_worksharing_construct(TransformContext& context,
                                                              model::CallPathId path,
                                                              bool accepts_any_worksharing) {
  const auto construct = find_construct(context, path);
  const source_mapper::Statement* statement =
      construct && construct->call == nullptr ? construct->statement : nullptr;
  if (accepts_any_worksharing && statement != nullptr && statement->directive &&
      (statement->directive->has_leaf(source_mapper::Directive::Kind::single) ||
       statement->directive->has_leaf(source_mapper::Directive::Kind::sections))) {
    prepare_proof(context, path);
    return statement;
  }
  // A barrier directive may end a loop that has `nowait`.
  if (statement != nullptr && statement->directive &&
      statement->directive->has_kind(source_mapper::Directive::Kind::barrier) &&
      source_mapper::get_child_index(*statement) > 0) {
    const source_mapper::Statement* previous = statement - 1;
    if (previous->directive &&
        previous->directive->find_clause(source_mapper::Clause::Kind::nowait) != nullptr)
      statement = previous;
  }
  // A loop that ends its region may have no barrier but the region's.
  while (statement != nullptr &&
         !(statement->directive &&
           statement->directive->has_leaf(source_mapper::Directive::Kind::for_loop))) {
    const bool is_wrapper = statement->kind == source_mapper::Statement::Kind::block ||
                            (statement->directive && statement->directive->has_kind(
                                                         source_mapper::Directive::Kind::parallel));
    statement = is_wrapper && !statement->children.empty() ? &statement->children.back() : nullptr;
  }
  if (statement == nullptr || statement->children.empty() ||
      statement->children[0].children.empty())
    return nullptr;
  prepare_proof(context, path);
  return statement;
}

const source_mapper::Clause* find_sharing_clause(const source_mapper::Variable* variable,
                                                 const source_mapper::Statement& directive) {
  if (!directive.directive) return nullptr;
  const source_mapper::Clause* result = nullptr;
  for (const source_mapper::Clause& clause : directive.directive->clauses) {
    const bool sets_sharing = clause.kind >= source_mapper::Clause::Kind::shared &&
                              clause.kind <= source_mapper::Clause::Kind::reduction;
    // A variable may be both firstprivate and lastprivate.
    if ((sets_sharing || clause.kind == source_mapper::Clause::Kind::linear) &&
        std::ranges::contains(clause.variables, variable) &&
        (result == nullptr || clause.kind == source_mapper::Clause::Kind::lastprivate))
      result = &clause;
  }
  return result;
}

int get_collapse_count(const source_mapper::Directive& directive) {
  const source_mapper::Clause* collapse =
      directive.find_clause(source_mapper::Clause::Kind::collapse);
  return collapse != nullptr ? collapse->loop_count : 1;
}

bool is_private(const source_mapper::Variable* variable, const source_mapper::Statement& statement,
                const source_mapper::Statement& region) {
  if (variable == nullptr) return false;
  if (variable->is_thread_local) return true;
  if (!source_mapper::is_within(statement, region))
    return variable->is_automatic() && variable->function_key == statement.function->key &&
           statement.function != region.function;
  if (variable->kind == source_mapper::Variable::Kind::temporary) {
    bool is_created_inside = false;
    source_mapper::walk_statements(region, [&](const source_mapper::Statement& nested) {
      is_created_inside |=
          std::ranges::contains(nested.accesses, variable, [](const source_mapper::Access& access) {
            return source_mapper::get_base_variable(access.address);
          });
    });
    return is_created_inside;
  }
  for (const source_mapper::Statement* inner = &statement; inner != &region;
       inner = inner->parent) {
    const source_mapper::Statement& parent = *inner->parent;
    const source_mapper::Clause* clause = find_sharing_clause(variable, parent);
    if (clause != nullptr && clause->kind != source_mapper::Clause::Kind::shared) return true;
    if (!parent.directive || !parent.directive->has_leaf(source_mapper::Directive::Kind::for_loop))
      continue;
    const source_mapper::Statement* loop = inner;
    for (int level = get_collapse_count(*parent.directive); level > 0 && loop->counter; --level) {
      if (loop->counter->variable == variable) return true;
      loop = &source_mapper::strip_blocks(loop->children.back());
    }
  }
  return source_mapper::declares_variable(region, variable);
}

std::optional<Blocker> check_directive_editable(TransformContext& context,
                                                const source_mapper::Statement& statement) {
  const source_mapper::Directive& directive = *statement.directive;
  source_mapper::Statement header;
  header.function = statement.function;
  header.span = directive.span;
  header.is_from_macro =
      directive.name_span.empty() ||
      std::ranges::any_of(directive.clauses, [](const source_mapper::Clause& clause) {
        return !clause.is_implicit && clause.span.empty();
      });
  auto blocker = check_editable(context, header);
  if (blocker) blocker->statement = &statement;
  return blocker;
}

std::optional<Blocker> check_clauses(const source_mapper::Statement& statement,
                                     Blocker::Remedy remedy) {
  const std::vector<source_mapper::Clause>& clauses = statement.directive->clauses;
  const auto unmodelled = std::ranges::find_if_not(clauses, &source_mapper::Clause::is_modelled);
  const source_mapper::Clause* clause = unmodelled != clauses.end() ? &*unmodelled : nullptr;
  if (clause == nullptr && (statement.side_effects & source_mapper::unknown_code) == 0)
    return std::nullopt;
  const std::string name =
      clause == nullptr ? "a form"
                        : quote_expression(clause->text.empty() ? clause->name : clause->text);
  return Blocker{Blocker::Kind::unmodelled_directive, remedy, &statement, nullptr, name};
}

std::optional<Blocker> check_all_instances(
    TransformContext& context, const source_mapper::Statement& statement,
    const std::function<std::optional<Blocker>(const source_mapper::Statement&)>& check) {
  if (statement.function->has_unknown_effects) return check_editable(context, statement);
  if (auto blocker = check(statement)) return blocker;
  for (const source_mapper::Statement* instance : find_instantiations(context, statement)) {
    if (auto blocker = check(*instance)) return blocker;
  }
  return check_directive_editable(context, statement);
}

std::optional<Blocker> check_forbidden_effects(TransformContext& context,
                                               const source_mapper::Statement& statement,
                                               std::uint32_t side_effects, Blocker::Remedy remedy) {
  for (const auto& [side_effect, witness] :
       context.get_effects().get_summary(statement).side_effects) {
    if ((side_effects & side_effect) != 0)
      return Blocker{.kind = Blocker::Kind::side_effect,
                     .remedy = remedy,
                     .statement = witness.statement,
                     .side_effect = side_effect};
  }
  return std::nullopt;
}

std::optional<Blocker> check_region(TransformContext& context,
                                    const source_mapper::Statement& region,
                                    Blocker::Remedy remedy) {
  if (auto blocker = check_clauses(region, remedy)) return blocker;
  if (region.directive->get_outermost_leaf() != source_mapper::Directive::Kind::parallel ||
      region.children.empty())
    return Blocker{Blocker::Kind::unmodelled_directive, remedy, &region, nullptr, "a form"};
  return check_forbidden_effects(
      context, region.children[0],
      source_mapper::unknown_code | source_mapper::creates_tasks | source_mapper::cancels, remedy);
}

}  // namespace kappa::recommender
