#include "recommender/statement_lookup.h"

namespace kappa::recommender {

std::optional<source_mapper::Construct> find_construct(TransformContext& context,
                                                       model::CallPathId path) {
  const std::vector<source_mapper::Construct> constructs =
      context.finder.find_constructs(path).constructs;
  return constructs.size() == 1 ? std::optional{constructs[0]} : std::nullopt;
}

void prepare_proof(TransformContext& context, model::CallPathId path) {
  const auto construct = find_construct(context, path);
  if (construct) return context.proof.prepare_function(construct->get_function());
  context.proof.update_effects();
}

std::vector<model::CallPathId> find_call_paths(TransformContext& context,
                                               const source_mapper::Call& call,
                                               model::CallPathId sibling) {
  std::vector<model::CallPathId> paths;
  const model::RegionId caller = context.trace.paths[context.trace.paths[sibling].parent].region;
  const source_mapper::Construct expected{call.statement, &call};
  for (std::size_t path_index = 1; path_index < context.trace.paths.size(); ++path_index) {
    const auto path = base::to_id<model::CallPathId>(path_index);
    if (context.trace.paths[context.trace.paths[path].parent].region != caller ||
        context.trace.get_region(path).name != call.name)
      continue;
    const auto constructs = context.finder.find_constructs(path, false).constructs;
    if (constructs.size() == 1 && constructs[0].has_same_text(expected)) paths.push_back(path);
  }
  return paths;
}

std::vector<const source_mapper::Statement*> find_instantiations(
    TransformContext& context, const source_mapper::Statement& statement) {
  std::vector<const source_mapper::Statement*> instantiations;
  const source_mapper::Function& enclosing_function = *statement.function;
  for (const source_mapper::Function* function :
       context.code.get_functions_in_file(enclosing_function.file)) {
    if (function == &enclosing_function ||
        function->body.span.begin != enclosing_function.body.span.begin)
      continue;
    source_mapper::walk_statements(function->body, [&](const source_mapper::Statement& other) {
      if (other.span.begin == statement.span.begin && other.kind == statement.kind)
        instantiations.push_back(&other);
    });
  }
  return instantiations;
}

}  // namespace kappa::recommender
