#pragma once

#include "analysis/prefetch.h"
#include "base/containers/hash_tables.h"

namespace kappa::analysis {

/// A counter for each wait in one range of rows for each location. A counter takes one byte, and
/// overflows into a hash map. Not thread-safe.
class SyncIntervalCounts {
 public:
  using u32 = std::uint32_t;

  SyncIntervalCounts() = default;
  explicit SyncIntervalCounts(std::vector<WaitRange> ranges) : ranges_{std::move(ranges)} {
    for (const WaitRange& range : ranges_) byte_counts_.emplace_back(range.end - range.row);
  }
  SyncIntervalCounts copy_counts() const {
    SyncIntervalCounts result{ranges_};
    for (const WaitRange& range : ranges_)
      std::ranges::copy(byte_counts_[range.id], result.byte_counts_[range.id].begin());
    result.overflow_counts_ = overflow_counts_;
    return result;
  }

  const std::vector<WaitRange>& get_ranges() const { return ranges_; }

  void increment_count(model::LocationId id, u32 row) {
    std::uint8_t& count = get_byte(id, row);
    if (count == max_byte_count) {
      ++overflow_counts_[{id, row}];
    } else {
      ++count;
    }
  }
  /// Returns whether the count has reached 0.
  bool decrement_count(model::LocationId id, u32 row) {
    std::uint8_t& count = get_byte(id, row);
    if (count == max_byte_count) {
      if (const auto overflow_entry = overflow_counts_.find({id, row});
          overflow_entry != overflow_counts_.end()) {
        if (--overflow_entry->second == 0) overflow_counts_.erase(overflow_entry);
        return false;
      }
    }
    return --count == 0;
  }
  void reset_count(model::LocationId id, u32 row) { get_byte(id, row) = 0; }
  bool is_zero(model::LocationId id, u32 row) { return get_byte(id, row) == 0; }

 private:
  static constexpr std::uint8_t max_byte_count = 255;
  std::uint8_t& get_byte(model::LocationId id, u32 row) {
    return byte_counts_[id][row - ranges_[base::to_index(id)].row];
  }

  std::vector<WaitRange> ranges_;
  base::Table<model::LocationId, base::Column<std::uint8_t>> byte_counts_;
  absl::flat_hash_map<std::pair<model::LocationId, u32>, u32> overflow_counts_;
};

}  // namespace kappa::analysis
