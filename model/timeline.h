#pragma once

#include <bit>
#include <cstring>

#include "base/containers/column.h"
#include "base/containers/galloping_search.h"
#include "model/ids.h"

namespace kappa::model {

/// The root of the call-path tree: a location that is in no region.
inline constexpr CallPathId root_call_path{0};

/// What one location did, as steps. In step i it was in `get_path(i)` from `get_time(i)` to
/// `get_time(i + 1)`. The last step only marks the end. Times never decrease.
///
/// A call that can wait is always a single step, so a step also identifies an operation.
/// Consecutive steps with the same path are one visit, unless `is_entry` holds for the second.
///
/// Steps are packed into as many bytes as the largest time and path id need, initially six.
class Timeline {
 public:
  static constexpr std::uint32_t max_path_count = 1U << 23;

  Step size() const { return size_; }
  bool empty() const { return size_ == 0; }

  Ticks get_time(Step step) const { return origin_ + layout_.read_offset(get_step_address(step)); }
  Ticks get_duration(Step step) const {
    return layout_.read_offset(get_step_address(step + 1)) -
           layout_.read_offset(get_step_address(step));
  }
  CallPathId get_path(Step step) const {
    return CallPathId{layout_.read_label(get_step_address(step)) >> 1};
  }
  /// Whether the step begins a new visit to its call path.
  bool is_entry(Step step) const { return (layout_.read_label(get_step_address(step)) & 1) != 0; }

  struct StepInterval {
    Step step;
    CallPathId path;
    bool is_entry;
    Ticks begin;
    Ticks end;
  };
  /// Calls `visit(StepInterval)` for each step in [`first`, `end`). `end` is at most `size() - 1`.
  template <class Visit>
  [[gnu::always_inline]] void for_each_step(Step first, Step end, Visit visit) const {
    if (first >= end) return;
    const Layout layout = layout_;
    const Ticks origin = origin_;
    const std::byte* next = get_step_address(first);
    Ticks begin = origin + layout.read_offset(next);
    for (Step step = first; step < end; ++step) {
      const std::uint32_t label = layout.read_label(next);
      next += layout.step_bytes;
      const Ticks end_time = origin + layout.read_offset(next);
      visit(StepInterval{step, CallPathId{label >> 1}, (label & 1) != 0, begin, end_time});
      begin = end_time;
    }
  }

  /// Returns the last step that begins at or before `timestamp`, or step 0.
  Step find_step(Ticks timestamp) const { return find_step(timestamp, size() / 2); }
  /// The same, at a cost that is logarithmic in the distance from `hint`.
  Step find_step(Ticks timestamp, Step hint) const {
    const std::size_t next_step = base::find_partition_point(
        size(), hint, [&](Step step) { return get_time(step) <= timestamp; });
    return next_step == 0 ? 0 : static_cast<Step>(next_step - 1);
  }

  /// Returns the new step. `timestamp` must not be less than the last step's.
  Step append_step(Ticks timestamp, CallPathId path, bool is_entry) {
    if (size_ >= capacity_ || !layout_.can_store(timestamp - origin_, path)) [[unlikely]] {
      reserve_step(timestamp, path);
    }
    layout_.write_step(get_step_address(size_), timestamp - origin_,
                       base::to_index(path) << 1 | (is_entry ? 1 : 0));
    return size_++;
  }
  void prefetch(Step step, int direction = 1) const {
    base::prefetch_ahead(get_step_address(step), direction);
  }
  void pop_back() { --size_; }
  void set_path(Step step, CallPathId path) {
    if (!layout_.can_store(0, path)) [[unlikely]] {
      widen_layout(0, path);
    }
    layout_.write_path(get_step_address(step), path);
  }
  /// Replaces the path of each step in [`first`, `end`) by `map_path(path)`.
  template <class NewPath>
  void rename_paths(Step first, Step end, NewPath map_path) {
    while (first < end) {
      const Layout layout = layout_;
      CallPathId path{};
      for (std::byte* step = get_step_address(first); first < end;
           ++first, step += layout.step_bytes) {
        path = map_path(CallPathId{layout.read_label(step) >> 1});
        if (!layout.can_store(0, path)) break;
        layout.write_path(step, path);
      }
      if (first < end) set_path(first++, path);
    }
  }
  /// Replaces the path of every step by `new_paths[path]`, in parallel.
  void rename_paths(const base::Table<CallPathId, CallPathId>& new_paths);
  void shrink_to_fit();

