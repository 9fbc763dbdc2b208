// Replaces the advice to parallelise serial work where that work makes calls whose order matters.
// It gives no patch.
#include <fmt/format.h>

#include "base/text/function_names.h"
#include "recommender/placeholders.h"
#include "recommender/statement_description.h"
#include "recommender/transformation.h"
#include "source-mapper/dependence/library_functions.h"

namespace kappa::recommender {
namespace {

// Returns the name of a library routine under `cause` in the trace whose calls depend on their
// order.
std::optional<std::string> find_traced_stateful_call(const model::Trace& trace,
                                                     const pattern_rules::Finding& finding,
                                                     model::CallPathId cause) {
  for (const pattern_rules::Cause& nested_cause : finding.causes) {
    if (!trace.paths.is_within(nested_cause.path, cause)) continue;
    for (model::CallPathId path = nested_cause.path; path != cause;
         path = trace.paths[path].parent) {
      const std::string name = base::get_plain_name(trace.get_region(path).name);
      const source_mapper::LibraryFunction* function =
          source_mapper::find_library_function("", name);
      if (model::is_io(trace.get_region(path).role) ||
          (function != nullptr &&
           (function->side_effects & source_mapper::uses_library_state) != 0))
        return name + "()";
    }
  }
  return std::nullopt;
}

// Finds a call that requires the iterations of a serial loop in `statement` to run in order.
std::optional<source_mapper::SideEffectSite> find_ordered_call(
    TransformContext& context, const source_mapper::Statement& statement) {
  if (statement.directive &&
      statement.directive->has_leaf(source_mapper::Directive::Kind::parallel))
    return std::nullopt;
  const source_mapper::ModRefSummary& summary = context.get_effects().get_summary(statement);
  if (statement.kind == source_mapper::Statement::Kind::loop && summary.directives.empty()) {
    for (const source_mapper::SideEffect side_effect :
         {source_mapper::uses_library_state, source_mapper::input_output,
          source_mapper::communicates}) {
      if (summary.has_side_effect(side_effect)) return summary.side_effects.at(side_effect);
    }
    return std::nullopt;
  }
  for (const source_mapper::Statement& child : statement.children) {
    if (auto witness = find_ordered_call(context, child)) return witness;
  }
  return std::nullopt;
}

// Names the call that keeps the work of the main cause in one order, such as "rand() at a.c:9".
std::optional<std::string> describe_ordered_call(TransformContext& context,
                                                 const pattern_rules::Finding& finding) {
  const model::CallPathId cause = find_main_cause(context.trace, finding);
  if (cause == base::none<model::CallPathId> || cause == model::root_call_path) return std::nullopt;
  if (const source_mapper::Statement* scope = context.finder.find_scope(cause)) {
    context.proof.prepare_function(*scope->function);
    auto witness = find_ordered_call(context, *scope);
    // The loop may be around the call of the cause.
    const source_mapper::ModRefSummary& summary = context.get_effects().get_summary(*scope);
    if (!witness && summary.directives.empty() &&
        summary.has_side_effect(source_mapper::uses_library_state))
      witness = summary.side_effects.at(source_mapper::uses_library_state);
    if (witness && witness->call != nullptr) {
      return fmt::format("{}() at {}:{}", witness->call->name,
                         get_relative_path(context, *witness->statement), witness->call->line);
    }
  }
  return find_traced_stateful_call(context.trace, finding, cause);
}

std::vector<Hint> report_serial_dependence(TransformContext& context,
                                           const pattern_rules::Finding& finding,
                                           const pattern_rules::Advice&) {
  const auto call = describe_ordered_call(context, finding);
  if (!call) return {};
  return {{.id = "serial-dependence",
           .text = fmt::format(
               "One thread runs this work while the others idle, but it calls {}, whose calls "
               "depend on their order. Threads would queue there and change the result. Take that "
               "call out of the loop, or give each thread state of its own, first.",
               *call)}};
}

}  // namespace

const Transformation parallelise_transformation{
    .id = "parallelise", .generate_hints = report_serial_dependence, .offers_patch = false};

}  // namespace kappa::recommender
