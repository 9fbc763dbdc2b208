#include "trace-reader/events/poll_tracker.h"

#include <algorithm>

namespace kappa::trace_reader {

void PollTracker::add_poll(EventContext& context, model::Step step) {
  base::Column<model::Location::Poll>& polls = context.location.polls;
  if (polls.empty() || polls.back().step < step) polls.push_back({step, base::none<u32>});
}

std::size_t PollTracker::count_step_references(const EventContext& context) {
  return context.location.links.size() + context.location.polls.size() +
         context.location.amounts.size();
}

void PollTracker::add_sleep(EventContext& context, model::Ticks duration) {
  if (loop_.step == base::none<model::Step> || context.is_in_library_call) return;
  const model::Ticks begin =
      context.now -
      std::clamp<model::Ticks>(duration, 0,
                               context.now - context.timeline.get_time(context.get_current_step()));
  sleep_steps_.push_back(context.timeline.append_step(begin, context.path, false));
  context.add_step();
}

/// Makes each sleep since the last failed poll a part of that poll, if `callee` repeats it.
void PollTracker::merge_sleeps_into_poll(EventContext& context, model::CallPathId callee) {
  if (context.timeline.get_path(loop_.step) == callee) {
    for (model::Step step = loop_.step + 1;
         context.definitions.has_sleep_regions && step <= context.get_current_step(); ++step) {
      if (context.trace.regions[context.paths[context.timeline.get_path(step)].region].is_sleep)
        sleep_steps_.push_back(step);
    }
    for (const model::Step step : sleep_steps_) {
      if (step < loop_.step) continue;  // it followed a poll of an earlier loop
      add_poll(context, loop_.step);
      add_poll(context, step);
      context.timeline.set_path(step, callee);
    }
  }
  sleep_steps_.clear();
}

// The loop is empty if, since the last failed poll, it only left and entered the poll's callers or
// made MPI calls that do not communicate.
bool PollTracker::continue_polling(EventContext& context, model::CallPathId callee) {
  if (loop_.step != base::none<model::Step> &&
      (context.definitions.has_sleep_regions || !sleep_steps_.empty()))
    merge_sleeps_into_poll(context, callee);
  const model::Ticks gap = context.now - loop_.end;
  bool is_empty_loop = loop_.step != base::none<model::Step> &&
                       loop_.reference_count == count_step_references(context) &&
                       context.get_current_step() - loop_.step <= 12;
  // One long gap after many polls is taken for preemption by the operating system.
  const bool is_outlier = is_empty_loop && loop_.call_count > 64 &&
                          gap < (loop_.end - context.timeline.get_time(loop_.step)) / 2;
  is_empty_loop = is_empty_loop && (is_outlier || gap < max_poll_gap_);
  // A step of an empty loop holds the tracer's overhead for two events, as each poll does.
  const model::Ticks max_empty_step =
      std::max(context.min_idle_duration / 2, 2 * min_poll_duration_);
  for (model::Step step = loop_.step + 1; is_empty_loop && step <= context.get_current_step();
       ++step) {
    const model::CallPathId step_path = context.timeline.get_path(step);
    const model::Role step_role = context.paths[step_path].role;
    if (step_role != model::Role::user) {
      is_empty_loop = step_role == model::Role::mpi_test || step_role == model::Role::mpi_iprobe ||
                      step_role == model::Role::mpi_other;
      continue;
    }
    model::CallPathId ancestor = callee;
    for (int level = 0; level < 8 && context.paths[ancestor].depth > context.paths[step_path].depth;
         ++level) {
      ancestor = context.paths[ancestor].parent;
    }
    const model::Ticks end =
        step == context.get_current_step() ? context.now : context.timeline.get_time(step + 1);
    is_empty_loop = ancestor == step_path &&
                    (is_outlier || end - context.timeline.get_time(step) <= max_empty_step);
  }
  poll_begin_ = context.now;
  if (!is_empty_loop) {
    loop_ = {.step = context.timeline.size()};
    return false;
  }
  if (context.timeline.get_path(loop_.step) != callee)
    return false;  // a second poll in the same loop
  while (context.get_current_step() > loop_.step) context.timeline.pop_back();
  context.add_amount(1, 0);
  return true;
}

void PollTracker::end_poll(EventContext& context) {
  const u64 call_count = context.add_merged_calls();
  const bool is_interleaved =
      call_count > 1 && context.has_attribute(context.definitions.interleaved_attribute);
  if (call_count == 1) min_poll_duration_ = std::min(min_poll_duration_, context.now - poll_begin_);
  if (loop_.step != context.get_current_step()) return;
  loop_.call_count += static_cast<u32>(call_count);
  // A poll that yields the core can last long by itself.
  if (!context.call_has_record && !is_interleaved &&
      (loop_.call_count > 1 || context.now - context.timeline.get_time(context.get_current_step()) >
                                   2 * context.min_idle_duration)) {
    add_poll(context, context.get_current_step());
  }
  loop_.end = context.now;
  loop_.reference_count = is_interleaved ? SIZE_MAX : count_step_references(context);
}

}  // namespace kappa::trace_reader
