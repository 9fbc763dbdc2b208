#include "source-mapper/dependence/allocator_detector.h"

#include <algorithm>

namespace kappa::source_mapper {

bool AllocatorDetector::is_allocator(const Function& function) {
  const auto [entry, is_new] = results_.try_emplace(&function, false);
  if (!is_new) return entry->second;
  // The variables that the result flows through. The set grows until it reaches a fixed point.
  std::set<const Variable*> aliases{function.result};
  const auto uses_alias = [&](Term term) {
    bool has_alias = aliases.contains(get_base_variable(term));
    for (const Term address : program_.terms.collect_operands(term))
      has_alias |= aliases.contains(get_base_variable(address));
    return has_alias;
  };
  const auto is_local = [&](const Variable* variable) {
    return variable != nullptr && variable->function_key == function.key &&
           (variable->kind == Variable::Kind::local || variable->kind == Variable::Kind::temporary);
  };
  bool stays_local = true;
  const auto follow_flow = [&](const ValueFlow& flow) {
    if (!may_be_address(flow.value) || (!uses_alias(flow.destination) && !uses_alias(flow.value)))
      return;
    const Variable* source =
        get_addressed_variable(flow.value->op == Op::load ? flow.value->left : flow.value);
    stays_local &=
        is_local(get_addressed_variable(flow.destination)) && source != nullptr &&
        (flow.value->op == Op::load ? is_local(source) : source->kind == Variable::Kind::heap);
    if (stays_local) aliases.insert({flow.destination->variable, source});
  };
  for (std::size_t previous_size = 0; stays_local && previous_size != aliases.size();) {
    previous_size = aliases.size();
    walk_statements(function.body, [&](const Statement& statement) {
      std::ranges::for_each(statement.flows, follow_flow);
      budget_.charge_steps(statement.flows.size() + 1);
      for (const Call& call : statement.calls) {
        if (call.target == Call::Target::library || call.is_inlined) continue;
        const Function* callee = program_.find_callee(call);
        stays_local &=
            std::ranges::none_of(
                call.arguments,
                [&](const Argument& argument) { return uses_alias(argument.value); }) &&
            (!uses_alias(call.result) ||
             (callee != nullptr && !callee->has_unknown_effects && is_allocator(*callee)));
      }
    });
  }
  // If no flow reaches the result, the function allocates nothing.
  return results_[&function] = stays_local && aliases.size() > 1;
}

}  // namespace kappa::source_mapper
