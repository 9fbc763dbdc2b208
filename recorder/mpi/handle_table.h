// A hash table keyed by MPI handles.
#pragma once

#include <type_traits>
#include <utility>
#include <vector>

#include "recorder/preload/system.h"

namespace kappa::recorder {

/// Converts `handle`, which is a pointer in Open MPI and an integer in MPICH, to a table key.
template <class Handle>
Word to_handle_key(Handle handle) {
  if constexpr (std::is_pointer_v<Handle>) {
    return reinterpret_cast<Word>(handle);
  } else {
    return static_cast<std::uint32_t>(handle);
  }
}

/// Uses open addressing, so that a request costs no allocation. Insertion and erasure invalidate
/// pointers to values. The key 0 is reserved. Not thread-safe.
template <class Value>
class HandleTable {
 public:
  Value* find(Word key) {
    Slot& slot = slots_[find_slot_index(key)];
    return slot.key == 0 ? nullptr : &slot.value;
  }

  Value& operator[](Word key) {
    if (2 * used_slot_count_ >= slots_.size()) grow_table();
    Slot& slot = slots_[find_slot_index(key)];
    if (slot.key == 0) {
      slot = {key, Value{}};
      ++used_slot_count_;
    }
    return slot.value;
  }

  void erase(Word key) {
    std::size_t hole = find_slot_index(key);
    if (slots_[hole].key == 0) return;
    --used_slot_count_;
    for (std::size_t next = (hole + 1) & mask_; slots_[next].key != 0; next = (next + 1) & mask_) {
      if (((next - get_home_index(slots_[next].key)) & mask_) >= ((next - hole) & mask_)) {
        slots_[hole] = slots_[next];
        hole = next;
      }
    }
    slots_[hole].key = 0;
  }

 private:
  struct Slot {
    Word key = 0;
    Value value{};
  };

  std::size_t get_home_index(Word key) const { return (hash_word(key) >> 32) & mask_; }
  std::size_t find_slot_index(Word key) const {
    std::size_t index = get_home_index(key);
    while (slots_[index].key != 0 && slots_[index].key != key) index = (index + 1) & mask_;
    return index;
  }
  [[gnu::noinline]] void grow_table() {
    const std::vector<Slot> old_slots = std::exchange(slots_, std::vector<Slot>(2 * slots_.size()));
    mask_ = slots_.size() - 1;
    for (const Slot& slot : old_slots) {
      if (slot.key != 0) slots_[find_slot_index(slot.key)] = slot;
    }
  }

  std::vector<Slot> slots_ = std::vector<Slot>(64);
  std::size_t mask_ = 63;
  std::size_t used_slot_count_ = 0;
};

}  // namespace kappa::recorder
