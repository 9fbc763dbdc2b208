#include "analysis/structure/structure.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "analysis/structure/structure_shapes.h"
#include "analysis/structure/two_rank_structure.h"

namespace kappa::analysis {
namespace {

constexpr std::uint64_t min_repetitions = 3;

model::CallPathId find_common_ancestor(const model::CallTree& tree, model::CallPathId lhs,
                                       model::CallPathId rhs) {
  while (lhs != rhs) {
    model::CallPathId& deeper = lhs > rhs ? lhs : rhs;
    deeper = tree[deeper].parent;
  }
  return lhs;
}

/// The messages at or below one call path, and the phases found among them.
struct Subtree {
  std::vector<Flow> flows;
  std::vector<Phase> phases;
  std::uint32_t callee_count = 0;  // callees that have messages
  bool is_examined = false;        // `flows` needs no new shape recognition
};

template <class Item>
void append_items(std::vector<Item>& destination, std::vector<Item> source) {
  if (destination.size() < source.size()) std::swap(destination, source);
  destination.insert(destination.end(), std::make_move_iterator(source.begin()),
                     std::make_move_iterator(source.end()));
}

/// Looks for one phase in all flows of `subtree`. It replaces the callees' phases only if they are
/// of its kind, since a forward and a backward sweep add up to the traffic of a halo exchange.
void examine_subtree(const model::CallTree& tree, model::CallPathId path, Subtree& subtree) {
  if (subtree.is_examined) {
    if (subtree.phases.size() == 1 && tree[subtree.phases[0].body].parent == path)
      subtree.phases[0].body = path;
    return;
  }
  std::optional<Phase> merged_phase = recognise_shape(subtree.flows);
  if (!merged_phase || std::ranges::any_of(subtree.phases, [&](const Phase& part) {
        return part.kind != merged_phase->kind;
      }))
    return;
  merged_phase->path = merged_phase->body = path;
  subtree.phases = {*merged_phase};
}

/// Fills `Phase::calls` with the message calls at or below each phase's path.
void add_calls(const model::CallTree& tree, const std::vector<Flow>& traffic,
               std::vector<Phase>& phases) {
  base::Table<model::CallPathId, Phase*> owners(tree.size());
  for (Phase& phase : phases) owners[phase.path] = &phase;
  for (std::size_t path_index = 1; path_index < owners.size(); ++path_index) {
    const auto path = base::to_id<model::CallPathId>(path_index);
    if (owners[path] == nullptr) owners[path] = owners[tree[path].parent];
  }
  for (const Flow& flow : traffic) {
    if (flow.kind == Flow::Kind::collective || owners[flow.path] == nullptr) continue;
    std::vector<model::CallPathId>& calls = owners[flow.path]->calls;
    if (calls.empty() || calls.back() != flow.path) calls.push_back(flow.path);
  }
}

std::vector<Phase> find_message_phases(const model::Trace& trace,
                                       const std::vector<Flow>& traffic) {
  base::Table<model::CallPathId, Subtree> subtrees(trace.paths.size());
  for (const Flow& flow : traffic) {
    if ((flow.kind != Flow::Kind::send && flow.kind != Flow::Kind::receive) ||
        flow.rank == flow.peer)
      continue;
    subtrees[flow.path].flows.push_back(flow);
    subtrees[flow.path].is_examined = true;  // one call is never a phase
  }
  for (std::size_t path_index = subtrees.size(); path_index-- > 1;) {
    const auto path = base::to_id<model::CallPathId>(path_index);
    Subtree& subtree = subtrees[path];
    if (subtree.flows.empty()) continue;
    examine_subtree(trace.paths, path, subtree);
    Subtree& parent = subtrees[trace.paths[path].parent];
    parent.is_examined = ++parent.callee_count == 1 && subtree.callee_count > 0;
    append_items(parent.flows, std::move(subtree.flows));
    append_items(parent.phases, std::move(subtree.phases));
  }
  examine_subtree(trace.paths, model::root_call_path, subtrees[model::root_call_path]);
  add_calls(trace.paths, traffic, subtrees[model::root_call_path].phases);
  return std::move(subtrees[model::root_call_path].phases);
}

/// Returns the spans in which some call sends repeatedly, merged and in time order.
std::vector<TimeSpan> find_sending_spans(const std::vector<Flow>& traffic) {
  std::vector<TimeSpan> spans;
  for (const Flow& flow : traffic) {
    if (flow.kind == Flow::Kind::send && flow.volume.count >= min_repetitions)
      spans.push_back({flow.volume.first, flow.volume.last});
  }
  std::ranges::sort(spans, {}, &TimeSpan::begin);
  std::vector<TimeSpan> merged;
  for (const TimeSpan& span : spans) {
    if (merged.empty() || merged.back().end < span.begin) merged.push_back(span);
    merged.back().end = std::max(merged.back().end, span.end);
  }
  return merged;
}

/// Returns the bulk-synchronous phase: collectives that all ranks repeat while few messages are
/// sent.
std::optional<Phase> find_collective_phase(const model::Trace& trace,
                                           const std::vector<Flow>& traffic) {
  std::vector<Flow> repeated_flows;
  std::set<std::uint32_t> ranks;
  Phase phase{.kind = Phase::Kind::bulk_synchronous};
  const auto overlaps_sends = [send_spans = find_sending_spans(traffic)](const Volume& volume) {
    const TimeSpan span{volume.first, volume.last};
    return std::ranges::any_of(send_spans, [&](const TimeSpan& send_span) {
      return 2 * span.get_overlap(send_span.begin, send_span.end) > span.get_length();
    });
  };
  for (auto next = traffic.begin(); next != traffic.end();) {
    const auto flows = std::ranges::equal_range(traffic, next->path, {}, &Flow::path);
    next = flows.end();
    const model::Role role = trace.get_region(flows[0].path).role;
    if (role == model::Role::mpi_creation || model::is_io(role)) continue;
    Volume volume;
    const std::size_t previous_size = repeated_flows.size();
    for (const Flow& flow : flows) {
      if (flow.kind != Flow::Kind::collective || flow.volume.count < min_repetitions) continue;
      repeated_flows.push_back(flow);
      volume += flow.volume;
    }
    if (volume.count == 0 || overlaps_sends(volume)) {
      repeated_flows.resize(previous_size);
    } else {
      phase.volume += volume;
    }
  }
  for (const Flow& flow : repeated_flows) ranks.insert(flow.rank);
  std::uint64_t message_count = 0;
  for (const Flow& flow : traffic) {
    const bool is_overlapping =
        flow.volume.first <= phase.volume.last && flow.volume.last >= phase.volume.first;
    if (flow.kind == Flow::Kind::send && is_overlapping) message_count += flow.volume.count;
  }
  if (ranks.size() < std::max<std::size_t>(2, trace.ranks.size()) ||
      2 * message_count > phase.volume.count) {
    return std::nullopt;
  }
  phase.ranks = {ranks.begin(), ranks.end()};
  phase.path = trace.paths[repeated_flows[0].path].parent;
  for (const Flow& flow : repeated_flows) {
    if (!phase.calls.empty() && phase.calls.back() == flow.path) continue;
    phase.calls.push_back(flow.path);
    phase.body = phase.path = find_common_ancestor(trace.paths, phase.path, flow.path);
  }
  return phase;
}

}  // namespace

std::vector<Phase> find_phases(const model::Trace& trace, const std::vector<Flow>& traffic) {
  std::vector<Phase> phases = find_message_phases(trace, traffic);
  if (auto phase = find_collective_phase(trace, traffic)) phases.push_back(std::move(*phase));
  // Drop phases of a few ranks among many, which irregular traffic forms by chance.
  std::erase_if(phases, [&](const Phase& phase) {
    return phase.volume.focus_count == 0 ||
           (phase.ranks.size() < 4 && phase.ranks.size() * 2 < trace.ranks.size());
  });
  for (Phase& phase : phases) {
    if (phase.kind != Phase::Kind::halo_exchange || phase.ranks.size() != 2) continue;
    const std::optional<Phase::Kind> kind = classify_two_rank_phase(trace, phase);
    phase.kind = kind.value_or(phase.kind);
    if (!kind) phase.ranks.clear();
  }
  std::erase_if(phases, [](const Phase& phase) { return phase.ranks.empty(); });
  std::ranges::sort(
      phases, {}, [](const Phase& phase) { return std::pair{phase.volume.first, phase.calls[0]}; });
  return phases;
}

std::string_view get_phase_kind_name(Phase::Kind kind) {
  constexpr std::array names{"master-worker", "pipeline", "wavefront", "halo-exchange",
                             "bulk-synchronous"};
  return names[base::to_index(kind)];
}

std::string describe_phase(const Phase& phase) {
  const std::size_t rank_count = phase.ranks.size();
  switch (phase.kind) {
    case Phase::Kind::master_worker:
      return fmt::format("master/worker: rank {} serves {} workers", phase.master, rank_count - 1);
    case Phase::Kind::pipeline:
      return fmt::format("a pipeline of {} stages", rank_count);
    case Phase::Kind::wavefront:
      return fmt::format("a wavefront over a grid of {}", fmt::join(phase.grid, " x "));
    case Phase::Kind::halo_exchange:
      if (phase.grid.empty())
        return fmt::format("a halo exchange on an irregular mesh of {} ranks", rank_count);
      if (phase.grid.size() == 1)
        return fmt::format("a halo exchange along a line of {} ranks", rank_count);
      return fmt::format("a halo exchange on a grid of {}", fmt::join(phase.grid, " x "));
    case Phase::Kind::bulk_synchronous:
      break;
  }
  return fmt::format("bulk-synchronous: {} ranks compute between {} collective operations",
                     rank_count, phase.volume.focus_count / rank_count);
}

}  // namespace kappa::analysis
