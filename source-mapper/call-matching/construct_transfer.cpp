#include "source-mapper/call-matching/construct_transfer.h"

#include <algorithm>

namespace kappa::source_mapper {
namespace {

// A function's key changes with the types of its parameters, and its position does not.
const Function* find_equivalent_function(const Function& original, CodeBase& code) {
  const auto has_same_text = [&](const Function* function) {
    return function != nullptr && function->file == original.file &&
           function->line == original.line && function->name == original.name;
  };
  if (const Function* function = code.get_program().find_function(original.key);
      has_same_text(function))
    return function;
  const std::vector<const Function*>& functions = code.get_functions_in_file(original.file);
  const auto match = std::ranges::find_if(functions, has_same_text);
  return match != functions.end() ? *match : nullptr;
}

std::optional<Construct> transfer_construct(const Statement& statement, const Call* call,
                                            CodeBase& code) {
  const Function* function = find_equivalent_function(*statement.function, code);
  if (function == nullptr) return std::nullopt;
  std::optional<Construct> match;
  walk_statements(function->body, [&](const Statement& other) {
    if (match || other.line != statement.line || other.span.begin != statement.span.begin ||
        other.kind != statement.kind)
      return;
    if (call == nullptr) match = {&other};
    for (const Call& other_call : other.calls) {
      if (!match && other_call.name == call->name && other_call.line == call->line &&
          other_call.column == call->column)
        match = {&other, &other_call};
    }
  });
  return match;
}

}  // namespace

std::vector<Construct> transfer_constructs(const std::vector<Construct>& constructs,
                                           CodeBase& code) {
  std::vector<Construct> transferred;
  for (const Construct& construct : constructs) {
    std::optional<Construct> match = transfer_construct(*construct.statement, construct.call, code);
    if (!match) return {};
    // Another program may reach the construct by other calls.
    for (const Call* call : construct.call_chain) {
      if (const auto step = transfer_construct(*call->statement, call, code))
        match->call_chain.push_back(step->call);
    }
    transferred.push_back(std::move(*match));
  }
  return transferred;
}

}  // namespace kappa::source_mapper
