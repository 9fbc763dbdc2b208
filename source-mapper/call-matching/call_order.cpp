#include "source-mapper/call-matching/call_order.h"

#include <algorithm>

#include "source-mapper/dependence/mpi_routines.h"

namespace kappa::source_mapper {
namespace {

using Kind = Statement::Kind;
using Predecessors = std::vector<std::uint32_t>;  // the nodes that get an edge to the next new node

constexpr std::size_t max_nodes = 100'000;
constexpr std::size_t max_nodes_for_unrolling = 4'000;
constexpr std::int64_t max_unrolled_iterations = 100;
constexpr std::size_t max_untraced_call_depth = 12;

Predecessors operator+(Predecessors first, const Predecessors& second) {
  first.append_range(second);
  return first;
}

// GCC omits the barrier of a construct that ends its parallel region, unless the region takes the
// address of one of its local variables.
bool ends_region(const Statement& statement) {
  const Statement* parent = statement.parent;
  if (parent == nullptr ||
      (statement.directive && statement.directive->has_kind(Directive::Kind::barrier)))
    return false;
  if (parent->directive) return parent->directive->has_leaf(Directive::Kind::parallel);
  return parent->kind == Kind::block && &parent->children.back() == &statement &&
         ends_region(*parent);
}

bool is_tasking_directive(const Directive& directive) {
  using enum Directive::Kind;
  return std::ranges::contains(std::array{task, taskgroup, taskloop, taskwait, taskyield},
                               directive.get_outermost_leaf());
}

bool binds_to_team(const Statement& loop) {
  if (const Clause* bind = loop.directive->find_clause(Clause::Kind::bind))
    return bind->binds_to_parallel;
  const Statement* outer = loop.parent;
  while (outer != nullptr && !outer->directive) outer = outer->parent;
  return outer != nullptr && outer->directive->has_kind(Directive::Kind::parallel);
}

class CallOrderBuilder {
 public:
  CallOrderBuilder(CodeBase& code, const CallOrderRequest& request)
      : code_{code}, terms_{code.get_program().terms}, request_{request} {
    frame_.arguments = request.arguments;
  }

  CallOrder build_automaton() {
    const Predecessors start = add_node({}, {});
    const Statement& scope = *request_.scope;
    if (scope.directive) {
      add_children(scope, start);
    } else {
      add_construct(scope, start);
    }
    link_jumps();
    return std::move(order_);
  }

 private:
  struct Frame {
    KnownValues::Arguments arguments;
    Predecessors returns, breaks, continues, jumps, labels, arms;
  };

  Term close_term(Term term) const {
    return request_.values != nullptr ? request_.values->close_term(term, frame_.arguments)
                                      : (get_constant(term) ? term : nullptr);
  }

  void link_nodes(const Predecessors& from, std::uint32_t to) {
    for (const std::uint32_t end : from) order_.nodes[end].next.push_back(to);
  }

  Predecessors add_node(const Predecessors& from, CallOrder::Node new_node) {
    const auto node_index = static_cast<std::uint32_t>(order_.nodes.size());
    order_.nodes.push_back(std::move(new_node));
    link_nodes(from, node_index);
    return {node_index};
  }

  Predecessors add_condition(const Predecessors& from, Term condition) {
    return add_node(from, {.condition = condition});
  }

  void link_jumps() {
    for (const std::uint32_t label : frame_.labels) link_nodes(frame_.jumps, label);
  }

  Predecessors add_children(const Statement& statement, Predecessors predecessors) {
    for (const Statement& child : statement.children)
      predecessors = add_construct(child, predecessors);
    return predecessors;
  }

  Predecessors add_calls(const Statement& statement, Predecessors predecessors) {
    for (const Call& call : statement.calls) {
      const Predecessors exits = add_construct(call, predecessors);
      if (exits != predecessors)
        predecessors = call.is_conditional || call.is_implicit
                           ? add_condition(predecessors + exits, nullptr)
                           : exits;
    }
    return predecessors;
  }

  CallOrder::Envelope make_envelope(const Message& message, const MpiCall& call) {
    const auto close_argument = [&](const Argument* argument) {
      return argument != nullptr ? close_term(argument->value) : nullptr;
    };
    const auto size = get_datatype_bytes(close_argument(message.datatype));
    const bool has_known_size = size && call.kind == MpiCall::Kind::message;
    return {close_argument(message.peer != nullptr ? message.peer : call.root),
            close_argument(message.tag),
            has_known_size ? terms_.make_binary(Op::multiply, close_argument(message.count),
                                                terms_.make_constant(*size))
                           : nullptr};
  }

