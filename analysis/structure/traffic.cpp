#include "analysis/structure/traffic.h"

#include <map>
#include <set>

#include "base/containers/recurring_map.h"
#include "base/distributed/keyed_sums.h"

namespace kappa::analysis {

namespace {

using FlowSums = base::KeyedSums<4, Volume>;

/// Sums the flows of one location.
class FlowCounter {
 public:
  FlowCounter(const model::Trace& trace, const Focus& focus, model::LocationId id)
      : trace_{trace}, location_{trace.locations[id]}, focus_{focus}, id_{id} {}

  FlowSums::PartialSums count_flows() {
    for (const model::Link& link : location_.links) {
      const model::Envelope& envelope = location_.get_envelope(link);
      if (model::is_message(envelope.kind) || is_mpi_collective(envelope.kind))
        add_link(link, envelope);
    }
    FlowSums::PartialSums part;
    for (const auto& entry : entries_.get_entries()) part[entry.key] = entry.value.volume;
    return part;
  }

 private:
  struct Entry {
    model::Step last_step = 0;
    Volume volume;
  };

  void add_link(const model::Link& link, const model::Envelope& envelope) {
    const model::Step anchor = link.get_first_step();
    const model::CallPathId path = location_.timeline.get_path(anchor);
    if (anchor != step_) is_same_call_ = std::exchange(path_, path) == path;
    step_ = anchor;
    if (next_response_step_ < anchor)
      last_response_step_ = std::exchange(next_response_step_, base::none<model::Step>);

    const bool is_send = envelope.kind == model::LinkKind::send;
    const bool is_receive = envelope.kind == model::LinkKind::receive;
    if (is_receive && link.completion_step == base::none<model::Step>) return;
    const Flow::Kind kind = is_send      ? Flow::Kind::send
                            : is_receive ? Flow::Kind::receive
                                         : Flow::Kind::collective;
    const model::Step step = is_receive ? link.completion_step : anchor;
    Entry& slot = get_entry(step, kind, model::is_message(envelope.kind) ? envelope.peer : 0);
    const model::Step previous = std::exchange(slot.last_step, anchor);
    const bool is_in_burst =
        (is_same_call_ && link.completion_step == anchor) ||
        (model::is_message(envelope.kind) &&
         previous > (is_send || link.is_deferred() ? last_response_step_ : last_request_step_));
    const model::Ticks time = location_.timeline.get_time(step + (is_receive ? 1 : 0));
    // Producers count a member's contribution once for each member that receives it.
    const std::uint64_t bytes =
        envelope.kind == model::LinkKind::all_to_all
            ? envelope.bytes /
                  std::max<std::size_t>(1, trace_.groups[envelope.group].members.size())
            : envelope.bytes;
    const Volume volume = focus_.contains(id_, location_.timeline.get_path(step), time)
                              ? Volume{1, 1, bytes, is_in_burst ? 1U : 0U, time, time}
                              : Volume{1, 0, 0, 0, time, time};
    slot.volume += volume;
    if (link.is_deferred())
      get_entry(is_receive ? anchor : link.completion_step, Flow::Kind::secondary_call, 0).volume +=
          volume;
    if (!is_send) next_response_step_ = std::min(next_response_step_, link.completion_step);
    if (!is_receive) last_request_step_ = anchor;
  }

  Entry& get_entry(model::Step step, Flow::Kind kind, std::uint32_t peer) {
    const FlowSums::Key key{base::to_key(location_.timeline.get_path(step)), location_.rank,
                            base::to_key(kind), peer};
    return entries_.find_or_insert(key, (key[0] * std::uint64_t{4099} + peer) * 4 + key[2]);
  }

  const model::Trace& trace_;
  const model::Location& location_;
  const Focus& focus_;
  model::LocationId id_;
  base::RecurringMap<FlowSums::Key, Entry> entries_;

