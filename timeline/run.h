// Event-level access to an analysed run, for outputs that show single calls, waits and messages.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "analysis/wait.h"

namespace kappa::timeline {

struct TimeSpan {
  model::Ticks begin = 0;
  model::Ticks end = 0;
};

/// A read-only view of the pipeline's tables, which must outlive it. Its methods are thread-safe
/// and not collective: they see only the locations that this process owns.
struct Run {
  struct Message {
    model::LocationId sender;
    model::LocationId receiver;
    std::uint32_t send_link_index;  // in the sender's links; identifies the message with `sender`
    model::Step post_step;          // on the sender
    model::Step completion_step;    // on the receiver: the step that completes the receive
    std::uint64_t bytes;
    std::uint32_t tag;
  };

  const model::Trace& trace;
  const analysis::Waits& waits;
  std::span<const analysis::CriticalSegment> critical_path;
  TimeSpan focus;

  /// Converts `timestamp` to nanoseconds since the trace's first event.
  std::int64_t to_nanoseconds(model::Ticks timestamp) const;
  /// The inverse of `to_nanoseconds`, clamped to the duration of the trace.
  model::Ticks to_timestamp(double nanoseconds) const;

  /// Returns, for example, "rank 3" or "rank 3, thread 1".
  std::string format_location(model::LocationId location) const;
  /// Returns the begin and end of wait `wait_index` of `location`.
  TimeSpan get_wait_span(model::LocationId location, std::size_t wait_index) const;
  /// Returns the message of link `link_index` of `location`. Returns nothing unless the link is a
  /// matched send or receive, the receive completed, and this process owns both ends.
  std::optional<Message> find_message(model::LocationId location, std::size_t link_index) const;
  /// Returns the half-open range of the steps of `location` that overlap the focus.
  std::pair<model::Step, model::Step> get_focused_steps(model::LocationId location) const;
  /// Whether `span` overlaps or touches the focus.
  bool is_in_focus(TimeSpan span) const {
    return span.end >= focus.begin && span.begin <= focus.end;
  }
  TimeSpan clip_to_focus(TimeSpan span) const;
};

/// Returns "user", "mpi", "openmp", "io" or "other".
std::string_view get_category_name(model::Role role);

}  // namespace kappa::timeline
