#include "source-mapper/call-matching/call_site_matcher.h"

#include <algorithm>

namespace kappa::source_mapper {
namespace {

// With up to 31 candidates, a variant is a bit mask. With more, it is one candidate's index plus 1.
constexpr std::size_t max_candidate_bits = 31;
constexpr std::uint32_t multiple_candidates = ~std::uint32_t{0};
constexpr std::size_t max_cached_transitions = 1 << 14;

std::uint32_t merge_variants(std::uint32_t first, std::uint32_t second,
                             std::size_t candidate_count) {
  if (candidate_count <= max_candidate_bits || first == 0 || first == second) return first | second;
  return multiple_candidates;
}

}  // namespace

std::vector<Construct> select_candidates(const std::vector<Construct>& candidates,
                                         std::uint32_t variant) {
  std::vector<Construct> result;
  for (std::size_t i = 0; i < candidates.size(); ++i) {
    if (candidates.size() <= max_candidate_bits ? ((variant >> i) & 1U) != 0 : variant == i + 1)
      result.push_back(candidates[i]);
  }
  return result.empty() ? candidates : result;
}

CallSiteMatcher::CallSiteMatcher(const model::Trace& trace,
                                 std::map<model::CallPathId, CallerMatchState>& caller_states,
                                 const model::Location& location)
    : trace_{trace}, rank_{location.rank} {
  for (auto& [caller, caller_state] : caller_states) {
    for (const auto& [path, callee] : caller_state.callees) {
      automaton_index_by_path_.resize(
          std::max(automaton_index_by_path_.size(), base::to_index(path) + 1),
          base::none<std::uint32_t>);
      automaton_index_by_path_[base::to_index(path)] = static_cast<std::uint32_t>(automata_.size());
    }
    automata_.push_back({&caller_state});
  }
}

std::optional<std::int64_t> CallSiteMatcher::evaluate_term(Term closed_term) const {
  return evaluate_on_rank(closed_term, rank_, static_cast<std::int64_t>(trace_.ranks.size()));
}

std::uint32_t CallSiteMatcher::operator()(const analysis::ObservedCall& call) {
  if (base::to_index(call.path) >= automaton_index_by_path_.size() ||
      automaton_index_by_path_[base::to_index(call.path)] == base::none<std::uint32_t>)
    return 0;
  AutomatonState& automaton = automata_[automaton_index_by_path_[base::to_index(call.path)]];
  if (call.opens_invocation) automaton.state = 0;
  TransitionKey key{static_cast<std::int64_t>(base::to_index(call.path) << 32 | automaton.state),
                    -1,
                    -1,
                    -1,
                    -1,
                    -1,
                    -1,
                    -1};
  std::size_t slot = 2;
  for (const auto* message : {call.collective ? &call.collective : &call.send, &call.receive}) {
    if (*message) {
      key[1] = static_cast<std::int64_t>(base::to_index((*message)->group));
      key[slot] = (*message)->peer.value_or(-1);
      key[slot + 1] = (*message)->tag.value_or(-1);
      key[slot + 2] = static_cast<std::int64_t>((*message)->bytes);
    }
    slot += 3;
  }
  if (transitions_.size() > max_cached_transitions) transitions_.clear();
  const auto [entry, is_new] = transitions_.try_emplace(key);
  if (is_new) entry->second = compute_transition(automaton, call);
  automaton.state = entry->second.state;
  return entry->second.variant;
}

// Returns the call nodes that can directly follow `start_nodes` or, with `through_calls`, follow
// them at any distance.
CallSiteMatcher::Nodes CallSiteMatcher::find_reachable_calls(const CallOrder& order,
                                                             Nodes start_nodes,
                                                             bool through_calls) const {
  Nodes calls;
  std::vector<bool> is_visited(order.nodes.size());
  while (!start_nodes.empty()) {
    const CallOrder::Node& current = order.nodes[start_nodes.back()];
    start_nodes.pop_back();
    for (const std::uint32_t next : current.next) {
      const CallOrder::Node& node = order.nodes[next];
      if (is_visited[next] || evaluate_term(node.condition) == 0) continue;
      is_visited[next] = true;
      if (!node.label.empty()) calls.push_back(next);
      if (node.label.empty() || through_calls) start_nodes.push_back(next);
    }
  }
  std::ranges::sort(calls);
  return calls;
}

bool CallSiteMatcher::matches_envelope(const CallOrder::Node& node,
                                       const analysis::ObservedCall& call) const {
  const auto matches_message = [&](const std::optional<analysis::ObservedMessage>& message,
                                   const CallOrder::Envelope& envelope, bool may_be_shorter) {
    if (!message) return true;
    const auto matches_value = [&](Term term, std::optional<std::int64_t> observed) {
      return !observed || evaluate_term(term).value_or(*observed) == *observed;
    };
    if (node.communicator != nullptr && node.communicator->op == Op::named &&
        message->group != base::none<model::GroupId>) {
      const bool is_world = trace_.groups[message->group].kind == model::Group::Kind::world;
      if (is_world != is_named(node.communicator, "MPI_COMM_WORLD")) return false;
    }
    const auto bytes = static_cast<std::int64_t>(message->bytes);
    return matches_value(envelope.peer, message->peer) &&
           matches_value(envelope.tag, message->tag) &&
           (may_be_shorter ? evaluate_term(envelope.bytes).value_or(bytes) >= bytes
                           : matches_value(envelope.bytes, bytes));
  };
  return matches_message(call.send, node.send, false) &&
         matches_message(call.receive, node.receive, true) &&
         matches_message(call.collective, node.send, true);
}

CallSiteMatcher::Transition CallSiteMatcher::compute_transition(
    AutomatonState& automaton, const analysis::ObservedCall& call) const {
  const CallOrder& order = automaton.caller_state->order;
  CallerMatchState::Callee& callee = automaton.caller_state->callees.at(call.path);
  if (callee.candidates.empty()) return {automaton.state, 0};
  const auto filter_matching = [&](Nodes nodes) {
    std::erase_if(nodes, [&](std::uint32_t node) {
      return order.nodes[node].label != callee.label || !matches_envelope(order.nodes[node], call);
    });
    return nodes;
  };
  Nodes next =
      order.is_complete
          ? filter_matching(find_reachable_calls(order, automaton.states[automaton.state], false))
          : Nodes{};
  // The automaton has lost its position, as after recursion or merged polls. Match by envelope
  // only.
  if (next.empty()) next = filter_matching(find_reachable_calls(order, {0}, true));
  const std::size_t count = callee.candidates.size();
  std::uint32_t variant = next.empty() ? multiple_candidates : 0;
  for (const std::uint32_t node : next) {
    const std::size_t candidate_index =
        std::ranges::find_if(callee.candidates,
                             [&](const Construct& candidate) {
                               return candidate.has_same_text(order.nodes[node].construct);
                             }) -
        callee.candidates.begin();
    variant =
        candidate_index == count
            ? multiple_candidates
            : merge_variants(
                  variant,
                  count <= max_candidate_bits ? 1U << candidate_index : candidate_index + 1, count);
  }
  for (std::uint32_t previous_variant = callee.observed_variant;
       !callee.observed_variant.compare_exchange_weak(
           previous_variant, merge_variants(previous_variant, variant, count));) {
  }
  const bool is_discriminating =
      callee.should_split && select_candidates(callee.candidates, variant).size() < count;
  const auto [entry, is_new] = automaton.state_indices.try_emplace(next, automaton.states.size());
  if (is_new) automaton.states.push_back(next);
  return {entry->second, is_discriminating ? variant : 0};
}

}  // namespace kappa::source_mapper