  model::Step step_ = base::none<model::Step>;  // of the last link
  model::CallPathId path_ = base::none<model::CallPathId>;
  bool is_same_call_ = false;           // the previous step with links has the same path
  model::Step last_request_step_ = 0;   // the last send or collective
  model::Step last_response_step_ = 0;  // the last end of a receive or collective
  model::Step next_response_step_ = base::none<model::Step>;
};

using PathPair = std::array<model::CallPathId, 2>;

/// Returns pairs of selected call paths that take part in the same collective instance: enough
/// pairs to connect all such paths.
std::vector<PathPair> find_matching_path_pairs(
    const model::Trace& trace, const base::Table<model::CallPathId, char>& is_selected) {
  std::vector<model::CallPathId> first_paths;  // by collective index
  std::set<PathPair> pairs;
  const auto add_participant = [&](std::uint32_t collective_index, model::CallPathId path) {
    if (collective_index >= first_paths.size())
      first_paths.resize(collective_index + 1, base::none<model::CallPathId>);
    if (first_paths[collective_index] == base::none<model::CallPathId>)
      first_paths[collective_index] = path;
    if (first_paths[collective_index] != path) pairs.insert({first_paths[collective_index], path});
  };
  for (const model::Location& location : trace.locations) {
    for (const model::Link& link : location.links) {
      if (!model::is_collective(location.get_envelope(link).kind) || !link.has_collective_index())
        continue;
      const model::CallPathId path = location.timeline.get_path(link.get_first_step());
      if (is_selected[path] != 0)
        add_participant(std::min(link.get_collective_index(), link.get_awaited_collective_index()),
                        path);
    }
  }
  if (!trace.process_group.is_single_process()) {
    struct Participant {
      std::uint32_t collective_index;
      model::CallPathId path;
    };
    std::vector<Participant> local_participants;
    for (std::uint32_t collective_index = 0; collective_index < first_paths.size();
         ++collective_index) {
      if (first_paths[collective_index] != base::none<model::CallPathId>)
        local_participants.push_back({collective_index, first_paths[collective_index]});
    }
    for (const auto [collective_index, path] :
         trace.process_group.gather_records(std::move(local_participants)))
      add_participant(collective_index, path);
  }
  return trace.process_group.gather_records(std::vector<PathPair>{pairs.begin(), pairs.end()});
}

}  // namespace

std::vector<Flow> measure_traffic(const model::Trace& trace, const Focus& focus) {
  FlowSums sums;
  model::for_each_location(trace, [&](model::LocationId id) {
    sums.add_partial_sums(FlowCounter{trace, focus, id}.count_flows());
  });
  std::vector<Flow> flows;
  for (const auto& [key, volume] : sums.compute_totals(trace.process_group)) {
    const auto kind = static_cast<Flow::Kind>(key[2]);
    if (key[3] < trace.ranks.size())
      flows.push_back({model::CallPathId{key[0]}, key[1], kind, key[3], volume});
  }
  return flows;
}

std::vector<std::vector<model::CallPathId>> find_member_paths(
    const model::Trace& trace, const std::vector<Flow>& traffic,
    const std::vector<model::CallPathId>& paths) {
  // An instance consists of calls of one routine, so a routine with a single call path needs no
  // search.
  std::map<std::string_view, std::set<model::CallPathId>> by_routine;
  for (const Flow& flow : traffic) {
    if (flow.kind == Flow::Kind::collective)
      by_routine[trace.get_region(flow.path).name].insert(flow.path);
  }
  base::Table<model::CallPathId, char> is_selected(trace.paths.size());
  for (const model::CallPathId path : paths) {
    const std::set<model::CallPathId>& routine_paths = by_routine[trace.get_region(path).name];
    if (routine_paths.size() < 2) continue;
    for (const model::CallPathId other : routine_paths) is_selected[other] = 1;
  }
  std::map<model::CallPathId, std::vector<model::CallPathId>> neighbours;
  if (std::ranges::contains(is_selected, 1)) {
    for (const auto& [lhs, other] : find_matching_path_pairs(trace, is_selected)) {
      neighbours[lhs].push_back(other);
      neighbours[other].push_back(lhs);
    }
  }
  std::vector<std::vector<model::CallPathId>> result;
  for (const model::CallPathId path : paths) {
    std::set<model::CallPathId> component;
    for (std::vector<model::CallPathId> worklist{path}; !worklist.empty();) {
      const model::CallPathId next = worklist.back();
      worklist.pop_back();
      if (!component.insert(next).second) continue;
      worklist.insert(worklist.end(), neighbours[next].begin(), neighbours[next].end());
    }
    result.emplace_back(component.begin(), component.end());
  }
  return result;
}

}  // namespace kappa::analysis
