// Turns critical sections that each make one update into a reduction, or into atomic updates.
#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include <algorithm>

#include "recommender/legality/blocker_text.h"
#include "recommender/legality/team.h"
#include "recommender/rewrite/statement_source.h"
#include "recommender/statement_description.h"
#include "recommender/statement_lookup.h"
#include "recommender/transformation.h"

namespace kappa::recommender {
namespace {

using Reason = Blocker::Kind;

constexpr Blocker::Remedy lock_remedy = Blocker::Remedy::check_lock;

using CriticalSections = std::vector<const source_mapper::Statement*>;

const source_mapper::Statement& get_section_body(const source_mapper::Statement& section) {
  return source_mapper::strip_blocks(section.children[0]);
}

CriticalSections find_critical_sections(TransformContext& context, const std::string& label) {
  CriticalSections sections;
  for (const auto& [key, function] : context.code.get_program().functions) {
    source_mapper::walk_statements(function->body, [&](const source_mapper::Statement& nested) {
      if (nested.directive &&
          nested.directive->has_kind(source_mapper::Directive::Kind::critical) &&
          nested.directive->label == label)
        sections.push_back(&nested);
    });
  }
  return sections;
}

bool may_access_cells(TransformContext& context, const source_mapper::AccessSite& site,
                      const source_mapper::Cells& cells) {
  source_mapper::PointsTo& pointers = context.get_effects().get_points_to();
  return pointers.may_overlap(pointers.get_accessed_cells(*site.access), cells);
}

// An atomic update protects only its target, so the rest must need no protection.
std::optional<Blocker> check_single_update(TransformContext& context,
                                           const source_mapper::Statement& section,
                                           const CriticalSections& same_lock_sections) {
  const source_mapper::Statement& body = get_section_body(section);
  const source_mapper::Statement& block = section.children[0];
  if (!body.update || !body.update->has_atomic_form || body.is_from_macro || block.is_from_macro ||
      (&body != &block && body.parent != &block))
    return Blocker{Reason::compound_section, lock_remedy, &section};
  if (auto blocker = check_clauses(section, lock_remedy)) return blocker;
  if (auto blocker =
          check_forbidden_effects(context, body,
                                  ~(source_mapper::computes | source_mapper::may_throw_bad_alloc |
                                    source_mapper::catches | source_mapper::varies_by_process),
                                  lock_remedy))
    return blocker;
  source_mapper::PointsTo& pointers = context.get_effects().get_points_to();
  std::array<int, 2> remaining_uses{body.update->target_read_count, 1};  // reads and writes
  for (const source_mapper::AccessSite& site :
       context.get_effects().get_summary(body).access_sites) {
    if (site.access->address == body.update->target &&
        source_mapper::is_within(*site.statement, body) &&
        remaining_uses[site.access->is_write ? 1 : 0]-- > 0)
      continue;
    if (source_mapper::is_frame_local(site) &&
        (!source_mapper::is_within(*site.statement, body) ||
         source_mapper::get_base_variable(site.access->address)->kind ==
             source_mapper::Variable::Kind::temporary))
      continue;
    if (site.access->is_write) return Blocker{Reason::multiple_writes, lock_remedy, &section};
    for (const source_mapper::Statement* other : same_lock_sections) {
      if (pointers.may_overlap(pointers.get_accessed_cells(*site.access),
                               context.get_effects().get_summary(*other).written_cells))
        return Blocker{Reason::protected_operand, lock_remedy, &section};
    }
  }
  return check_directive_editable(context, section);
}

// Atomic and critical do not exclude each other, so all sections that touch the target change.
std::optional<Blocker> collect_sections_to_change(TransformContext& context,
                                                  const source_mapper::Statement& target_section,
                                                  CriticalSections& changed_sections) {
  const CriticalSections same_lock_sections =
      find_critical_sections(context, target_section.directive->label);
  if (auto blocker = check_single_update(context, target_section, same_lock_sections))
    return blocker;
  source_mapper::PointsTo& pointers = context.get_effects().get_points_to();
  const bool is_function_local = std::ranges::all_of(
      context.get_effects().get_summary(target_section).access_sites,
      [&](const source_mapper::AccessSite& site) {
        return source_mapper::is_frame_local(site) &&
               !pointers.is_escaped(source_mapper::get_base_variable(site.access->address));
      });
  if (!context.code.is_closed() && !is_function_local)
    return Blocker{Reason::open_program, lock_remedy, &target_section, nullptr,
                   "of its critical sections"};
  changed_sections = {&target_section};
  for (const source_mapper::Statement* instance : find_instantiations(context, target_section)) {
    if (auto blocker = check_single_update(context, *instance, same_lock_sections)) return blocker;
    changed_sections.push_back(instance);
  }
  for (std::size_t index = 0; index < changed_sections.size(); ++index) {
    const source_mapper::Cells target =
        pointers.get_accessed_cells({get_section_body(*changed_sections[index]).update->target,
                                     context.get_terms().make_constant(1)});
    for (const source_mapper::Statement* other : same_lock_sections) {
      const source_mapper::ModRefSummary& summary = context.get_effects().get_summary(*other);
      const bool is_involved =
          summary.has_side_effect(source_mapper::unknown_code) ||
          std::ranges::contains(find_instantiations(context, *changed_sections[index]), other) ||
          std::ranges::any_of(summary.access_sites, [&](const source_mapper::AccessSite& site) {
            return may_access_cells(context, site, target);
          });
      if (!is_involved || std::ranges::contains(changed_sections, other)) continue;
      if (auto blocker = check_single_update(context, *other, same_lock_sections)) return blocker;
      changed_sections.push_back(other);
    }
    // A critical section also flushes, which a thread that polls the target may rely on.
    for (const source_mapper::AccessSite& site :
         context.get_effects().get_program_summary().access_sites) {
      const bool is_polling =
          source_mapper::find_enclosing_directive(
              *site.statement, source_mapper::Directive::Kind::atomic) != nullptr ||
          (site.statement->side_effects & source_mapper::synchronises) != 0;
      if (is_polling && may_access_cells(context, site, target))
        return Blocker{Reason::polled_target, lock_remedy, site.statement};
    }
  }
  return std::nullopt;
}

// Whether a section of `changed_sections` is all that uses the target in `region`, as a reduction
// needs.
bool is_only_reduced(TransformContext& context, const source_mapper::Statement& region,
                     const CriticalSections& changed_sections) {
  const source_mapper::Update& update = *get_section_body(*changed_sections[0]).update;
  const source_mapper::Variable* variable = source_mapper::get_addressed_variable(update.target);
  const source_mapper::Cells& target =
      context.get_effects().get_points_to().get_targets(update.target);
  bool is_redeclared = false;
  // Any other use of the name, such as `&total`, would mean the thread's copy.
  bool is_named_elsewhere = false;
  source_mapper::walk_statements(region, [&](const source_mapper::Statement& nested) {
    is_named_elsewhere |=
        std::ranges::contains(nested.referenced_names, variable->name) &&
        !std::ranges::contains(changed_sections,
                               source_mapper::find_enclosing_directive(
                                   nested, source_mapper::Directive::Kind::critical));
    is_redeclared |= std::ranges::contains(nested.declared_names, variable->name) ||
                     find_sharing_clause(variable, nested) != nullptr;
  });
  return !is_redeclared && !is_named_elsewhere &&
         std::ranges::all_of(
             context.get_effects().get_summary(region).access_sites,
             [&](const source_mapper::AccessSite& site) {
               if (!may_access_cells(context, site, target)) return true;
               const source_mapper::Statement* section = source_mapper::find_enclosing_directive(
                   *site.statement, source_mapper::Directive::Kind::critical);
               if (!std::ranges::contains(changed_sections, section) ||
                   !source_mapper::is_within(*section, region))
                 return false;
               const source_mapper::Update& other = *get_section_body(*section).update;
               return other.target == update.target && other.operation == update.operation &&
                      !other.converts_operand &&
                      source_mapper::find_enclosing_directive(
                          *section, source_mapper::Directive::Kind::parallel) == &region;
             });
}

// Whether `statement` assigns only literals and the limits of a type.
bool assigns_constant(const source_mapper::Statement& statement) {
  const auto is_limit = [](const source_mapper::Call& call) {
    return call.name.starts_with("__builtin_inf") || call.name.starts_with("__builtin_huge_val") ||
           (call.scope == "std::numeric_limits" && call.name != "quiet_NaN");
  };
  return std::ranges::all_of(statement.accesses, &source_mapper::Access::is_write) &&
         std::ranges::all_of(statement.calls, is_limit);
}

// A reduction combines its identity into the target. That loses an initial NaN in a maximum or a
// minimum, and the sign of an initial zero in a sum.
bool may_lose_initial_value(TransformContext& context, const source_mapper::Statement& region,
                            const CriticalSections& changed_sections) {
  const source_mapper::Update& update = *get_section_body(*changed_sections[0]).update;
  if (!update.is_floating_point || update.operation == "*") return false;
  const source_mapper::Cells& target =
      context.get_effects().get_points_to().get_targets(update.target);
  for (std::size_t index = source_mapper::get_child_index(region);
       region.parent->kind == source_mapper::Statement::Kind::block && index-- > 0;) {
    const source_mapper::Statement& earlier = region.parent->children[index];
    const source_mapper::ModRefSummary& summary = context.get_effects().get_summary(earlier);
    if (source_mapper::has_entry_label(earlier) ||
        summary.has_side_effect(source_mapper::unknown_code))
      break;
    if (!context.get_effects().get_points_to().may_overlap(summary.written_cells, target)) continue;
    if (earlier.kind == source_mapper::Statement::Kind::simple && earlier.children.empty() &&
        assigns_constant(earlier))
      return false;
    break;
  }
  return source_mapper::get_addressed_variable(update.target)->kind ==
             source_mapper::Variable::Kind::parameter ||
         std::ranges::any_of(
             context.get_effects().get_program_summary().access_sites,
             [&](const source_mapper::AccessSite& site) {
               return site.access->is_write && may_access_cells(context, site, target) &&
                      !std::ranges::contains(
                          changed_sections,
                          source_mapper::find_enclosing_directive(
                              *site.statement, source_mapper::Directive::Kind::critical)) &&
                      !assigns_constant(*site.statement);
             });
}

// Returns the parallel region whose directive can take the reduction clause, or null.
const source_mapper::Statement* find_reduction_region(TransformContext& context,
                                                      const CriticalSections& changed_sections) {
  source_mapper::EffectAnalysis& effects = context.get_effects();
  const source_mapper::Variable* variable =
      source_mapper::get_addressed_variable(get_section_body(*changed_sections[0]).update->target);
  const source_mapper::Statement* region = source_mapper::find_enclosing_directive(
      *changed_sections[0], source_mapper::Directive::Kind::parallel);
  if (variable == nullptr || region == nullptr ||
      source_mapper::find_enclosing_directive(
          *region->parent, source_mapper::Directive::Kind::parallel) != nullptr ||
      check_directive_editable(context, *region) || check_region(context, *region, lock_remedy) ||
      is_private(variable, *changed_sections[0], *region) ||
      !find_instantiations(context, *region).empty() ||
      effects.get_summary(*region).functions.contains(region->function) ||
      !std::ranges::all_of(region->directive->clauses, [](const source_mapper::Clause& clause) {
        return !clause.is_implicit;
      })) {
    return nullptr;
  }
  // Concurrent teams would combine their results into one variable with no lock.
  const bool is_unescaped_local = variable->is_automatic() &&
                                  variable->function_key == region->function->key &&
                                  !effects.get_points_to().is_escaped(variable);
  const bool may_have_other_teams =
      !context.code.is_closed() ||
      effects.get_program_summary().has_side_effect(source_mapper::starts_threads) ||
      effects.may_run_in_parallel(*region);
  if (may_have_other_teams &&
      (!is_unescaped_local || effects.get_points_to().is_pointed_to(variable)))
    return nullptr;
  return is_only_reduced(context, *region, changed_sections) &&
                 !may_lose_initial_value(context, *region, changed_sections)
             ? region
             : nullptr;
}

// Replaces the directive of `section` by `atomic`, or removes it. The braces stay where the section
// is the arm or body of another statement, so that no `else` binds to another `if`.
Replacement rewrite_section(TransformContext& context, const source_mapper::Statement& section,
                            bool uses_atomic) {
  const SourceText text = get_source_text(context, section);
  const source_mapper::Statement& block = section.children[0];
  const bool drops_braces =
      block.kind == source_mapper::Statement::Kind::block &&
      (uses_atomic || section.parent->kind == source_mapper::Statement::Kind::block);
  const std::string indent = text.get_indent(block.span.begin);
  std::string body = text.get_substring(block.span);
  if (drops_braces) {
    const source_mapper::ByteRange inner_range{block.span.begin + 1, block.span.end - 1};
    body = absl::StrReplaceAll(
        absl::StripAsciiWhitespace(text.get_substring(inner_range)),
        {{"\n" + text.get_indent(get_section_body(section).span.begin), "\n" + indent}});
    const bool ends_in_comment =
        text.get_substring({get_section_body(section).span.end, inner_range.end}).contains("//");
    if (ends_in_comment &&
        !text.get_text().substr(section.span.end).starts_with(text.get_newline()))
      body += text.get_newline() + indent;
  }
  const source_mapper::Directive& directive = *section.directive;
  const std::size_t name_end =
      directive.clauses.empty() ? directive.name_span.end : directive.clauses.back().span.end;
  const std::string gap = text.get_substring({name_end, block.span.begin});
  if (uses_atomic)
    return text.make_replacement({directive.name_span.begin, section.span.end},
                                 "atomic" + gap + body);
  return text.make_replacement(
      {section.span.begin - text.get_indent(section.span.begin).size(), section.span.end},
      indent + std::string{absl::StripLeadingAsciiWhitespace(gap)} + body);
}

std::vector<Hint> convert_critical_to_atomic(TransformContext& context,
                                             const pattern_rules::Finding& finding,
                                             const pattern_rules::Advice& advice) {
  const auto construct = find_construct(context, finding.path);
  if (!construct || !construct->statement->directive ||
      !construct->statement->directive->has_kind(source_mapper::Directive::Kind::critical))
    return {};
  prepare_proof(context, finding.path);
  const source_mapper::Statement& target_section = *construct->statement;
  Hint hint{.id = advice.id, .text = advice.text, .scenario = advice.scenario};
  CriticalSections changed_sections;
  auto blocker = check_all_instances(
      context, target_section, [&](const source_mapper::Statement& instantiation) {
        return &instantiation == &target_section
                   ? collect_sections_to_change(context, target_section, changed_sections)
                   : std::nullopt;
      });
  const source_mapper::Statement* region =
      blocker ? nullptr : find_reduction_region(context, changed_sections);
  for (const source_mapper::Statement* section : changed_sections) {
    if (blocker) break;
    const source_mapper::Update& update = *get_section_body(*section).update;
    if (region == nullptr &&
        get_section_body(*section).kind != source_mapper::Statement::Kind::simple)
      blocker = {Reason::no_atomic_form, lock_remedy, section, nullptr,
                 quote_expression(update.target_text)};
    // Only the directive's own line may be a preprocessor line.
    if (get_source_text(context, *section)
            .get_substring({section->directive->span.end, section->span.end})
            .contains('#'))
      blocker = {Reason::preprocessor_line, Blocker::Remedy::edit_each_configuration, section};
  }
  if (blocker) {
    hint.remarks.push_back(make_blocker_remark(context, *blocker, target_section));
    reject_patch(context, hint, *blocker, &target_section);
    return {hint};
  }
  const source_mapper::Update& update = *get_section_body(target_section).update;
  if (hint.scenario.empty())
    hint.scenario = {{.kind = analysis::Edit::Kind::drop_wait, .paths = {finding.path}}};
  if (region != nullptr) {
    const std::string clause =
        fmt::format("reduction({}:{})", update.operation, update.target_text);
    hint.text = fmt::format(
        "Drop the critical section at line {}, and add `{}` to the directive at line {}.",
        target_section.line, clause, region->line);
    if (update.is_floating_point && !update.operation.starts_with('m'))
      hint.text +=
          " The floating-point terms are then combined in another order, which can change the last "
          "digits.";
    hint.replacements.push_back(
        get_source_text(context, *region).append_clause(*region->directive, clause));
    hint.proof_ranges.push_back(make_source_range(context, *region, *region));
    std::erase_if(changed_sections, [&](const source_mapper::Statement* section) {
      return !source_mapper::is_within(*section, *region);
    });
  } else {
    hint.text =
        fmt::format("Make the update of {} at line {} `atomic` in place of `critical`{}.",
                    quote_expression(update.target_text), get_section_body(target_section).line,
                    changed_sections.size() > 1 ? ", and every other update of it too" : "");
  }
  hint.remarks.push_back(make_remark(
      context, get_section_body(target_section),
      fmt::format("the section only updates {}", quote_expression(update.target_text))));
  for (const source_mapper::Statement* section : changed_sections) {
    const SourceRange range = make_source_range(context, *section, *section);
    if (std::ranges::any_of(hint.replacements, [&](const Replacement& edit) {
          return edit.file == range.file && edit.offset + edit.length == range.end;
        }))
      continue;
    hint.replacements.push_back(rewrite_section(context, *section, region == nullptr));
    hint.proof_ranges.push_back(range);
  }
  return {hint};
}

}  // namespace

const Transformation critical_to_atomic_transformation{
    .id = "critical-to-atomic", .generate_hints = convert_critical_to_atomic};

}  // namespace kappa::recommender
