#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/containers/direct_mapped_cache.h"
#include "base/containers/hash_tables.h"

namespace kappa::base {

/// An insert-only map for keys that recur in a cycle, as the events of a loop do. A lookup tries a
/// direct-mapped cache, then the entry that followed the previous cache miss last time, and only
/// then the hash table.
template <class Key, class Value, std::size_t cache_bits = 9>
class RecurringMap {
 public:
  struct Entry {
    Key key;
    std::uint32_t next;  // the row of the cache miss that last followed a miss of this entry
    Value value;
  };

  /// Returns the value of `key`, and inserts `Value{}` if it is new. The reference is valid until
  /// the next call. `hash` is any cheap function of the key, and selects the cache slot.
  Value& find_or_insert(const Key& key, std::uint64_t hash) {
    std::uint32_t& row = cache_.get_slot(hash);
    if (row == 0 || !(entries_[row].key == key)) [[unlikely]] {
      row = find_row(key);
    }
    return entries_[row].value;
  }

  /// Returns the entries in insertion order.
  std::span<const Entry> get_entries() const { return std::span{entries_}.subspan(1); }

 private:
  [[gnu::noinline]] std::uint32_t find_row(const Key key) {
    std::uint32_t row = entries_[last_missed_row_].next;
    if (row == 0 || !(entries_[row].key == key)) {
      const auto [iterator, is_new] = rows_.try_emplace(key, entries_.size());
      if (is_new) entries_.push_back({key});
      row = entries_[last_missed_row_].next = iterator->second;
    }
    return last_missed_row_ = row;
  }

  std::vector<Entry> entries_{1};  // row 0 stands for none
  absl::flat_hash_map<Key, std::uint32_t> rows_;
  DirectMappedCache<std::uint32_t, cache_bits> cache_;
  std::uint32_t last_missed_row_ = 0;
};

}  // namespace kappa::base
