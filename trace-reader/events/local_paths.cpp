#include "trace-reader/events/local_paths.h"

#include <fmt/format.h>

#include <map>
#include <optional>

#include "base/input_error.h"
#include "base/parallel.h"

namespace kappa::trace_reader {

namespace {

constexpr std::uint32_t max_call_depth = 100'000;

model::LocationId get_location_id(const model::Rank& rank, std::uint32_t thread) {
  return base::to_id<model::LocationId>(base::to_index(rank.first_location) + thread);
}

struct ForkOrigin {
  std::uint32_t thread;
  std::uint32_t fork;
};
/// The forks of a rank's parallel regions, by team and instance number.
using ForkOrigins = std::map<model::GroupId, base::Column<ForkOrigin>>;

ForkOrigins find_origins(const model::Rank& rank,
                         const base::Table<model::LocationId, LocationImportState>& import_states) {
  ForkOrigins fork_origins;
  for (std::uint32_t thread = 0; thread < rank.location_count; ++thread) {
    const base::Column<LocationImportState::Fork>& forks =
        import_states[get_location_id(rank, thread)].forks;
    for (std::uint32_t row = 0; row < forks.size(); ++row) {
      base::Column<ForkOrigin>& origins = fork_origins[forks[row].team];
      while (origins.size() <= forks[row].instance_number)
        origins.push_back({base::none<std::uint32_t>, 0});
      origins[forks[row].instance_number] = {thread, row};
    }
  }
  return fork_origins;
}

/// Grafts one worker's call paths onto those of the forks.
class WorkerAttacher {
 public:
  WorkerAttacher(const model::Trace& trace, const model::Rank& rank, const ForkOrigins& origins,
                 base::Table<model::LocationId, LocationImportState>& import_states,
                 std::uint32_t worker)
      : trace_{trace},
        rank_{rank},
        origins_{origins},
        import_states_{import_states},
        worker_{worker},
        path_mappings_(rank.location_count) {}

  void attach_timeline(model::Timeline& timeline) {
    const base::Column<LocationImportState::Visit>& visits = get_import_state(worker_).visits;
    const base::Table<model::CallPathId, PathMapping>& mappings = path_mappings_[worker_];
    path_mappings_[worker_].resize(get_import_state(worker_).paths.size());
    for (std::uint32_t visit = 0; visit < visits.size(); ++visit) {
      const model::CallPathId base = find_fork_path(worker_, visit, 0);
      const model::Step end = visit + 1 < visits.size() ? visits[visit + 1].begin : timeline.size();
      if (const ForkOrigin* origin = find_origin(visits[visit])) {
        // The last step only marks the end of the timeline.
        end_barrier_at_join(timeline, visits[visit].begin, std::min(end, timeline.size() - 2),
                            get_import_state(origin->thread).forks[origin->fork].join_time);
      }
      timeline.rename_paths(visits[visit].begin, end, [&, base](model::CallPathId path) {
        return mappings[path].base == base ? mappings[path].path : copy_path(base, worker_, path);
      });
    }
  }

 private:
  /// The worker's `path` for a node of some thread, when it was last copied under the fork path
  /// `base`.
  struct PathMapping {
    model::CallPathId base = base::none<model::CallPathId>;
    model::CallPathId path{};
  };

  LocationImportState& get_import_state(std::uint32_t thread) const {
    return import_states_[get_location_id(rank_, thread)];
  }

  const ForkOrigin* find_origin(const LocationImportState::Visit& visit) const {
    const base::Column<ForkOrigin>* origins = find_value(origins_, visit.team);
    if (origins == nullptr || visit.instance_number >= origins->size()) return nullptr;
    const ForkOrigin& origin = (*origins)[visit.instance_number];
    return origin.thread != base::none<std::uint32_t> ? &origin : nullptr;
  }

  /// LLVM's runtime reports that a worker leaves the closing barrier only at the next fork. Moves
  /// the steps from that leave up to `idle_step` back to the master's join time.
  void end_barrier_at_join(model::Timeline& timeline, model::Step first, model::Step idle_step,
                           model::Ticks join_time) const {
    if (timeline.get_time(idle_step) <= join_time) return;
    const model::Step barrier = timeline.find_step(join_time, idle_step);
    if (barrier <= first || get_import_state(worker_).paths[timeline.get_path(barrier)].role !=
                                model::Role::omp_implicit_barrier) {
      return;
    }
    for (model::Step step = barrier + 1; step <= idle_step; ++step)
      timeline.set_time(step, join_time);
  }

