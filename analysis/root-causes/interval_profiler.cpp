#include "analysis/root-causes/interval_profiler.h"

namespace kappa::analysis {

model::Ticks IntervalProfiler::add_long_interval(SparseTimeAccumulator& accumulator,
                                                 TimelinePosition from, TimelinePosition to,
                                                 int sign) {
  // Checkpoints cost a scan of the whole timeline, so they are built only once long intervals have
  // covered a quarter of it.
  const model::Step max_scanned_steps = location_->timeline.size() / 4;
  if (scanned_steps_ <= max_scanned_steps &&
      scanned_steps_.fetch_add(to.step - from.step) + (to.step - from.step) <= max_scanned_steps)
    return scan_interval(accumulator, from, to, sign);
  std::call_once(checkpoints_flag_, [&] { make_checkpoints(accumulator.get_path_count()); });
  if (to.step - from.step <= checkpoints_->stride)
    return scan_interval(accumulator, from, to, sign);
  const model::Ticks wait_time_before_end = add_prefix(accumulator, to, sign);
  return wait_time_before_end - add_prefix(accumulator, from, -sign);
}

model::Ticks IntervalProfiler::add_prefix(SparseTimeAccumulator& accumulator, TimelinePosition end,
                                          int sign) const {
  const auto& [stride, paths, rows] = *checkpoints_;
  const std::size_t width = paths.size() + 2;
  const std::size_t checkpoint_index =
      std::min<std::size_t>((end.step + stride / 2) / stride, rows.size() / width - 1);
  const model::Ticks* row = &rows[checkpoint_index * width];
  for (const model::CallPathId path : paths) accumulator.add_time(path, sign * *row++);
  const TimelinePosition checkpoint{static_cast<model::Step>(checkpoint_index * stride),
                                    static_cast<std::uint32_t>(row[1])};
  return row[0] + (checkpoint.step <= end.step
                       ? scan_interval(accumulator, checkpoint, end, sign)
                       : -scan_interval(accumulator, end, checkpoint, -sign));
}

// The stride is chosen so that the checkpoints take about half a byte for each step.
void IntervalProfiler::make_checkpoints(std::size_t path_count) {
  const model::Timeline& timeline = location_->timeline;
  checkpoints_ = std::make_unique<Checkpoints>();
  auto& [stride, paths, rows] = *checkpoints_;
  const model::Step last = timeline.size() - 1;
  SparseTimeAccumulator& work = SparseTimeAccumulator::get_thread_instance(path_count);
  timeline.for_each_step(
      0, last, [&](const model::Timeline::StepInterval& step) { work.add_time(step.path, 0); });
  work.drain_times([&visited_paths = paths](model::CallPathId path, model::Ticks) {
    visited_paths.push_back(path);
  });
  stride = static_cast<model::Step>(16 * (paths.size() + 2));
  model::Ticks wait_time = 0;
  for (TimelinePosition checkpoint{0, 0};;) {
    for (const model::CallPathId path : paths) rows.push_back(work[path]);
    rows.push_back(wait_time);
    rows.push_back(checkpoint.wait_row);
    if (last - checkpoint.step < stride) break;
    TimelinePosition next{checkpoint.step + stride, checkpoint.wait_row};
    while (next.wait_row < waits_->size() && (*waits_)[next.wait_row].step < next.step)
      ++next.wait_row;
    wait_time += scan_interval(work, std::exchange(checkpoint, next), next, 1);
  }
  work.drain_times([](model::CallPathId, model::Ticks) {});
}

}  // namespace kappa::analysis
