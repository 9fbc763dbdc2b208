// Cache-friendly iteration over waits. Each wait refers to several large tables, so a plain loop
// spends most of its time on cache misses.
#pragma once

#include <limits>

#include "analysis/wait.h"

namespace kappa::analysis {

/// Prefetches the steps and links, of location `id` and of its partners, for the waits some rows
/// past `row`. `direction` is 1 for a forward pass and -1 for a backward one.
[[gnu::always_inline]] inline void prefetch_waits(const model::Trace& trace, const Waits& waits,
                                                  model::LocationId id, std::size_t row,
                                                  int direction = 1) {
  const base::Column<Wait>& location_waits = waits[id];
  const std::size_t far_row = row + std::ptrdiff_t{48} * direction;
  if (far_row >= location_waits.size()) return;
  const model::Location& location = trace.locations[id];
  location_waits.prefetch(far_row, 2 * direction);
  waits.prefetch_index(id, location_waits[far_row].step);
  location.timeline.prefetch(location_waits[far_row].step, 0);
  location.links.prefetch(location_waits[far_row].link_row, 0);
  const Wait& near_wait = location_waits[row + std::ptrdiff_t{12} * direction];
  const model::Link& link = location.links[near_wait.link_row];
  const model::Location& partner = trace.locations[link.partner];
  partner.timeline.prefetch(near_wait.partner_step, 0);
  partner.timeline.prefetch(std::max<model::Step>(near_wait.partner_step, 8) - 8, 0);
  if (near_wait.kind == WaitKind::late_sender) partner.links.prefetch(link.get_partner_row(), 0);
}

/// The waits of location `id` in the rows [`row`, `end`).
struct WaitRange {
  model::LocationId id;
  std::uint32_t row;
  std::uint32_t end;
};

/// Calls `visit(id, row)` for the waits of all `ranges`, one short time slice after another. A
/// partner's data is then likely to be cached, since the partner is visited in the same slice.
template <class Visit>
void for_each_wait_by_time_slice(const model::Trace& trace, const Waits& waits,
                                 std::vector<WaitRange> ranges, Visit visit) {
  constexpr std::size_t target_waits_per_slice = 24;
  std::size_t total = 1;
  for (const WaitRange& range : ranges) total += range.end - range.row;
  const model::Ticks span = trace.end - trace.begin;
  model::Ticks slice_length =
      span / static_cast<model::Ticks>(total / (target_waits_per_slice * ranges.size() + 1) + 1);
  for (model::Ticks begin = trace.begin; !ranges.empty();) {
    const model::Ticks slice_end =
        std::exchange(begin, std::numeric_limits<model::Ticks>::max()) + slice_length;
    std::size_t visited_count = 0;
    for (WaitRange& range : ranges) {
      const model::Timeline& timeline = trace.locations[range.id].timeline;
      std::uint32_t row = range.row;
      for (; row < range.end; ++row) {
        if (const model::Ticks time = timeline.get_time(waits[range.id][row].step);
            time > slice_end) {
          begin = std::min(begin, time);
          break;
        }
        prefetch_waits(trace, waits, range.id, row);
        visit(range.id, row);
      }
      visited_count += row - std::exchange(range.row, row);
    }
    slice_length = visited_count > target_waits_per_slice * ranges.size()
                       ? slice_length - slice_length / 4
                       : std::min(span, slice_length + slice_length / 2 + 1);
    std::erase_if(ranges, [](const WaitRange& range) { return range.row == range.end; });
  }
}

}  // namespace kappa::analysis