  /// The call path at which `thread`'s visit was forked, among the worker's paths.
  model::CallPathId find_fork_path(std::uint32_t thread, std::uint32_t visit, int nesting) {
    if (visit == base::none<std::uint32_t> || nesting > 64) return model::root_call_path;
    const ForkOrigin* origin = find_origin(get_import_state(thread).visits[visit]);
    if (origin == nullptr) return model::root_call_path;
    const LocationImportState::Fork& fork = get_import_state(origin->thread).forks[origin->fork];
    return copy_path(find_fork_path(origin->thread, fork.visit, nesting + 1), origin->thread,
                     fork.path);
  }

  /// Finds or adds `path` of thread `source_thread` among the worker's paths, with `base` as its
  /// fork point.
  model::CallPathId copy_path(model::CallPathId base, std::uint32_t source_thread,
                              model::CallPathId path) {
    const LocalPaths& source = get_import_state(source_thread).paths;
    base::Table<model::CallPathId, PathMapping>& mappings = path_mappings_[source_thread];
    if (mappings.size() < source.size()) mappings.resize(source.size());
    mappings[model::root_call_path] = {base, model::root_call_path};
    mappings[fork_point] = {base, base};
    for (; mappings[path].base != base; path = source[path].parent) missing_.push_back(path);
    model::CallPathId copied_path = mappings[path].path;
    for (; !missing_.empty(); missing_.pop_back()) {
      const LocalPaths::Node node = source[missing_.back()];
      copied_path = get_import_state(worker_).paths.find_or_add_child(trace_, copied_path,
                                                                      node.region, node.site);
      mappings[missing_.back()] = {base, copied_path};
    }
    return copied_path;
  }