  Predecessors add_construct(const Call& call, const Predecessors& predecessors) {
    if (!directives_only_ && request_.traced_labels.contains(call.name)) {
      CallOrder::Node new_node{.label = call.name,
                               .construct = {call.statement, &call, call_chain_}};
      if (const auto mpi = parse_mpi_call(call)) {
        new_node.communicator =
            mpi->communicator != nullptr ? close_term(mpi->communicator->value) : nullptr;
        new_node.send = make_envelope(mpi->send, *mpi);
        new_node.receive = make_envelope(mpi->receive, *mpi);
      }
      return add_node(predecessors, std::move(new_node));
    }
    if (call.target == Call::Target::library || call.is_inlined) return predecessors;
    if (!directives_only_ && !request_.is_traced(call.name)) return follow_call(call, predecessors);
    if (call.target != Call::Target::user || !request_.has_inlined_directives(call.name))
      return predecessors;
    const bool was_directives_only = std::exchange(directives_only_, true);
    Predecessors exits = follow_call(call, predecessors);
    directives_only_ = was_directives_only;
    return exits;
  }

  Predecessors follow_call(const Call& call, const Predecessors& predecessors) {
    if (call.target == Call::Target::user) {
      const bool may_parse =
          request_.may_parse && code_.get_generation() < CodeBase::max_units_for_proofs;
      const Function* callee =
          may_parse ? code_.load_callee(call) : code_.get_program().find_callee(call);
      if (callee == nullptr && !may_parse) order_.is_complete = false;
      return callee != nullptr ? enter_callee(call, *callee, predecessors) : predecessors;
    }
    Predecessors exits = predecessors;
    for (const auto& [key, name] : std::map{code_.get_program().indirect_callees}) {
      const Function* callee = code_.get_program().find_function(key);
      const bool is_candidate =
          callee != nullptr && callee->parameters.size() == call.arguments.size() &&
          (!call.has_object || name == call.name) && !request_.is_traced(name);
      if (is_candidate) exits = exits + enter_callee(call, *callee, predecessors);
    }
    return exits == predecessors ? predecessors : add_condition(exits, nullptr);
  }

  Predecessors enter_callee(const Call& call, const Function& callee,
                            const Predecessors& predecessors) {
    const bool is_recursive = &callee == call.statement->function ||
                              std::ranges::any_of(call_chain_, [&](const Call* outer) {
                                return outer->statement->function == &callee;
                              });
    if (is_recursive || untraced_functions_.contains({&callee, directives_only_}))
      return predecessors;
    if (order_.nodes.size() > max_nodes || call_chain_.size() >= max_untraced_call_depth) {
      order_.is_complete = false;
      return predecessors;
    }
    Frame frame;
    for (std::size_t i = 0; i < std::min(call.arguments.size(), callee.parameters.size()); ++i) {
      frame.arguments[callee.parameters[i]] = close_term(call.arguments[i].value);
    }
    walk_statements(callee.body, [&](const Statement& statement) {
      for (const ValueFlow& flow : statement.flows)
        frame.arguments.erase(get_addressed_variable(flow.destination));
    });
    const std::size_t first = order_.nodes.size();
    const Predecessors entry = add_condition({}, nullptr);
    std::swap(frame, frame_);
    call_chain_.push_back(&call);
    const Predecessors last = add_construct(callee.body, entry);
    link_jumps();
    call_chain_.pop_back();
    std::swap(frame, frame_);
    if (!has_traced_calls(first)) {
      order_.nodes.resize(first);
      untraced_functions_.emplace(&callee, directives_only_);
      return predecessors;
    }
    link_nodes(predecessors, entry[0]);
    return add_condition(last + frame.returns, nullptr);
  }

  bool has_traced_calls(std::size_t first) const {
    return std::any_of(order_.nodes.begin() + first, order_.nodes.end(),
                       [](const CallOrder::Node& new_node) { return !new_node.label.empty(); });
  }

