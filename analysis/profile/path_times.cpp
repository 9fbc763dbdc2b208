#include "analysis/profile/path_times.h"

#include "base/text/function_names.h"

namespace kappa::analysis {

model::CallPathId find_user_caller(const model::Trace& trace, model::CallPathId path) {
  model::CallPathId allocation = base::none<model::CallPathId>;
  for (model::CallPathId frame = path; frame != model::root_call_path;
       frame = trace.paths[frame].parent) {
    const model::Region& region = trace.get_region(frame);
    if (!region.is_sampled || region.role != model::Role::user || !region.file.empty()) {
      // In a program without debug information, no frame has a file.
      if (region.file.empty() && frame != path) break;
      return allocation != base::none<model::CallPathId> ? allocation : frame;
    }
    if (base::is_allocator(region.name)) allocation = frame;
  }
  return path;
}

PathTimes::PathTimes(const model::Trace& trace, const Profile& profile)
    : trace_{trace},
      totals_(trace.paths.size()),
      rows_(trace.paths.size()),
      rows_by_user_caller_(trace.paths.size()) {
  const auto get_row_rank = [&](const ProfileRow& row) {
    return trace.locations[row.location].rank;
  };
  for (const ProfileRow& row : profile.rows) {
    PathTotal& total = totals_[row.path];
    total.time += row.time;
    total.visits += row.visits;
    total.io_bytes += row.io_bytes;
    if (rows_[row.path].empty() || get_row_rank(*rows_[row.path].back()) != get_row_rank(row))
      ++total.rank_count;
    rows_[row.path].push_back(&row);
    rows_by_user_caller_[find_user_caller(trace, row.path)].push_back(&row);
  }
  for (std::size_t path_index = 1; path_index < totals_.size(); ++path_index) {
    const auto path = base::to_id<model::CallPathId>(path_index);
    const model::Role role = trace.get_region(path).role;
    const PathTotal& parent = totals_[trace.paths[path].parent];
    PathTotal& total = totals_[path];
    total.parallel = role == model::Role::omp_parallel ? path : parent.parallel;
    total.loop = role == model::Role::omp_loop ? path : parent.loop;
    total.single = role == model::Role::omp_single ? path : parent.single;
    total.task = role == model::Role::omp_task ? path : parent.task;
    if (role == model::Role::omp_parallel)
      totals_[trace.paths[path].parent].parallel_regions.push_back(path);
    if (total.parallel == base::none<model::CallPathId>) continue;
    PathTotal& region = totals_[total.parallel];
    if (role == model::Role::omp_implicit_barrier || role == model::Role::omp_explicit_barrier)
      ++region.barrier_count;
    if (role == model::Role::omp_critical || role == model::Role::omp_lock ||
        role == model::Role::omp_ordered || role == model::Role::thread_lock) {
      for (const ProfileRow* row : rows_[path]) region.lock_wait_time += row->wait_time;
    }
  }
  for (std::size_t path_index = totals_.size(); path_index-- > 1;) {
    const auto path = base::to_id<model::CallPathId>(path_index);
    const model::Role role = trace.get_region(path).role;
    PathTotal& total = totals_[path];
    PathTotal& parent = totals_[trace.paths[path].parent];
    total.inclusive += total.time;
    parent.inclusive += total.inclusive;
    parent.io_calls += model::is_io(role) ? total.visits : 0;
    parent.calls_library |= total.calls_library || role >= model::Role::mpi_other;
  }
}

std::map<std::uint32_t, model::Ticks> PathTimes::get_times_by_rank(model::CallPathId path) const {
  std::map<std::uint32_t, model::Ticks> times;
  model::LocationId location = base::none<model::LocationId>;
  model::Ticks sum = 0;
  for (const ProfileRow* row : rows_by_user_caller_[path]) {
    if (std::exchange(location, row->location) != row->location) sum = 0;
    sum += row->time - row->wait_time;
    model::Ticks& time = times[trace_.locations[location].rank];
    time = std::max(time, sum);
  }
  return times;
}

}  // namespace kappa::analysis
