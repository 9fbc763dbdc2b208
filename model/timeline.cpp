#include "model/timeline.h"

#include <algorithm>

#include "base/parallel.h"

namespace kappa::model {

namespace {

/// The origin lies this far before the first step, so that `extend_begin` rarely repacks.
constexpr Ticks origin_margin = Ticks{1} << 37;

std::uint32_t count_bytes(std::uint64_t value) { return (std::bit_width(value) + 7) / 8; }

}  // namespace

void Timeline::reserve_step(Ticks timestamp, CallPathId path) {
  if (empty()) origin_ = timestamp - origin_margin;
  widen_layout(timestamp - origin_, path);
  memory_.ensure_capacity((size_ + std::size_t{1}) * layout_.step_bytes + Layout::padding_bytes);
  update_capacity();
}

void Timeline::widen_layout(Ticks offset, CallPathId path) {
  if (layout_.can_store(offset, path)) return;
  const Layout old_layout = layout_;
  const Layout new_layout{std::clamp(count_bytes(offset), old_layout.time_bytes, 7U),
                          std::max(count_bytes(base::to_index(path) << 1),
                                   old_layout.step_bytes - old_layout.time_bytes)};
  base::ColumnMemory new_memory;
  new_memory.ensure_capacity(std::size_t{size_} * new_layout.step_bytes + Layout::padding_bytes);
  auto* next = static_cast<std::byte*>(new_memory.data());
  for (Step step = 0; step < size_; ++step, next += new_layout.step_bytes)
    new_layout.write_step(next, old_layout.read_offset(get_step_address(step)),
                          old_layout.read_label(get_step_address(step)));
  memory_ = std::move(new_memory);
  layout_ = new_layout;
  update_capacity();
}

void Timeline::update_capacity() {
  const std::size_t step_count = (memory_.capacity() - Layout::padding_bytes) / layout_.step_bytes;
  capacity_ = static_cast<Step>(std::min<std::size_t>(step_count, base::none<Step>));
}

void Timeline::shrink_to_fit() {
  if (empty()) return;
  memory_.shrink_capacity(std::size_t{size_} * layout_.step_bytes + Layout::padding_bytes);
  update_capacity();
}

void Timeline::rename_paths(const base::Table<CallPathId, CallPathId>& new_paths) {
  if (empty()) return;
  widen_layout(0, std::ranges::max(new_paths));
  base::for_each_chunk(size_, [&](std::size_t first, std::size_t end) {
    rename_paths(first, end, [new_path = new_paths.data()](CallPathId path) {
      return new_path[base::to_index(path)];
    });
  });
}

void Timeline::extend_begin(Ticks timestamp) {
  if (timestamp >= get_time(0)) return;
  if (timestamp >= origin_) return set_time(0, timestamp);
  transform_times(
      [timestamp](Step step, Ticks old_time) { return step == 0 ? timestamp : old_time; });
}

}  // namespace kappa::model
