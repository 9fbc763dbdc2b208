#include "timeline/run_overview.h"

#include <algorithm>

namespace kappa::timeline {

namespace {

RunOverview::Grid make_grid(std::size_t row_count, std::size_t column_count) {
  return RunOverview::Grid(row_count, std::vector<double>(column_count));
}

void divide_values(std::vector<double>& values, double divisor) {
  for (double& value : values) value = divisor > 0 ? value / divisor : 0;
}

/// Adds the waits of `location` to grid row `row`, in units of one time bin.
void add_waits(const Run& run, model::LocationId location, std::size_t row, RunOverview& sums) {
  const double bin_length =
      static_cast<double>(std::max<model::Ticks>(1, run.focus.end - run.focus.begin)) /
      RunOverview::time_bin_count;
  const base::Column<analysis::Wait>& waits = run.waits[location];
  for (std::size_t wait_index = 0; wait_index < waits.size(); ++wait_index) {
    const TimeSpan span = run.clip_to_focus(run.get_wait_span(location, wait_index));
    const double begin = static_cast<double>(span.begin - run.focus.begin) / bin_length;
    const double end = static_cast<double>(span.end - run.focus.begin) / bin_length;
    const std::size_t kind = base::to_index(waits[wait_index].kind);
    sums.lost_by_row_and_kind[row][kind] += end - begin;
    for (auto bin = static_cast<unsigned>(begin); bin < end && bin < RunOverview::time_bin_count;
         ++bin) {
      const double overlap = std::min<double>(end, bin + 1) - std::max<double>(begin, bin);
      sums.lost_by_row_and_time[row][bin] += overlap;
      sums.lost_by_kind_and_time[kind][bin] += overlap;
    }
  }
}

void add_messages(const Run& run, const model::Location& location, std::size_t row,
                  RunOverview& sums) {
  for (const model::Link& link : location.links) {
    const model::Envelope& envelope = location.get_envelope(link);
    if (envelope.kind != model::LinkKind::send || envelope.peer >= run.trace.ranks.size() ||
        link.post_step == base::none<model::Step>) {
      continue;
    }
    const model::Ticks post_time = location.timeline.get_time(link.post_step);
    if (!run.is_in_focus({post_time, post_time})) continue;
    sums.bytes[row][envelope.peer / sums.ranks_per_row] += static_cast<double>(envelope.bytes);
    sums.messages[row][envelope.peer / sums.ranks_per_row] += 1;
  }
}

/// Sums `sums` over all processes. Collective. Only nonzero cells are sent, since they are few.
void sum_across_processes(const base::ProcessGroup& cluster, RunOverview::Grid& sums) {
  struct Cell {
    std::uint32_t row;
    std::uint32_t column;
    double value;
  };
  std::vector<Cell> nonzero_cells;
  for (std::uint32_t row = 0; row < sums.size(); ++row) {
    for (std::uint32_t column = 0; column < sums[row].size(); ++column) {
      if (sums[row][column] != 0)
        nonzero_cells.push_back({row, column, std::exchange(sums[row][column], 0)});
    }
  }
  for (const Cell& cell : cluster.gather_records(std::move(nonzero_cells)))
    sums[cell.row][cell.column] += cell.value;
}

}  // namespace

RunOverview compute_overview(const Run& run) {
  const std::size_t rank_count = std::max<std::size_t>(1, run.trace.ranks.size());
  const std::size_t ranks_per_row =
      (rank_count + RunOverview::max_rows - 1) / RunOverview::max_rows;
  const std::size_t row_count = (rank_count + ranks_per_row - 1) / ranks_per_row;
  RunOverview sums{ranks_per_row,
                   make_grid(row_count, RunOverview::time_bin_count),
                   make_grid(row_count, analysis::wait_kind_names.size()),
                   make_grid(analysis::wait_kind_names.size(), RunOverview::time_bin_count),
                   make_grid(row_count, row_count),
                   make_grid(row_count, row_count)};
  std::vector<double> location_counts(row_count);
  double total_location_count = 0;
  for (std::size_t location_index = 0; location_index < run.trace.locations.size();
       ++location_index) {
    const model::Location& location =
        run.trace.locations[base::to_id<model::LocationId>(location_index)];
    if (location.kind != model::Location::Kind::cpu) continue;
    const std::size_t row = location.rank / ranks_per_row;
    ++location_counts[row];
    ++total_location_count;
    add_waits(run, base::to_id<model::LocationId>(location_index), row, sums);
    add_messages(run, location, row, sums);
  }
  for (RunOverview::Grid* sum_grid : {&sums.lost_by_row_and_time, &sums.lost_by_row_and_kind,
                                      &sums.lost_by_kind_and_time, &sums.bytes, &sums.messages})
    sum_across_processes(run.trace.process_group, *sum_grid);
  for (std::size_t row = 0; row < row_count; ++row) {
    divide_values(sums.lost_by_row_and_time[row], location_counts[row]);
    divide_values(sums.lost_by_row_and_kind[row],
                  location_counts[row] * RunOverview::time_bin_count);
  }
  for (std::vector<double>& kind : sums.lost_by_kind_and_time)
    divide_values(kind, total_location_count);
  return sums;
}

}  // namespace kappa::timeline
