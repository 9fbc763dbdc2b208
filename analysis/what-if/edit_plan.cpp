#include "analysis/what-if/edit_plan.h"

#include <algorithm>

#include "base/containers/hash_tables.h"

namespace kappa::analysis {

namespace {

using PathMask = base::Table<model::CallPathId, char>;

PathMask find_affected_paths(const model::Trace& trace, const Edit& edit) {
  PathMask is_listed(trace.paths.size());
  for (const model::CallPathId path : edit.paths) is_listed[path] = 1;
  PathMask is_affected = is_listed;
  for (std::size_t path_index = 1; path_index < is_listed.size(); ++path_index) {
    const auto path = base::to_id<model::CallPathId>(path_index);
    const model::Role role = trace.get_region(path).role;
    if (edit.kind == Edit::Kind::free_network) {
      is_affected[path] =
          role >= model::Role::mpi_send && role <= model::Role::mpi_win_unlock ? 1 : 0;
    } else if (edit.is_exclusive) {
      if (role == model::Role::mpi_init || role == model::Role::mpi_finalize) is_affected[path] = 0;
    } else if (edit.kind == Edit::Kind::scale || edit.kind == Edit::Kind::balance) {
      // Faster code does not make the messages that it sends faster.
      const model::CallPathId parent = trace.paths[path].parent;
      if (parent != model::root_call_path && is_listed[parent] != 0) is_listed[path] = 1;
      if (is_listed[path] != 0 && model::is_useful(role)) is_affected[path] = 1;
    }
  }
  return is_affected;
}

/// Returns the factor for each location that scales its time in `paths` to the mean of all
/// locations that run them.
base::Table<model::LocationId, double> compute_balancing_factors(const model::Trace& trace,
                                                                 const Profile& profile,
                                                                 const PathMask& paths) {
  base::Table<model::LocationId, double> times(trace.locations.size());
  double total = 0;
  for (const ProfileRow& row : profile.rows) {
    if (paths[row.path] == 0) continue;
    times[row.location] += static_cast<double>(row.time - row.wait_time);
    total += static_cast<double>(row.time - row.wait_time);
  }
  const auto location_count = std::ranges::count_if(times, [](double time) { return time > 0; });
  for (double& time : times)
    time = time > 0 ? total / static_cast<double>(location_count) / time : 1;
  return times;
}

void add_scale(CallPathEdits& edits, const CallPathEdits::Scale& scale) {
  const auto existing = std::ranges::find(edits.scales, scale.lane, &CallPathEdits::Scale::lane);
  if (existing == edits.scales.end()) return edits.scales.push_back(scale);
  existing->factor *= scale.factor;
  existing->factor_table_index = std::min(existing->factor_table_index, scale.factor_table_index);
}

}  // namespace

EditPlan::EditPlan(const model::Trace& trace, const Profile& profile, const Focus& focus,
                   std::span<const Scenario> scenarios)
    : edit_set_by_path(trace.paths.size()) {
  for (unsigned lane = 0; lane < scenarios.size(); ++lane) {
    for (const Edit& edit : scenarios[lane]) {
      const PathMask paths = find_affected_paths(trace, edit);
      const auto next_table_index = static_cast<std::uint32_t>(factor_tables.size());
      const auto next_finder_index = static_cast<std::uint32_t>(range_finders.size());
      const bool is_motion =
          edit.kind == Edit::Kind::start_earlier || edit.kind == Edit::Kind::finish_later;
      if (edit.kind == Edit::Kind::balance)
        factor_tables.push_back(compute_balancing_factors(trace, profile, paths));
      if (is_motion) range_finders.emplace_back(trace, edit.crossing);

      const auto apply_edit = [&](CallPathEdits edits) {
        if (is_motion)
          edits.moves.push_back({lane, edit.kind == Edit::Kind::start_earlier, next_finder_index});
        if (edit.kind == Edit::Kind::scale)
          add_scale(edits, {lane, edit.amount, base::none<std::uint32_t>});
        if (edit.kind == Edit::Kind::balance) add_scale(edits, {lane, 1, next_table_index});
        if (edit.kind == Edit::Kind::free_network)
          add_scale(edits, {lane, 0, base::none<std::uint32_t>});
        if (edit.kind == Edit::Kind::reschedule) edits.rescheduled_lanes |= 1U << lane;
        if (edit.kind == Edit::Kind::drop_wait) {
          edits.dropped_lanes |= 1U << lane;
          add_scale(edits, {lane, 0, base::none<std::uint32_t>});
        }
        return edits;
      };
      absl::flat_hash_map<std::uint32_t, std::uint32_t> extended_sets;
      for (std::size_t path_index = 0; path_index < paths.size(); ++path_index) {
        const auto path = base::to_id<model::CallPathId>(path_index);
        if (paths[path] == 0 || focus.paths[path] == 0) continue;
        const auto [entry, is_inserted] =
            extended_sets.try_emplace(edit_set_by_path[path], edit_sets.size());
        if (is_inserted) edit_sets.push_back(apply_edit(edit_sets[edit_set_by_path[path]]));
        edit_set_by_path[path] = entry->second;
        scales_work |= !edit_sets[entry->second].scales.empty();
      }
    }
  }
}

}  // namespace kappa::analysis