  /// Replaces each time by `map_time(step, time)`, which must be monotonic.
  template <class NewTime>
  void transform_times(NewTime map_time) {
    Timeline transformed;
    for (Step step = 0; step < size(); ++step)
      transformed.append_step(map_time(step, get_time(step)), get_path(step), is_entry(step));
    transformed.shrink_to_fit();
    *this = std::move(transformed);
  }
  /// `timestamp` must lie between the times of the steps before and after `step`.
  void set_time(Step step, Ticks timestamp) {
    const Ticks offset = timestamp - origin_;
    std::memcpy(get_step_address(step), &offset, layout_.time_bytes);
  }
  /// Moves the first step back to `timestamp`, if that is earlier.
  void extend_begin(Ticks timestamp);

 private:
  static_assert(std::endian::native == std::endian::little);

  /// A step is stored as its offset from the origin, then a label: the path shifted left by one,
  /// and the entry flag. Both are loaded as whole words, so padding must follow the last step.
  struct Layout {
    static constexpr std::size_t padding_bytes = 8;

    Layout(std::uint32_t time_bytes, std::uint32_t label_bytes)
        : time_mask{(std::uint64_t{1} << 8 * time_bytes) - 1},
          label_mask{(1U << 8 * label_bytes) - 1},
          time_bytes{time_bytes},
          step_bytes{time_bytes + label_bytes} {}

    template <class Word>
    static Word load_word(const std::byte* address) {
      Word word;
      std::memcpy(&word, address, sizeof word);
      return word;
    }
    Ticks read_offset(const std::byte* step) const {
      return static_cast<Ticks>(load_word<std::uint64_t>(step) & time_mask);
    }
    std::uint32_t read_label(const std::byte* step) const {
      return load_word<std::uint32_t>(step + time_bytes) & label_mask;
    }
    bool can_store(Ticks offset, CallPathId path) const {
      return static_cast<std::uint64_t>(offset) <= time_mask &&
             base::to_index(path) << 1 <= label_mask;
    }
    /// Overwrites the beginning of the next step.
    void write_step(std::byte* step, Ticks offset, std::uint32_t label) const {
      std::byte* const after_time = step + time_bytes;
      std::memcpy(step, &offset, sizeof offset);
      std::memcpy(after_time, &label, sizeof label);
    }
    /// Writes no byte of the next step, since that would stall the load of that step.
    void write_path(std::byte* step, CallPathId path) const {
      std::byte* const first = step + time_bytes;
      const std::uint32_t label =
          base::to_index(path) << 1 | std::to_integer<std::uint32_t>(*first) % 2;
      const std::uint32_t mask = label_mask;
      first[0] = static_cast<std::byte>(label);
      if (mask >> 8 != 0) first[1] = static_cast<std::byte>(label >> 8);
      if (mask >> 16 != 0) first[2] = static_cast<std::byte>(label >> 16);
    }

    std::uint64_t time_mask;
    std::uint32_t label_mask;
    std::uint32_t time_bytes;
    std::uint32_t step_bytes;
  };

  std::byte* get_step_address(Step step) const {
    return static_cast<std::byte*>(memory_.data()) + std::size_t{step} * layout_.step_bytes;
  }
  void reserve_step(Ticks timestamp, CallPathId path);
  /// Repacks the steps, if necessary, in a layout that can also store `offset` and `path`.
  void widen_layout(Ticks offset, CallPathId path);
  void update_capacity();

  base::ColumnMemory memory_;
  Layout layout_{5, 1};
  Ticks origin_ = 0;
  Step size_ = 0;
  Step capacity_ = 0;
};

}  // namespace kappa::model
