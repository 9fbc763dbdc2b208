#pragma once

#include <vector>

#include "trace-reader/events/event_context.h"

namespace kappa::trace_reader {

/// Merges a loop of failed MPI tests or non-blocking probes, and the sleeps between them, into one
/// step, and records in `Location::polls` which link the loop waited for.
class PollTracker {
 public:
  using Ref = Definitions::Ref;
  using u32 = std::uint32_t;
  using u64 = std::uint64_t;

  explicit PollTracker(const model::Trace& trace) : max_poll_gap_{trace.to_ticks(20e-6)} {}

  /// Enters the poll `callee`. Returns true if it continues the step of the last failed poll, in
  /// which case the steps since then are removed. Otherwise the caller adds a step.
  bool continue_polling(EventContext& context, model::CallPathId callee);
  void end_poll(EventContext& context);
  /// Notes a sleep of `duration` that ends now.
  void add_sleep(EventContext& context, model::Ticks duration);
  /// Appends `step` to `Location::polls`, with no link yet.
  static void add_poll(EventContext& context, model::Step step);
  bool is_polling() const { return loop_.step != base::none<model::Step>; }
  void end_loop() { loop_ = {}; }

  bool has_unassigned_polls(const EventContext& context) const {
    return first_unassigned_poll_ != context.location.polls.size();
  }
  /// Makes the link in `link_row` the one that all polls without a link waited for.
  void assign_polls(EventContext& context, u32 link_row) {
    for (; first_unassigned_poll_ < context.location.polls.size(); ++first_unassigned_poll_) {
      context.location.polls[first_unassigned_poll_].link = link_row;
    }
  }
  void drop_unassigned_polls(EventContext& context) const {
    while (first_unassigned_poll_ < context.location.polls.size())
      context.location.polls.pop_back();
  }

 private:
  struct PollLoop {
    model::Step step = base::none<model::Step>;
    u32 call_count = 0;
    model::Ticks end = 0;             // of its last call
    std::size_t reference_count = 0;  // `count_step_references` at that time
  };

  static std::size_t count_step_references(const EventContext& context);
  void merge_sleeps_into_poll(EventContext& context, model::CallPathId callee);

  PollLoop loop_;
  std::size_t first_unassigned_poll_ = 0;
  model::Ticks max_poll_gap_;
  model::Ticks min_poll_duration_ = max_poll_gap_;
  model::Ticks poll_begin_ = 0;
  std::vector<model::Step> sleep_steps_;  // since the last failed poll
};

}  // namespace kappa::trace_reader
