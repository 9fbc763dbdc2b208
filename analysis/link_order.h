// Iteration over links in chronological order.
#pragma once

#include <algorithm>
#include <tuple>
#include <vector>

#include "model/trace.h"

namespace kappa::analysis {

/// Iterates over the steps of one location at which a link starts or completes.
class LinkCursor {
 public:
  explicit LinkCursor(const model::Location& location) : location_{&location} { init_next_steps(); }

  /// Returns the next step at which a link starts or completes, or `none`.
  model::Step get_next_step() const { return std::min(next_start_step_, next_completion_step_); }

  /// Consumes the next link that starts at `step`, and returns its row, or `none`. The link may
  /// also complete at `step`.
  std::uint32_t pop_started_link(model::Step step) {
    if (next_start_step_ != step) return base::none<std::uint32_t>;
    const std::uint32_t row = start_row_++;
    location_->links.prefetch(row);
    location_->timeline.prefetch(step);
    next_start_step_ = start_row_ < location_->links.size()
                           ? location_->links[start_row_].get_first_step()
                           : base::none<model::Step>;
    return row;
  }
  /// Consumes the next link that started earlier and completes at `step`, and returns its row, or
  /// `none`.
  std::uint32_t pop_completed_link(model::Step step) {
    if (next_completion_step_ != step) return base::none<std::uint32_t>;
    location_->completions.prefetch(completion_index_);
    const std::uint32_t row = location_->completions[completion_index_++];
    update_next_completion();
    return row;
  }
  /// Consumes all links that start or complete at `step`, and calls `visit(row)` for each.
  template <class Visit>
  void pop_links(model::Step step, Visit visit) {
    for (std::uint32_t row = 0; (row = pop_started_link(step)) != base::none<std::uint32_t>;)
      visit(row);
    for (std::uint32_t row = 0; (row = pop_completed_link(step)) != base::none<std::uint32_t>;)
      visit(row);
  }

 private:
  void init_next_steps() {
    next_start_step_ =
        location_->links.empty() ? base::none<model::Step> : location_->links[0].get_first_step();
    update_next_completion();
  }
  void update_next_completion() {
    const base::Column<std::uint32_t>& rows = location_->completions;
    next_completion_step_ = completion_index_ < rows.size()
                                ? location_->links[rows[completion_index_]].completion_step
                                : base::none<model::Step>;
  }

  const model::Location* location_;
  std::uint32_t start_row_ = 0;
  std::uint32_t completion_index_ = 0;
  model::Step next_start_step_ = base::none<model::Step>;
  model::Step next_completion_step_ = base::none<model::Step>;
};

/// Returns whether `location` has links and one of its envelopes satisfies `predicate`.
template <class Predicate>
bool has_links(const model::Location& location, Predicate predicate) {
  return !location.links.empty() &&
         std::ranges::any_of(location.envelopes,
                             [&](const model::Envelope& envelope) { return predicate(envelope); });
}

/// Calls `visit(make_location_id, row)` for each link of `rank` whose envelope satisfies
/// `predicate`. The links of the rank's threads are merged by start time.
template <class Predicate, class Visit>
void for_each_rank_link(const model::Trace& trace, std::uint32_t rank, Predicate predicate,
                        Visit visit) {
  std::vector<model::LocationId> threads;
  for (std::uint32_t thread = 0; thread < trace.ranks[rank].location_count; ++thread) {
    const auto id =
        base::to_id<model::LocationId>(base::to_index(trace.ranks[rank].first_location) + thread);
    if (has_links(trace.locations[id], predicate)) threads.push_back(id);
  }
  struct Entry {
    model::Ticks time;
    model::LocationId location;
    std::uint32_t row;
    auto operator<=>(const Entry&) const = default;
  };
  base::Column<Entry> entries;
  for (const model::LocationId id : threads) {
    const model::Location& location = trace.locations[id];
    for (std::uint32_t row = 0; row < location.links.size(); ++row) {
      const model::Link& link = location.links[row];
      if (!predicate(location.get_envelope(link))) continue;
      if (threads.size() == 1) {
        visit(id, row);
      } else {
        entries.push_back({location.timeline.get_time(link.get_first_step()), id, row});
      }
    }
  }
  std::ranges::sort(entries);
  for (const Entry& entry : entries) visit(entry.location, entry.row);
}

}  // namespace kappa::analysis
