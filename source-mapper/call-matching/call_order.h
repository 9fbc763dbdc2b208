// A nondeterministic automaton of the sequences in which a function can make its traced calls.
#pragma once

#include "analysis/wait-states/call_sites.h"
#include "source-mapper/call-matching/construct.h"
#include "source-mapper/call-matching/known_values.h"

namespace kappa::source_mapper {

struct CallOrder {
  /// A message's arguments as closed terms (see KnownValues). Null if unknown.
  struct Envelope {
    Term peer = nullptr;
    Term tag = nullptr;
    Term bytes = nullptr;
  };
  struct Node {
    std::string label;  // empty for a node that only joins or guards edges
    Construct construct;
    Term condition = nullptr;  // the node is skipped on ranks where this is known to be false
    Term communicator = nullptr;
    Envelope send;
    Envelope receive;
    std::vector<std::uint32_t> next;
  };
  std::vector<Node> nodes;  // the start node is the first
  bool is_complete = true;  // false if a size limit or an unparsed callee cut it short

  /// Returns the distinct constructs with `label`, in source order.
  std::vector<Construct> find_constructs(const std::string& label) const;
};

struct CallOrderRequest {
  const Statement* scope = nullptr;  // a function's body, or a directive
  /// The labels of the calls that the trace records directly under `scope`.
  std::set<std::string> traced_labels;
  /// The lines of the directives that the trace records directly under `scope`.
  std::set<int> traced_directive_lines;
  /// Whether the trace records calls to the function `name`. If not, its body is inlined into the
  /// automaton.
  std::function<bool(const std::string& name)> is_traced;
  /// Whether the trace records the directives of the traced function `name` under its caller, as it
  /// does if GCC inlined the function. Never applies to parallel regions and tasks.
  std::function<bool(const std::string& name)> has_inlined_directives = [](auto&) { return false; };
  bool may_parse = true;
  KnownValues* values = nullptr;  // if null, conditions and envelopes are unknown
  KnownValues::Arguments arguments;
};

/// Builds the automaton of `request.scope`. With `request.may_parse`, parses callees into `code`.
CallOrder build_call_order(CodeBase& code, const CallOrderRequest& request);

}  // namespace kappa::source_mapper
