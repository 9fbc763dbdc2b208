// Runs the calls of one trace location through a CallOrder automaton, to find the call site of
// each.
#pragma once

#include <atomic>

#include "base/containers/hash_tables.h"
#include "source-mapper/call-matching/call_order.h"

namespace kappa::source_mapper {

/// Returns the subset of `candidates` that `variant`, a CallPath::variant, encodes. 0 encodes all.
std::vector<Construct> select_candidates(const std::vector<Construct>& candidates,
                                         std::uint32_t variant);

/// The state of one calling path, which the matchers of all locations share.
struct CallerMatchState {
  struct Callee {
    std::string label;
    std::vector<Construct> candidates;
    bool should_split = false;
    std::atomic<std::uint32_t> observed_variant = 0;  // the union of the variants of all its calls
  };
  CallOrder order;
  std::map<model::CallPathId, Callee> callees;
};

/// Not thread-safe, but matchers of different locations may share `caller_states` concurrently.
class CallSiteMatcher {
 public:
  CallSiteMatcher(const model::Trace& trace,
                  std::map<model::CallPathId, CallerMatchState>& caller_states,
                  const model::Location& location);
  /// Advances the automaton by `call`, and returns its variant, or 0 if its path is not to be
  /// split. Calls must be given in the order of execution.
  std::uint32_t operator()(const analysis::ObservedCall& call);

 private:
  using Nodes = std::vector<std::uint32_t>;
  struct AutomatonState {
    CallerMatchState* caller_state;
    std::vector<Nodes> states{{0}};  // each is the set of nodes that the last call may have matched
    std::map<Nodes, std::uint32_t> state_indices{{{0}, 0}};
    std::uint32_t state = 0;
  };
  struct Transition {
    std::uint32_t state;
    std::uint32_t variant;
  };
  using TransitionKey = std::array<std::int64_t, 8>;

  Transition compute_transition(AutomatonState& automaton,
                                const analysis::ObservedCall& call) const;
  Nodes find_reachable_calls(const CallOrder& order, Nodes start_nodes, bool through_calls) const;
  bool matches_envelope(const CallOrder::Node& node, const analysis::ObservedCall& call) const;
  std::optional<std::int64_t> evaluate_term(Term closed_term) const;

  const model::Trace& trace_;
  std::int64_t rank_;
  std::vector<AutomatonState> automata_;
  std::vector<std::uint32_t> automaton_index_by_path_;  // by the callee's path
  absl::flat_hash_map<TransitionKey, Transition> transitions_;
};

}  // namespace kappa::source_mapper