  // Counted loops are unrolled, so that the calls of two consecutive loops can be distinguished.
  Predecessors add_loop(const Statement& statement, const Predecessors& predecessors) {
    const Predecessors outer_breaks = std::exchange(frame_.breaks, {});
    const Predecessors outer_continues = std::exchange(frame_.continues, {});
    const auto add_iteration = [&](const Predecessors& from) {
      const Predecessors last = add_children(statement, add_calls(statement, from));
      return add_condition(last + std::exchange(frame_.continues, {}), nullptr);
    };
    const Term low = statement.counter ? close_term(statement.counter->low) : nullptr;
    const Term extent =
        statement.counter
            ? terms_.make_binary(Op::subtract, close_term(statement.counter->high), low)
            : nullptr;
    Predecessors exits;
    if (const auto count = get_unroll_count(statement, extent)) {
      exits = predecessors;
      const LoopCounter& counter = *statement.counter;
      const std::size_t first = order_.nodes.size();
      for (std::int64_t i = 0; i < *count && (i == 0 || has_traced_calls(first)); ++i) {
        frame_.arguments[counter.variable] =
            terms_.make_binary(Op::add, counter.stride > 0 ? low : close_term(counter.high),
                               terms_.make_constant(i * counter.stride));
        exits = add_iteration(exits);
      }
      frame_.arguments.erase(counter.variable);
    } else {
      const Term is_empty = terms_.make_binary(Op::less, extent, terms_.make_constant(0));
      const Predecessors head =
          add_condition(add_condition(predecessors, terms_.make_negation(is_empty)), nullptr);
      exits = add_iteration(head);
      link_nodes(exits, head[0]);
      if (get_constant(statement.condition).value_or(0) != 0)
        exits.clear();
      else if (!statement.runs_at_least_once)
        exits = add_calls(statement, exits + add_condition(predecessors, is_empty));
    }
    exits = exits + std::exchange(frame_.breaks, outer_breaks);
    frame_.continues = outer_continues;
    return add_condition(exits, nullptr);
  }

  std::optional<std::int64_t> get_unroll_count(const Statement& statement, Term span) const {
    const bool is_worksharing = statement.parent != nullptr && statement.parent->directive;
    if (request_.values == nullptr || !get_constant(span) || is_worksharing) return std::nullopt;
    bool is_counter_written = false;
    std::size_t size = 0;
    for (const Statement& body : statement.children) {
      walk_statements(body, [&](const Statement& nested) {
        size += nested.kind == Kind::loop ? 30 : 1 + nested.calls.size();
        for (const ValueFlow& flow : nested.flows)
          is_counter_written |=
              get_addressed_variable(flow.destination) == statement.counter->variable;
      });
    }
    const std::int64_t count =
        span->number < 0 ? 0 : span->number / std::abs(statement.counter->stride) + 1;
    const bool is_within_limits = count <= max_unrolled_iterations &&
                                  order_.nodes.size() + count * size < max_nodes_for_unrolling;
    return is_within_limits && !is_counter_written ? std::optional{count} : std::nullopt;
  }

  Predecessors add_directive(const Statement& statement, const Predecessors& predecessors) {
    const Directive& directive = *statement.directive;
    const bool is_traced = request_.traced_directive_lines.contains(statement.line);
    if (directives_only_ &&
        (directive.has_leaf(Directive::Kind::parallel) || is_tasking_directive(directive)))
      return predecessors;
    Predecessors exits = is_traced ? Predecessors{} : add_children(statement, predecessors);
    if (!directive.has_kind(Directive::Kind::critical) &&
        !directive.has_kind(Directive::Kind::parallel))
      exits = exits + predecessors;
    for (const std::string& label : request_.traced_labels) {
      if (label != barrier_label && has_label(directive, label)) {
        exits = exits + add_node(predecessors,
                                 {.label = label, .construct = {&statement, nullptr, call_chain_}});
      }
    }
    exits = add_condition(exits.empty() ? predecessors : exits, nullptr);
    if (!request_.traced_labels.contains(barrier_label) || !has_label(directive, barrier_label))
      return exits;
    if (directive.has_kind(Directive::Kind::sections) && !is_traced &&
        request_.traced_labels.contains("omp sections"))
      return exits;  // with GCC, the barrier is recorded inside the `sections` region
    const Predecessors barrier =
        add_node(exits, {.label = barrier_label, .construct = {&statement, nullptr, call_chain_}});
    // The barrier of a traced loop may be recorded inside the loop's region.
    const Clause* schedule = directive.find_clause(Clause::Kind::schedule);
    const bool is_dynamic = schedule != nullptr && schedule->schedule != Clause::Schedule::fixed;
    const bool may_contain_barrier =
        is_traced || (is_dynamic && request_.traced_labels.contains("omp for"));
    return ends_region(statement) ||
                   (directive.has_kind(Directive::Kind::generic_loop) &&
                    !binds_to_team(statement)) ||
                   (may_contain_barrier && !directive.has_kind(Directive::Kind::barrier))
               ? add_condition(exits + barrier, nullptr)
               : barrier;
  }

