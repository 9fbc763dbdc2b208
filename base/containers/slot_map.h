#pragma once

#include <cstdint>
#include <utility>

#include "base/containers/direct_mapped_cache.h"
#include "base/containers/hash_tables.h"
#include "base/containers/typed_index.h"

namespace kappa::base {

/// Maps short-lived keys, such as open requests, to row numbers. An entry stays in a direct-mapped
/// cache until a collision moves it to a hash table.
template <std::size_t slot_bits>
class SlotMap {
 public:
  /// Returns the row of `key`, or `none`.
  std::uint32_t find_row(std::uint64_t key) const {
    const Slot& slot = slots_.get_slot(key);
    if (slot.key == key && slot.row != none<std::uint32_t>) return slot.row;
    if (overflow_.empty()) return none<std::uint32_t>;
    const auto iterator = overflow_.find(key);
    return iterator == overflow_.end() ? none<std::uint32_t> : iterator->second;
  }

  void set_row(std::uint64_t key, std::uint32_t row) {
    Slot& slot = slots_.get_slot(key);
    if (slot.row != none<std::uint32_t> && slot.key != key) overflow_[slot.key] = slot.row;
    if (!overflow_.empty()) overflow_.erase(key);
    slot = {key, row};
  }

  /// Removes the entry of `key` and returns its row, or `none`.
  std::uint32_t extract_row(std::uint64_t key) {
    Slot& slot = slots_.get_slot(key);
    if (slot.key == key && slot.row != none<std::uint32_t>) {
      return std::exchange(slot.row, none<std::uint32_t>);
    }
    if (overflow_.empty()) return none<std::uint32_t>;
    const auto node = overflow_.extract(key);
    return node.empty() ? none<std::uint32_t> : node.mapped();
  }

 private:
  struct Slot {
    std::uint64_t key = 0;
    std::uint32_t row = none<std::uint32_t>;
  };

  DirectMappedCache<Slot, slot_bits> slots_;
  absl::flat_hash_map<std::uint64_t, std::uint32_t> overflow_;
};

}  // namespace kappa::base
