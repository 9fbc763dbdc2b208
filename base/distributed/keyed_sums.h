// Sums that threads and processes add to in any order, with the same result.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <mutex>
#include <vector>

#include "base/containers/hash_tables.h"
#include "base/distributed/process_group.h"

namespace kappa::base {

/// An array of key parts whose comparison is inline, where std::array's calls memcmp. It runs for
/// every link and wait.
template <std::size_t width>
struct SumKey {
  std::array<std::uint32_t, width> parts;

  std::uint32_t operator[](std::size_t part) const { return parts[part]; }
  bool operator==(const SumKey& other) const {
    std::uint32_t differences = 0;
#pragma GCC unroll 8
    for (std::size_t part = 0; part < width; ++part) differences |= parts[part] ^ other.parts[part];
    return differences == 0;
  }
  auto operator<=>(const SumKey&) const = default;
  template <class Hash>
  friend Hash AbslHashValue(Hash hash, const SumKey& key) {
    return Hash::combine(std::move(hash), key.parts);
  }
};

/// `Value` is trivially copyable, and its `+=` is commutative and associative.
template <std::size_t width, class Value>
class KeyedSums {
 public:
  using Key = SumKey<width>;
  using PartialSums = absl::flat_hash_map<Key, Value>;
  struct Row {
    Key key;
    Value value;
  };

  /// Thread-safe.
  void add_partial_sums(const PartialSums& partial_sums) {
    const std::scoped_lock lock{mutex_};
    for (const auto& [key, value] : partial_sums) sums_[key] += value;
  }

  /// Returns the sums over all processes, sorted by key. Collective.
  std::vector<Row> compute_totals(const ProcessGroup& process_group) const {
    std::vector<Row> rows;
    rows.reserve(sums_.size());
    for (const auto& [key, value] : sums_) rows.push_back({key, value});
    rows = process_group.gather_records(std::move(rows));
    std::ranges::sort(rows, {}, &Row::key);
    std::size_t unique_count = 0;
    for (const Row& row : rows) {
      if (unique_count > 0 && rows[unique_count - 1].key == row.key) {
        rows[unique_count - 1].value += row.value;
      } else {
        rows[unique_count++] = row;
      }
    }
    rows.resize(unique_count);
    return rows;
  }

 private:
  std::mutex mutex_;
  PartialSums sums_;
};

/// Converts `id` to a part of a SumKey.
template <class Id>
constexpr std::uint32_t to_key(Id id) {
  return static_cast<std::uint32_t>(id);
}

}  // namespace kappa::base
