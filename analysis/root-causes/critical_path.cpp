#include "analysis/root-causes/critical_path.h"

#include "analysis/time_sums.h"
#include "analysis/worklist_scheduler.h"

namespace kappa::analysis {

namespace {

using u32 = std::uint32_t;

/// The backward walk is at `time` on `location`, and continues in the steps before `step`.
struct WalkPosition {
  model::Ticks time = std::numeric_limits<model::Ticks>::min();
  model::LocationId location = base::none<model::LocationId>;
  model::Step step = 0;
  u32 zero_time_jumps = 0;  // location changes since `time` last decreased
};

WalkPosition find_walk_start(const model::Trace& trace) {
  struct End {
    bool has_finalize = false;
    WalkPosition position;
  } best;
  const auto select_later = [](const End& lhs, const End& rhs) {
    return std::pair{rhs.has_finalize, rhs.position.time} >
                   std::pair{lhs.has_finalize, lhs.position.time}
               ? rhs
               : lhs;
  };
  for (const model::Rank& rank : trace.ranks) {
    const model::Timeline& timeline = trace.locations[rank.first_location].timeline;
    if (timeline.empty()) continue;
    End end{false,
            {timeline.get_time(timeline.size() - 1), rank.first_location, timeline.size() - 1}};
    for (model::Step step = timeline.size() - 1; step-- > 0;) {
      const model::Role role = trace.get_region(timeline.get_path(step)).role;
      if (role == model::Role::mpi_finalize) {
        end = {true, {timeline.get_time(step), rank.first_location, step}};
      } else if (model::is_mpi(role) && role != model::Role::mpi_other) {
        break;
      }
    }
    best = select_later(best, end);
  }
  return trace.process_group.reduce_value(best, select_later).position;
}

class CriticalPathFinder {
 public:
  CriticalPathFinder(const model::Trace& trace, const Waits& waits, const Focus& focus)
      : trace_{trace},
        waits_{waits},
        focus_{focus},
        scheduler_{trace},
        prefetched_rows_(trace.locations.size(), base::none<u32>) {}

  CriticalPath find_path(bool keep_segments) {
    keep_segments_ = keep_segments;
    position_ = find_walk_start(trace_);
    if (position_.location != base::none<model::LocationId> && trace_.is_local(position_.location))
      scheduler_.schedule_location(position_.location);
    scheduler_.run_until_blocked([&](model::LocationId) { advance_position(); },
                                 [&](std::string_view& batch) {
                                   position_ = base::unpack_record<WalkPosition>(batch);
                                   scheduler_.schedule_location(position_.location);
                                 });
    std::ranges::reverse(path_.segments);
    times_.for_each_sum([&](model::LocationId id, model::CallPathId path, u32, model::Ticks time) {
      path_.parts.push_back({id, path, time});
    });
    path_.parts = trace_.process_group.gather_records(std::move(path_.parts));
    std::ranges::sort(path_.parts, {}, [](const CriticalPath::Part& part) {
      return std::pair{part.location, part.path};
    });
    return std::move(path_);
  }

 private:
  void advance_position() {
    while (position_.location != base::none<model::LocationId> &&
           trace_.is_local(position_.location))
      leave_location();
    if (position_.location != base::none<model::LocationId>)
      base::pack_record(scheduler_.get_send_buffer(trace_.get_owner(position_.location)),
                        position_);
  }

