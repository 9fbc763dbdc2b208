#pragma once

#include <span>
#include <utility>
#include <vector>

#include "model/ids.h"

namespace kappa::analysis {

/// Signed sums of time by call path. Draining takes time in proportion to the paths that were added
/// to. Not thread-safe.
class SparseTimeAccumulator {
  struct Slot {
    model::Ticks time = 0;
    std::ptrdiff_t is_untouched = 1;
  };

 public:
  explicit SparseTimeAccumulator(std::size_t path_count)
      : slots_(path_count), touched_(path_count + 1) {}
  SparseTimeAccumulator(SparseTimeAccumulator&&) = default;
  SparseTimeAccumulator& operator=(SparseTimeAccumulator&&) = default;

  /// Returns the calling thread's instance, emptied, for at least `path_count` paths. It is valid
  /// until the thread's next call.
  static SparseTimeAccumulator& get_thread_instance(std::size_t path_count) {
    thread_local SparseTimeAccumulator instance{0};
    if (instance.slots_.size() < path_count) instance = SparseTimeAccumulator{path_count};
    instance.drain_times(
        [](model::CallPathId, model::Ticks) {});  // an exception may have ended the previous use
    return instance;
  }

  /// Adds many times with its state in registers. Nothing else may use the accumulator during its
  /// lifetime.
  class BatchAdder {
   public:
    explicit BatchAdder(SparseTimeAccumulator& accumulator)
        : accumulator_{accumulator}, slots_{accumulator.slots_.data()}, end_{accumulator.end_} {}
    BatchAdder(const BatchAdder&) = delete;
    ~BatchAdder() { accumulator_.end_ = end_; }

    void operator()(model::CallPathId path, model::Ticks time) {
      Slot& slot = slots_[base::to_index(path)];
      slot.time += time;
      *end_ = path;
      end_ += std::exchange(slot.is_untouched, 0);  // a branch here would often be mispredicted
    }

   private:
    SparseTimeAccumulator& accumulator_;
    Slot* slots_;
    model::CallPathId* end_;
  };

  void add_time(model::CallPathId path, model::Ticks time) { BatchAdder{*this}(path, time); }
  model::Ticks operator[](model::CallPathId path) const { return slots_[path].time; }
  std::size_t get_path_count() const { return slots_.size(); }
  /// Calls `visit(path, time)` for each path that was added to, and resets the accumulator.
  template <class Visit>
  void drain_times(Visit visit) {
    Slot* const slots = slots_.data();
    for (const model::CallPathId path :
         std::span{touched_.data(), std::exchange(end_, touched_.data())})
      visit(path, std::exchange(slots[base::to_index(path)], {}).time);
  }

 private:
  base::Table<model::CallPathId, Slot> slots_;
  std::vector<model::CallPathId> touched_;
  model::CallPathId* end_ = touched_.data();
};

}  // namespace kappa::analysis
