#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace kappa::base {

/// 2^`slot_bits` value-initialised slots, of which each key selects one. Keys can collide, so the
/// caller checks that the slot's content belongs to its key, and overwrites it on a miss. The cache
/// never allocates, and is thread-safe if `Slot` is atomic.
template <class Slot, std::size_t slot_bits>
class DirectMappedCache {
 public:
  /// Selects the slot by Fibonacci hashing, so that all bits of `key` count.
  Slot& get_slot(std::uint64_t key) { return slots_[get_index(key)]; }
  const Slot& get_slot(std::uint64_t key) const { return slots_[get_index(key)]; }
  /// Saves the multiplication where the low bits of `hash` are already well distributed.
  Slot& get_slot_by_hash(std::uint64_t hash) { return slots_[hash % slot_count]; }

 private:
  static_assert(slot_bits > 0 && slot_bits < 32);
  static constexpr std::size_t slot_count = std::size_t{1} << slot_bits;

  static std::size_t get_index(std::uint64_t key) {
    return key * 0x9E3779B97F4A7C15 >> (64 - slot_bits);
  }

  std::array<Slot, slot_count> slots_{};
};

}  // namespace kappa::base
