#include "analysis/wait-states/call_sites.h"

#include "analysis/link_order.h"
#include "base/containers/hash_tables.h"
#include "model/reserved_tags.h"

namespace kappa::analysis {

namespace {

using u32 = std::uint32_t;

/// One location's (path, variant) pairs. Until those of all locations are merged, entry i has the
/// temporary call path id `trace.paths.size() + i`.
using Variants = std::vector<std::pair<model::CallPathId, u32>>;

class CallObserver {
 public:
  CallObserver(const model::Trace& trace, model::Location& location)
      : trace_{trace}, location_{location}, cursor_{location} {}

  Variants observe_calls(const base::Table<model::CallPathId, char>& is_selected,
                         const base::Table<model::CallPathId, char>& has_callees,
                         const CallClassifier& classify_call) {
    model::Timeline& timeline = location_.timeline;
    Variants variants;
    absl::flat_hash_map<std::pair<model::CallPathId, u32>, model::CallPathId> variant_paths;
    // Whether the current invocation of each path has made a call.
    base::Table<model::CallPathId, char> has_called(trace_.paths.size());
    for (model::Step step = 0; step + 1 < timeline.size(); ++step) {
      if (!timeline.is_entry(step)) continue;
      const model::CallPathId path = timeline.get_path(step);
      const model::CallPathId caller = trace_.paths[path].parent;
      has_called[path] = 0;
      if (path == model::root_call_path || is_selected[caller] == 0) continue;
      model::Step end = step + 1;
      while (end + 1 < timeline.size() &&
             (timeline.get_path(end) == path
                  ? !timeline.is_entry(end)
                  : trace_.get_region(timeline.get_path(end)).role == model::Role::measurement)) {
        ++end;
      }
      const u32 variant = classify_call(
          describe_call({path, std::exchange(has_called[caller], 1) == 0}, step, end));
      if (variant != 0 && has_callees[path] == 0) {
        const auto [entry, is_inserted] = variant_paths.try_emplace(
            {path, variant}, base::to_id<model::CallPathId>(trace_.paths.size() + variants.size()));
        if (is_inserted) variants.emplace_back(path, variant);
        for (model::Step call_step = step; call_step < end; ++call_step) {
          if (timeline.get_path(call_step) == path) timeline.set_path(call_step, entry->second);
        }
      }
      step = end - 1;
    }
    return variants;
  }

 private:
  ObservedCall describe_call(ObservedCall call, model::Step begin, model::Step end) {
    for (model::Step step = 0; (step = cursor_.get_next_step()) < end;) {
      cursor_.pop_links(step, [&](u32 row) {
        const model::Envelope& envelope = location_.get_envelope(location_.links[row]);
        if (step < begin || envelope.group == base::none<model::GroupId> ||
            model::is_team_collective(envelope.kind))
          return;
        if (model::is_message(envelope.kind) && model::is_reserved_tag(envelope.tag))
          return;  // the program did not send it
        auto& message = envelope.kind == model::LinkKind::send      ? call.send
                        : envelope.kind == model::LinkKind::receive ? call.receive
                                                                    : call.collective;
        if (message ||
            !(model::is_message(envelope.kind) || (envelope.kind >= model::LinkKind::scan &&
                                                   envelope.kind <= model::LinkKind::all_to_one)))
          return;
        message =
            ObservedMessage{envelope.group, get_group_rank(envelope), std::nullopt, envelope.bytes};
        if (model::is_message(envelope.kind)) message->tag = envelope.tag;
      });
    }
    return call;
  }

  std::optional<std::int64_t> get_group_rank(const model::Envelope& envelope) {
    if (envelope.peer == base::none<u32>) return {};
    const model::Group& group = trace_.groups[envelope.group];
    if (group.kind == model::Group::Kind::world) return envelope.peer;
    const auto [entry, is_inserted] = ranks_.try_emplace({envelope.group, envelope.peer});
    if (is_inserted) {
      entry->second = std::ranges::find(group.members, envelope.peer) - group.members.begin();
      if (entry->second >= group.first_side_size) entry->second -= group.first_side_size;
    }
    return entry->second;
  }

  const model::Trace& trace_;
  model::Location& location_;
  LinkCursor cursor_;
  absl::flat_hash_map<std::pair<model::GroupId, u32>, u32> ranks_;
};

}  // namespace

void split_call_paths(
    model::Trace& trace, std::span<const model::CallPathId> callers,
    const std::function<CallClassifier(const model::Location&)>& make_classifier) {
  if (callers.empty() || trace.paths.size() > model::Timeline::max_path_count / 2) return;
  base::Table<model::CallPathId, char> is_selected(trace.paths.size());
  base::Table<model::CallPathId, char> has_callees(trace.paths.size());
  for (const model::CallPathId caller : callers) is_selected[caller] = 1;
  base::Table<model::CallPathId, model::CallPathId> identity_map;
  for (std::size_t path_index = 0; path_index < trace.paths.size(); ++path_index) {
    const model::CallPathId path = identity_map.add_row(base::to_id<model::CallPathId>(path_index));
    if (path != model::root_call_path && trace.get_region(path).role != model::Role::measurement)
      has_callees[trace.paths[path].parent] = 1;
  }
  base::Table<model::LocationId, Variants> variants(trace.locations.size());
  model::for_each_location(trace, [&](model::LocationId id) {
    model::Location& location = trace.locations[id];
    if (location.kind != model::Location::Kind::cpu) return;
    variants[id] = CallObserver{trace, location}.observe_calls(is_selected, has_callees,
                                                               make_classifier(location));
  });

  model::CallTree extended_tree = trace.paths;
  for (Variants& location_variants : variants) {
    for (auto& [path, variant] : location_variants) {
      const model::CallPath node = trace.paths[path];
      path = extended_tree.find_or_add_child(node.parent, node.region, node.site, variant);
    }
  }
  const std::vector<model::CallPathId> global_ids =
      trace.paths.merge_trees(extended_tree, trace.process_group);
  model::for_each_location(trace, [&](model::LocationId id) {
    if (variants[id].empty()) return;
    base::Table<model::CallPathId, model::CallPathId> path_map = identity_map;
    for (const auto& [path, variant] : variants[id])
      path_map.push_back(global_ids[base::to_index(path)]);
    trace.locations[id].timeline.rename_paths(path_map);
  });
}

}  // namespace kappa::analysis