  const model::Trace& trace_;
  const model::Rank& rank_;
  const ForkOrigins& origins_;
  base::Table<model::LocationId, LocationImportState>& import_states_;
  std::uint32_t worker_;
  std::vector<base::Table<model::CallPathId, PathMapping>> path_mappings_;  // by thread
  std::vector<model::CallPathId> missing_;
};

/// Returns the steps from the end of MPI_Init to the start of MPI_Finalize. Where either call is
/// missing, the timeline's own end is used.
std::pair<model::Step, model::Step> find_working_steps(const model::Timeline& master,
                                                       const LocalPaths& paths) {
  const model::Step last = master.size() - 1;
  // Counts from one end of the timeline to the far side of the call, which a flush may cut in two.
  const auto count_steps_past = [&](model::Role call, auto get_step) {
    model::Step passed_count = 0;
    for (model::Step count = 0, max_count = paths.has_role(call) ? last : 0; count < max_count;
         ++count) {
      const model::Role role = paths[master.get_path(get_step(count))].role;
      if (role == call) passed_count = count + 1;
      if (role != call && role != model::Role::measurement && passed_count != 0) break;
    }
    return passed_count;
  };
  const model::Step end =
      last - count_steps_past(model::Role::mpi_finalize,
                              [last](model::Step count) { return last - 1 - count; });
  return {std::min(end, count_steps_past(model::Role::mpi_init, std::identity{})), end};
}

/// Extends the worker's first and last idle steps to cover its master's `working_steps`.
void extend_idle_time(model::Trace& trace, model::LocationId id,
                      const LocationImportState& import_state,
                      std::pair<model::Step, model::Step> working_steps) {
  model::Location& worker = trace.locations[id];
  const model::LocationId master_id = trace.ranks[worker.rank].first_location;
  const model::Timeline& master = trace.locations[master_id].timeline;
  const auto [first, last] = working_steps;
  model::Timeline& timeline = worker.timeline;
  if (import_state.visits[0].begin == 0) timeline.extend_begin(master.get_time(first));
  const model::Step idle_step = timeline.size() - 2;
  if (import_state.paths[timeline.get_path(idle_step)].role != model::Role::omp_idle ||
      master.get_time(last) <= timeline.get_time(idle_step)) {
    return;
  }
  timeline.pop_back();
  timeline.append_step(master.get_time(last), model::root_call_path, false);
  const auto envelope = static_cast<std::uint32_t>(worker.envelopes.size());
  worker.envelopes.push_back({.kind = model::LinkKind::idle_to_end});
  worker.links.push_back({.completion_step = idle_step,
                          .attributes = {.envelope = envelope},
                          .partner = master_id,
                          .target = last});
}

}  // namespace

model::CallPathId LocalPaths::find_or_add_child(const model::Trace& trace, model::CallPathId parent,
                                                model::RegionId region, std::uint32_t site) {
  model::CallPathId& child_id = children_.find_or_insert(
      {parent, region, site}, base::to_index(parent) + base::to_index(region));
  if (child_id != model::root_call_path) return child_id;
  const Node parent_node = nodes_[parent];
  if (parent_node.depth == max_call_depth || size() == model::Timeline::max_path_count) {
    throw base::InputError{fmt::format(
        "{}: calls nest more than {} deep or form more than {} call paths, which are Kappa's "
        "limits. Record the run again with '{}' filtered out.",
        trace.anchor_path, max_call_depth, model::Timeline::max_path_count,
        trace.regions[region].name)};
  }
  return child_id = nodes_.add_row({parent, region, site, parent_node.depth + 1,
                                    trace.regions[region].role, parent_node.is_below_fork});
}

void attach_workers(model::Trace& trace, const model::Rank& rank,
                    base::Table<model::LocationId, LocationImportState>& import_states) {
  if (rank.location_count < 2) return;
  const ForkOrigins origins = find_origins(rank, import_states);
  const model::Timeline& master = trace.locations[rank.first_location].timeline;
  std::optional<std::pair<model::Step, model::Step>> working_steps;
  if (!master.empty())
    working_steps = find_working_steps(master, import_states[rank.first_location].paths);
  const auto attach_thread = [&](std::uint32_t thread, bool has_forks) {
    const model::LocationId id = get_location_id(rank, thread);
    if (import_states[id].visits.empty() || import_states[id].forks.empty() == has_forks) return;
    WorkerAttacher{trace, rank, origins, import_states, thread}.attach_timeline(
        trace.locations[id].timeline);
    if (thread != 0 && working_steps)
      extend_idle_time(trace, id, import_states[id], *working_steps);
  };
  // Others read the paths of a thread that forks, so those must have stopped growing.
  for (std::uint32_t thread = 0; thread < rank.location_count; ++thread)
    attach_thread(thread, true);
  base::for_each_index(rank.location_count,
                       [&](std::size_t thread) { attach_thread(thread, false); });
}

void merge_paths(model::Trace& trace,
                 base::Table<model::LocationId, LocationImportState>& import_states) {
  model::CallTree local_tree;
  base::Table<model::LocationId, base::Table<model::CallPathId, model::CallPathId>> ids(
      import_states.size());
  for (std::size_t location_index = 0; location_index < import_states.size(); ++location_index) {
    const LocalPaths& paths = import_states[base::to_id<model::LocationId>(location_index)].paths;
    base::Table<model::CallPathId, model::CallPathId>& id =
        ids[base::to_id<model::LocationId>(location_index)];
    id.resize(paths.size(), model::root_call_path);
    for (std::size_t path_index = base::to_index(fork_point) + 1; path_index < paths.size();
         ++path_index) {
      const LocalPaths::Node& node = paths[base::to_id<model::CallPathId>(path_index)];
      if (!node.is_below_fork)
        id[base::to_id<model::CallPathId>(path_index)] =
            local_tree.find_or_add_child(id[node.parent], node.region, node.site);
    }
  }
  const std::vector<model::CallPathId> global_ids =
      trace.paths.merge_trees(local_tree, trace.process_group);
  model::for_each_location(trace, [&](model::LocationId id) {
    base::Table<model::CallPathId, model::CallPathId>& path_ids = ids[id];
    for (model::CallPathId& path : path_ids) path = global_ids[base::to_index(path)];
    model::Location& location = trace.locations[id];
    location.timeline.rename_paths(path_ids);
    for (const model::Step step : import_states[id].unexplained_steps) {
      location.unexplained_time[location.timeline.get_path(step)] +=
          location.timeline.get_duration(step);
    }
  });
}

}  // namespace kappa::trace_reader