  Predecessors add_switch_or_try(const Statement& statement, const Predecessors& predecessors) {
    const Predecessors outer_arms = std::exchange(frame_.arms, predecessors);
    const bool is_try = (statement.side_effects & catches) != 0;
    const Predecessors outer_breaks = is_try ? Predecessors{} : std::exchange(frame_.breaks, {});
    Predecessors exits = is_try ? Predecessors{} : predecessors;
    for (const Statement& child : statement.children)
      exits = exits + add_construct(child, is_try ? predecessors : Predecessors{});
    if (!is_try) exits = exits + std::exchange(frame_.breaks, outer_breaks);
    frame_.arms = outer_arms;
    return add_condition(exits, nullptr);
  }

  Predecessors add_construct(const Statement& statement, Predecessors predecessors) {
    if (statement.kind == Kind::loop) return add_loop(statement, predecessors);
    if (statement.kind == Kind::block)
      return add_calls(statement, add_children(statement, predecessors));
    predecessors = add_calls(statement, predecessors);
    const auto add_exit = [&](Predecessors& target) {
      target = target + predecessors;
      return Predecessors{};
    };
    switch (statement.kind) {
      case Kind::branch: {
        const Term condition = close_term(statement.condition);
        const std::array<Term, 2> arms{condition, terms_.make_negation(condition)};
        Predecessors exits;
        for (std::size_t i = 0; i < 2; ++i) {
          if (get_constant(arms[i]) == 0 && request_.values == nullptr) continue;
          const Predecessors entry = add_condition(predecessors, arms[i]);
          exits =
              exits +
              (i < statement.children.size() ? add_construct(statement.children[i], entry) : entry);
        }
        return add_condition(exits, nullptr);
      }
      case Kind::switch_or_try:
        return add_switch_or_try(statement, predecessors);
      case Kind::label:
        predecessors = add_condition(
            statement.declared_names.empty() ? predecessors + frame_.arms : predecessors, nullptr);
        if (!statement.declared_names.empty()) frame_.labels.push_back(predecessors[0]);
        return add_children(statement, predecessors);
      case Kind::directive:
        return add_directive(statement, predecessors);
      case Kind::exit_function:
        return add_exit(frame_.returns);
      case Kind::exit_loop:
        return add_exit(frame_.breaks);
      case Kind::next_iteration:
        return add_exit(frame_.continues);
      case Kind::jump:
        return add_exit(frame_.jumps);
      default:
        return add_children(statement, predecessors);
    }
  }

  CodeBase& code_;
  Terms& terms_;
  const CallOrderRequest& request_;
  CallOrder order_;
  Frame frame_;
  std::vector<const Call*> call_chain_;
  bool directives_only_ = false;
  std::set<std::pair<const Function*, bool>>
      untraced_functions_;  // callees that make no traced call
};

}  // namespace

std::vector<Construct> CallOrder::find_constructs(const std::string& label) const {
  std::vector<Construct> distinct_constructs;
  std::set<std::pair<const Statement*, const Call*>> visited;
  for (const Node& node : nodes) {
    if (label.empty() || node.label != label ||
        !visited.emplace(node.construct.statement, node.construct.call).second)
      continue;
    const auto has_same_text = [&](const Construct& candidate) {
      return candidate.has_same_text(node.construct);
    };
    if (std::ranges::none_of(distinct_constructs, has_same_text))
      distinct_constructs.push_back(node.construct);
  }
  return distinct_constructs;
}

CallOrder build_call_order(CodeBase& code, const CallOrderRequest& request) {
  return CallOrderBuilder{code, request}.build_automaton();
}

}  // namespace kappa::source_mapper