  /// Walks back on the current location to its previous wait, and moves to that wait's partner.
  void leave_location() {
    const model::LocationId id = position_.location;
    const model::Location& location = trace_.locations[id];
    const model::Timeline& timeline = location.timeline;
    const base::Column<Wait>& waits = waits_[id];
    const model::Ticks now = std::min(position_.time, timeline.get_time(position_.step));
    u32 earlier_wait_count = waits_.count_waits_before(id, position_.step);
    earlier_wait_count = base::find_partition_point(
        earlier_wait_count, earlier_wait_count,
        [&](std::size_t row) { return get_wait_begin(location, waits, row) < now; });
    if (earlier_wait_count == 0) {
      add_segment(id, 0, timeline.get_time(0), now);
      const model::Link* first_link = location.links.empty() ? nullptr : location.links.begin();
      const bool is_thread_start =
          first_link != nullptr &&
          location.get_envelope(*first_link).kind == model::LinkKind::thread_start &&
          position_.zero_time_jumps <= trace_.locations.size();
      position_ = {timeline.get_time(0),
                   is_thread_start ? first_link->partner : base::none<model::LocationId>,
                   is_thread_start ? first_link->get_partner_step() : 0,
                   position_.zero_time_jumps + 1};
      return;
    }
    const Wait& wait = waits[earlier_wait_count - 1];
    prefetch_earlier_waits(id, earlier_wait_count - 1);
    const model::LocationId partner = location.links[wait.link_row].partner;
    const model::Ticks begin = get_wait_begin(location, waits, earlier_wait_count - 1);
    const model::Ticks end =
        std::min(now, wait.kind == WaitKind::omp_idle
                          ? std::min(trace_.locations[partner].timeline.get_time(wait.partner_step),
                                     timeline.get_time(wait.step + 1))
                          : begin + wait.get_length());
    add_segment(id, wait.step, end, now);
    if (end == position_.time &&
        position_.zero_time_jumps > trace_.locations.size()) {  // a cycle of waits
      add_segment(id, wait.step, begin, end);
      position_ = {begin, id, wait.step + 1, 0};
    } else {
      position_ = {end, partner, wait.partner_step,
                   end == position_.time ? position_.zero_time_jumps + 1 : 0};
    }
  }

  /// Prefetches a range of waits before `row`, since the row at which the walk returns to this
  /// location is not known yet.
  void prefetch_earlier_waits(model::LocationId id, u32 row) {
    constexpr u32 min_distance = 16;
    constexpr u32 max_distance = 48;
    const model::Location& location = trace_.locations[id];
    const base::Column<Wait>& waits = waits_[id];
    u32& prefetched_row = prefetched_rows_[id];
    for (prefetched_row = std::min(prefetched_row, row - std::min(row, min_distance));
         prefetched_row >= 2 && prefetched_row + max_distance > row; prefetched_row -= 2) {
      waits.prefetch(prefetched_row, -2);
      waits_.prefetch_index(id, waits[prefetched_row].step);
      location.timeline.prefetch(waits[prefetched_row].step, 0);
      location.links.prefetch(waits[prefetched_row].link_row, 0);
    }
  }

  /// Adds [`begin`, `end`] of location `id` to the critical path. `begin` must lie in `step`.
  void add_segment(model::LocationId id, model::Step step, model::Ticks begin, model::Ticks end) {
    if (begin >= end) return;
    const model::Timeline& timeline = trace_.locations[id].timeline;
    if (keep_segments_) path_.segments.push_back({id, begin, end});
    for (; timeline.get_time(step) < end; ++step) {
      const model::CallPathId path = timeline.get_path(step);
      times_.add_time(id, path, 0,
                      focus_.get_counted_time(id, path, std::max(begin, timeline.get_time(step)),
                                              std::min(end, timeline.get_time(step + 1))));
    }
  }

  const model::Trace& trace_;
  const Waits& waits_;
  const Focus& focus_;
  WorklistScheduler scheduler_;
  base::Table<model::LocationId, u32> prefetched_rows_;  // the lowest prefetched wait row
  WalkPosition position_;
  bool keep_segments_ = false;
  TimeSums times_;
  CriticalPath path_;
};

}  // namespace

CriticalPath find_critical_path(const model::Trace& trace, const Waits& waits, const Focus& focus,
                                bool keep_segments) {
  return CriticalPathFinder{trace, waits, focus}.find_path(keep_segments);
}

}  // namespace kappa::analysis
