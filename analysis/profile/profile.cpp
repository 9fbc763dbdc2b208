#include "analysis/profile/profile.h"

#include <algorithm>

#include "analysis/profile/efficiency.h"
#include "analysis/scratch_array.h"
#include "model/sleep_markers.h"

namespace kappa::analysis {

namespace {

/// Returns the span from the end of MPI_Init to the start of MPI_Finalize. If either call is
/// missing, the first or last event of `master` replaces it.
TimeSpan find_working_span(const model::Trace& trace, const model::Location& master) {
  const model::Timeline& timeline = master.timeline;
  const auto get_role = [&](model::Step step) {
    return trace.get_region(timeline.get_path(step)).role;
  };
  TimeSpan span{master.begin, master.end};
  if (timeline.empty()) return span;
  const model::Step first_link =
      master.links.empty() ? timeline.size() - 1 : master.links[0].get_first_step();
  const auto has_role = [&](model::Role role) {
    return std::ranges::contains(trace.regions, role, &model::Region::role);
  };
  for (model::Step step = 0; step + 1 < timeline.size(); ++step) {
    if (get_role(step) == model::Role::mpi_init) span.begin = timeline.get_time(step + 1);
    if (step == first_link && (span.begin != master.begin || !has_role(model::Role::mpi_init)))
      break;
    if (step > first_link && span.begin != master.begin) break;
  }
  for (model::Step step = timeline.size() - 1; step-- > 0;) {
    if (get_role(step) == model::Role::mpi_finalize) {
      span.end = timeline.get_time(step);
    } else if (model::is_mpi(get_role(step)) && get_role(step) != model::Role::mpi_other) {
      break;
    }
  }
  return span;
}

std::vector<ProfileRow> profile_location(const model::Trace& trace, const base::Column<Wait>& waits,
                                         const Focus& focus, model::LocationId id,
                                         const TimeSpan& working_span) {
  ScratchArray<std::uint32_t> row_number_storage{trace.paths.size()};
  std::uint32_t* const row_numbers = row_number_storage.data();  // index into `rows`, plus 1
  std::vector<ProfileRow> rows;
  const auto get_row = [&](model::CallPathId path) -> ProfileRow& {
    if (row_numbers[base::to_index(path)] == 0) [[unlikely]] {
      rows.push_back({id, path});
      row_numbers[base::to_index(path)] = rows.size();
    }
    return rows[row_numbers[base::to_index(path)] - 1];
  };
  const model::Location& location = trace.locations[id];
  const model::Timeline& timeline = location.timeline;
  if (timeline.empty()) return {};
  const TimeSpan span = focus.spans[id];
  const TimeSpan counted_working_span{std::max(span.begin, working_span.begin),
                                      std::min(span.end, working_span.end)};
  const auto add_clipped_step = [&](const model::Timeline::StepInterval& step) {
    const auto [number, path, enters, begin, end] = step;
    ProfileRow& sums = get_row(path);
    sums.time += span.get_overlap(begin, end);
    sums.working_time += counted_working_span.get_overlap(begin, end);
    sums.visits += enters && begin >= span.begin && begin <= span.end ? 1 : 0;
  };
  const auto add_whole_step = [&](const model::Timeline::StepInterval& step) {
    ProfileRow& sums = get_row(step.path);
    sums.time += step.end - step.begin;
    sums.working_time += step.end - step.begin;
    sums.visits += step.is_entry ? 1 : 0;
  };
  constexpr model::Step block_steps = 2048;  // steps stay cached for their waits
  std::size_t wait_row = 0;
  for (model::Step first = 0, last = timeline.size() - 1; first < last; first += block_steps) {
    const model::Step end = first + std::min(block_steps, last - first);
    if (timeline.get_time(first) >= counted_working_span.begin &&
        timeline.get_time(end) <= counted_working_span.end) {
      timeline.for_each_step(first, end, add_whole_step);
    } else {
      timeline.for_each_step(first, end, add_clipped_step);
    }
    for (; wait_row < waits.size() && waits[wait_row].step < end; ++wait_row) {
      waits.prefetch(wait_row, 2);
      const model::Ticks from = get_wait_begin(location, waits, wait_row);
      get_row(timeline.get_path(waits[wait_row].step)).wait_time +=
          span.get_overlap(from, from + waits[wait_row].get_length());
    }
  }
  for (const model::StepAmount& amount : location.amounts) {
    if (!focus.contains(id, timeline.get_path(amount.step), timeline.get_time(amount.step)))
      continue;
    get_row(timeline.get_path(amount.step)).visits += amount.call_count;
    get_row(timeline.get_path(amount.step)).io_bytes += amount.bytes;
  }
  for (const ProfileRow& profile_row : rows) row_numbers[base::to_index(profile_row.path)] = 0;
  std::erase_if(rows, [&](const ProfileRow& profile_row) {
    return focus.paths[profile_row.path] == 0 || (profile_row.time == 0 && profile_row.visits == 0);
  });
  std::ranges::sort(rows, {}, &ProfileRow::path);
  return rows;
}

/// Returns the time from MPI_Init to MPI_Finalize, plus the most that one location spends waiting
/// or in I/O outside that span. Such time can be in findings, whose shares would otherwise pass
/// 100%. A main thread's computation outside the span is added too, since it is the program's own.
model::Ticks get_working_time(const model::Trace& trace, const Profile& profile,
                              const Focus& focus) {
  std::vector<model::Ticks> outside_times(trace.locations.size());
  std::vector<model::Ticks> outside_computation(trace.locations.size());
  for (const ProfileRow& row : profile.rows) {
    const model::Role role = trace.get_region(row.path).role;
    if (model::is_useful(role) && !model::is_io(role) && trace.locations[row.location].thread == 0)
      outside_computation[base::to_index(row.location)] += row.time - row.working_time;
    if (role == model::Role::mpi_finalize) continue;  // its waits are for ranks that still work
    outside_times[base::to_index(row.location)] += std::max<model::Ticks>(
        0, (model::is_io(role) ? row.time : row.wait_time) - row.working_time);
  }
  const model::Ticks process_overhead = trace.to_ticks(model::process_overhead_s);
  for (std::size_t location = 0; location < outside_times.size(); ++location)
    outside_times[location] +=
        std::max<model::Ticks>(0, outside_computation[location] - process_overhead);
  const model::Ticks run_time = Efficiencies{trace, profile, focus}.get_run_time();
  const model::Ticks tolerance = run_time / 100;  // for threads that idle until the process exits
  return run_time + std::max<model::Ticks>(0, std::ranges::max(outside_times) - tolerance);
}

}  // namespace

std::vector<TimeSpan> find_working_spans(const model::Trace& trace, const Focus& focus) {
  std::vector<std::vector<TimeSpan>> spans(trace.ranks.size());
  model::for_each_rank(trace, [&](std::uint32_t rank) {
    const TimeSpan working_interval =
        find_working_span(trace, trace.locations[trace.ranks[rank].first_location]);
    const TimeSpan focus_span = focus.spans[trace.ranks[rank].first_location];
    const model::Ticks begin = std::max(working_interval.begin, focus_span.begin);
    spans[rank] = {{begin, std::max(begin, std::min(working_interval.end, focus_span.end))}};
  });
  return trace.process_group.gather_parts(spans);
}

Profile make_profile(const model::Trace& trace, const Waits& waits, const Focus& focus) {
  Profile profile{.working_spans = find_working_spans(trace, focus)};
  std::vector<std::vector<ProfileRow>> rows(trace.locations.size());
  model::for_each_location(trace, [&](model::LocationId id) {
    const model::Location& location = trace.locations[id];
    if (location.kind == model::Location::Kind::cpu)
      rows[base::to_index(id)] =
          profile_location(trace, waits[id], focus, id, profile.working_spans[location.rank]);
  });
  profile.rows = trace.process_group.gather_parts(rows);

  TimeSpan focus_extent = focus.spans[model::LocationId{0}];
  for (const TimeSpan& span : focus.spans)
    focus_extent = {std::min(focus_extent.begin, span.begin), std::max(focus_extent.end, span.end)};
  profile.duration = focus_extent.get_overlap(trace.begin, trace.end);
  if (std::ranges::contains(focus.paths, 0)) {  // the focus is a region
    std::vector<model::Ticks> region_times(trace.locations.size());
    for (const ProfileRow& row : profile.rows)
      region_times[base::to_index(row.location)] += row.time;
    profile.duration = std::ranges::max(region_times);
  }
  const auto thread_count =
      std::ranges::count(trace.locations, model::Location::Kind::cpu, &model::Location::kind);
  const model::Ticks working_time = get_working_time(trace, profile, focus);
  profile.total_working_time = static_cast<model::Ticks>(
      std::min(0x1p62, static_cast<double>(working_time) * static_cast<double>(thread_count)));
  return profile;
}

}  // namespace kappa::analysis
