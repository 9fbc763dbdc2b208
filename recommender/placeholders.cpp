#include "recommender/placeholders.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>

#include "base/system_files.h"
#include "base/text/function_names.h"
#include "recommender/statement_description.h"
#include "recommender/statement_lookup.h"

namespace kappa::recommender {
namespace {

bool is_known_path(model::CallPathId path) {
  return path != base::none<model::CallPathId> && path != model::root_call_path;
}

// Returns the innermost ancestor of `path` that is not a sample in a library, which the user cannot
// change.
model::CallPathId find_user_code(const model::Trace& trace, model::CallPathId path) {
  for (model::CallPathId ancestor = path; is_known_path(ancestor);
       ancestor = trace.paths[ancestor].parent) {
    const model::Region& region = trace.get_region(ancestor);
    if (!region.is_sampled ||
        (region.line > 0 && !base::is_system_file(region.file) && !region.name.starts_with("__")))
      return ancestor;
  }
  return path;
}

std::string format_function_name(const std::string& name) {
  return name.ends_with("()") || name.contains("+0x") ? name : name + "()";
}

std::string format_region_name(TransformContext& context, model::CallPathId path) {
  const model::Region& region = context.trace.get_region(path);
  if (region.role == model::Role::omp_idle) return "the serial code before the parallel region";
  if (region.openmp.is_directive()) return "the `" + region.openmp.title + "`";
  if (region.role != model::Role::user) return region.name;
  const std::string base_name = base::get_plain_name(region.name);
  return format_function_name(base_name.starts_with("operator") ? base::get_scoped_name(region.name)
                                                                : base_name);
}

std::string format_caller_name(TransformContext& context, model::CallPathId path) {
  while (is_known_path(path)) {
    path = context.trace.paths[path].parent;
    if (is_known_path(path) && context.trace.get_region(path).role == model::Role::user)
      return format_region_name(context, path);
  }
  return "its caller";
}

// Returns a phrase such as "smooth() at ring.c:15", or `fallback` if `path` is unknown.
std::string describe_call_path(TransformContext& context, model::CallPathId path,
                               const char* fallback) {
  if (!is_known_path(path)) return fallback;
  const auto source_location = context.sources.find_source_location(path);
  const std::string name = format_region_name(context, path);
  if (source_location && source_location->certainty == source_mapper::Certainty::function &&
      context.trace.get_region(path).role != model::Role::user) {
    return fmt::format("{} in {}()", name, base::get_plain_name(source_location->function));
  }
  return source_location
             ? fmt::format("{} at {}:{}", name, source_location->file, source_location->line)
             : name;
}

std::string describe_buffer(TransformContext& context, model::CallPathId path,
                            const char* fallback) {
  const auto source_location = context.sources.find_source_location(path);
  return source_location && !source_location->buffer.empty() && source_location->buffer != "NULL" &&
                 source_location->certainty != source_mapper::Certainty::candidate
             ? quote_expression(source_location->buffer)
             : fallback;
}

std::string format_loop_reference(const std::string& file, int line) {
  return fmt::format("the loop at {}:{}", file, line);
}

// Describes the innermost loop around the call or parallel region at `path`, or around its callers.
std::string describe_enclosing_loop(TransformContext& context, model::CallPathId path) {
  for (; is_known_path(path); path = context.trace.paths[path].parent) {
    const auto construct = find_construct(context, path);
    if (!construct) break;
    std::vector<const source_mapper::Statement*> statements{construct->statement};
    for (auto call = construct->call_chain.rbegin(); call != construct->call_chain.rend(); ++call)
      statements.push_back((*call)->statement);
    if (const source_mapper::Statement* region =
            model::is_openmp(context.trace.get_region(path).role)
                ? source_mapper::find_enclosing_directive(*statements[0],
                                                          source_mapper::Directive::Kind::parallel)
                : nullptr)
      statements[0] = region;
    for (const source_mapper::Statement* ancestor : statements) {
      while (ancestor != nullptr && !(ancestor->kind == source_mapper::Statement::Kind::loop &&
                                      (ancestor->side_effects & source_mapper::computes) != 0))
        ancestor = ancestor->parent;
      if (ancestor != nullptr)
        return format_loop_reference(get_relative_path(context, *ancestor), ancestor->line);
    }
  }
  return "the loop around it";
}

// Describes the loop in or around `cause` whose bound depends on the rank, or else the argument
// that does.
std::string describe_imbalanced_loop(TransformContext& context, model::CallPathId cause) {
  const source_mapper::Statement* cause_scope =
      is_known_path(cause) ? context.finder.find_scope(cause) : nullptr;
  if (cause_scope == nullptr) return describe_call_path(context, cause, "the work before it");
  const auto call = find_construct(context, cause);
  context.code.load_main();
  source_mapper::KnownValues& values = context.finder.get_known_values();
  std::vector<const source_mapper::Statement*> loops;
  source_mapper::walk_statements(*cause_scope, [&](const source_mapper::Statement& nested) {
    if (nested.kind == source_mapper::Statement::Kind::loop &&
        (nested.side_effects & source_mapper::computes) != 0)
      loops.push_back(&nested);
  });
  const std::size_t scope_loop_count = loops.size();
  for (const source_mapper::Statement* ancestor = call ? call->statement : nullptr;
       ancestor != nullptr; ancestor = ancestor->parent) {
    if (ancestor->kind == source_mapper::Statement::Kind::loop) loops.push_back(ancestor);
  }
  for (const source_mapper::Statement* loop : loops) {
    if (!loop->counter || !values.depends_on_rank(*loop)) continue;
    const std::string& bound = values.depends_on_rank(loop->condition) ? loop->counter->bound.text
                                                                       : loop->counter->start.text;
    return fmt::format("{} (its bound {} depends on the rank)",
                       format_loop_reference(get_relative_path(context, *loop), loop->line),
                       quote_expression(bound));
  }
  for (const source_mapper::Argument& argument : call && call->call != nullptr
                                                     ? call->call->arguments
                                                     : std::vector<source_mapper::Argument>{}) {
    if (argument.text.empty() || !values.depends_on_rank(argument.value)) continue;
    return fmt::format("{} (its argument {} depends on the rank)",
                       describe_call_path(context, cause, ""), quote_expression(argument.text));
  }
  const auto sibling_loop_count = std::count_if(
      loops.begin(), loops.begin() + scope_loop_count, [&](const source_mapper::Statement* loop) {
        return !source_mapper::is_within(*loop, *loops[0]);
      });
  if (scope_loop_count == 0 || sibling_loop_count > 0 ||
      context.trace.get_region(cause).role == model::Role::omp_explicit_barrier)
    return describe_call_path(context, cause, "");
  return fmt::format("{} in {}",
                     format_loop_reference(get_relative_path(context, *loops[0]), loops[0]->line),
                     context.trace.get_region(cause).role == model::Role::user
                         ? format_region_name(context, cause)
                         : format_function_name(cause_scope->function->name));
}

}  // namespace

model::CallPathId find_main_cause(const model::Trace& trace,
                                  const pattern_rules::Finding& finding) {
  if (finding.causes.empty()) return base::none<model::CallPathId>;
  const auto sum_cost_under = [&](model::CallPathId function) {
    model::Ticks sum = 0;
    for (const pattern_rules::Cause& cause : finding.causes)
      sum += trace.paths.is_within(cause.path, function) ? cause.cost : 0;
    return sum;
  };
  const auto is_function = [&](model::CallPathId path) {
    return is_known_path(path) && trace.get_region(path).role == model::Role::user;
  };
  model::CallPathId best = find_user_code(trace, finding.causes[0].path);
  model::Ticks best_cost = finding.causes[0].cost;
  constexpr int max_caller_depth = 16;
  model::CallPathId caller = best;
  for (int depth = 0;
       depth < max_caller_depth && is_function(caller) && best_cost < finding.lost_time / 2;
       ++depth) {
    if (trace.paths.is_within(finding.path, caller)) break;
    if (const model::Ticks cost = sum_cost_under(caller); cost > best_cost + best_cost / 2) {
      best = caller;
      best_cost = cost;
    }
    caller = trace.paths[caller].parent;
  }
  return best;
}

std::string fill_placeholders(TransformContext& context, std::string text,
                              const pattern_rules::Finding& finding, model::CallPathId main_loop) {
  const model::CallPathId cause = find_main_cause(context.trace, finding);
  const auto find_finding_location = [&] {
    return context.sources.find_source_location(finding.path);
  };
  const std::pair<std::string, std::function<std::string()>> expanders[] = {
      {"{call}",
       [&] {
         return is_known_path(finding.path) ? format_region_name(context, finding.path)
                                            : "the call";
       }},
      {"{function}",
       [&] {
         return find_finding_location() && !find_finding_location()->function.empty()
                    ? format_function_name(base::get_plain_name(find_finding_location()->function))
                    : format_caller_name(context, finding.path);
       }},
      {"{line}",
       [&] {
         return find_finding_location() ? fmt::format("{}:{}", find_finding_location()->file,
                                                      find_finding_location()->line)
                                        : "an unknown line";
       }},
      {"{buffer}",
       [&] {
         return describe_buffer(context,
                                finding.start_path != base::none<model::CallPathId>
                                    ? finding.start_path
                                    : finding.path,
                                "the buffer");
       }},
      {"{loop}", [&] { return describe_enclosing_loop(context, finding.path); }},
      {"{partner}",
       [&] { return describe_call_path(context, finding.partner_path, "the partner's call"); }},
      {"{partner_buffer}",
       [&] { return describe_buffer(context, finding.partner_path, "the partner's buffer"); }},
      {"{cause}", [&] { return describe_call_path(context, cause, "the work before it"); }},
      {"{cause_loop}", [&] { return describe_imbalanced_loop(context, cause); }},
      {"{main_loop}", [&] {
         const auto loop = context.sources.find_loop_location(main_loop);
         return loop ? format_loop_reference(loop->file, loop->line) : "the main loop";
       }}};
  for (std::size_t offset = text.find('{'); offset != std::string::npos;
       offset = text.find('{', offset)) {
    const auto* expander = std::ranges::find_if(expanders, [&](const auto& entry) {
      return text.compare(offset, entry.first.size(), entry.first) == 0;
    });
    if (expander == std::end(expanders)) {
      ++offset;
      continue;
    }
    std::string expansion = expander->second();
    if (const std::size_t location_offset = expansion.find("() at ");
        location_offset != std::string::npos && text.rfind(expansion, offset) != std::string::npos)
      expansion.resize(location_offset + 2);  // the text already has its file and line
    const bool opens_sentence =
        offset == 0 || (offset >= 2 && text.compare(offset - 2, 2, ". ") == 0);
    if (opens_sentence && expansion.starts_with("the ")) expansion[0] = 'T';
    text.replace(offset, expander->first.size(), expansion);
    offset += expansion.size();
  }
  return text;
}

}  // namespace kappa::recommender
