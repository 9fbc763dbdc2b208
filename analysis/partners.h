// Finds when a link's dependency was satisfied, for every kind of link and on any process.
#pragma once

#include "analysis/remote_lookup.h"

namespace kappa::analysis {

/// The step of another location that a link depends on, and the time at which it begins.
struct PartnerSignal {
  model::Ticks time = 0;
  model::LocationId location = base::none<model::LocationId>;  // `none` if the link has no partner
  model::Step step = 0;
  bool is_partner_dependent = false;  // point-to-point: the partner depends on this link
  bool has_partner_waited = false;    // and it waited for this link's post
};

/// Returns whether the completion of `link` depends on a signal at `signal_time`. A standard-mode
/// send depends on its receive only if that was posted before the send completed; otherwise two
/// eager sends would form a cycle.
inline bool is_blocking_dependency(const model::Trace& trace, const model::Location& location,
                                   const model::Link& link, model::Ticks signal_time) {
  const model::Envelope& envelope = location.get_envelope(link);
  if (link.completion_step == base::none<model::Step> || !envelope.is_waiter) return false;
  const model::Ticks leave = location.timeline.get_time(link.completion_step + 1);
  if (envelope.kind != model::LinkKind::send || envelope.is_guaranteed_dependency)
    return signal_time <= leave;
  if (signal_time >= leave || trace.exceeds_eager_limit(location.rank, envelope))
    return signal_time < leave;
  // The send is below the eager limit, and its call may have been waiting for other messages.
  return signal_time - location.timeline.get_time(link.completion_step) > trace.to_ticks(5e-6) &&
         (leave - signal_time < trace.to_ticks(20e-6) ||
          trace.get_region(location.timeline.get_path(link.completion_step)).role ==
              model::Role::mpi_send);
}

/// The const methods are thread-safe. The others are collective over the analysis processes.
class PartnerIndex {
 public:
  /// Also counts the signallers and waiters of each collective instance in `trace`. `measure_waits`
  /// later subtracts the waiters whose dependency does not block.
  explicit PartnerIndex(model::Trace& trace);
  /// Fetches the signals of remote partners again. Call it after changing the partner or completion
  /// step of any link.
  void update_remote_signals();

  /// Returns the signal that the link at `row` of the local location `id` depends on.
  PartnerSignal get_signal(model::LocationId id, std::uint32_t row) const {
    const model::Location& location = trace_.locations[id];
    const model::Link& link = location.links[row];
    const model::LinkKind kind = location.get_envelope(link).kind;
    if (model::is_collective(kind)) {
      if (!link.has_collective_index()) return {};
      arrivals_.prefetch(link.get_collective_index());
      const Arrival& latest = arrivals_[link.get_awaited_collective_index()];
      return latest.time_offset == 0 ? PartnerSignal{}
                                     : PartnerSignal{trace_.begin + latest.time_offset - 1,
                                                     latest.location, latest.step};
    }
    if (link.partner == base::none<model::LocationId>) return {};
    return trace_.is_local(link.partner) ? answer_query(link.partner, make_query(location, link))
                                         : remote_signals_[id][row];
  }

  /// Prefetches the partner data that `get_signal` will read for the links some rows after `row`.
  void prefetch_partners(const model::Location& location, std::size_t row) const {
    if (row + 24 >= location.links.size()) return;
    if (const model::Link& far_link = location.links[row + 24];
        has_local_partner(location, far_link)) {
      trace_.locations[far_link.partner].links.prefetch(far_link.get_partner_row(), 0);
    }
    const model::Link& link = location.links[row + 10];
    const model::LinkKind kind = location.get_envelope(link).kind;
    if (has_local_partner(location, link)) {
      const model::Location& partner = trace_.locations[link.partner];
      const model::Link& partner_link = partner.links[link.get_partner_row()];
      partner.timeline.prefetch(partner_link.get_first_step(), 0);
      if (partner_link.is_deferred()) partner.timeline.prefetch(partner_link.completion_step, 0);
    } else if (model::is_one_way_dependency(kind) &&
               link.partner != base::none<model::LocationId>) {
      trace_.locations[link.partner].timeline.prefetch(link.get_partner_step(), 0);
    } else if (kind == model::LinkKind::fork && link.has_collective_index()) {
      const Arrival& fork = arrivals_[link.get_collective_index()];
      const model::Timeline& master = trace_.locations[fork.location].timeline;
      master.prefetch(fork.step, 0);
      master.prefetch(std::max<model::Step>(fork.step, 10) - 10, 0);
    }
  }

 private:
  struct Arrival {
    model::Ticks time_offset;  // ticks since the trace's begin, plus 1; 0 for no arrival
    model::LocationId location;
    model::Step step;
  };
  struct SignalQuery {
    model::Ticks post_time;
    std::uint32_t row;
    bool is_point_to_point;
  };

  bool has_local_partner(const model::Location& location, const model::Link& link) const {
    return model::is_point_to_point(location.get_envelope(link).kind) &&
           link.partner != base::none<model::LocationId> && trace_.is_local(link.partner);
  }
  static SignalQuery make_query(const model::Location& location, const model::Link& link) {
    const bool has_post_step = link.post_step != base::none<model::Step>;
    const bool has_partner_link = model::is_point_to_point(location.get_envelope(link).kind);
    return {has_post_step ? location.timeline.get_time(link.post_step) : 0,
            has_partner_link ? link.get_partner_row() : link.get_partner_step(), has_partner_link};
  }
  PartnerSignal answer_query(model::LocationId id, const SignalQuery& query) const {
    const model::Location& location = trace_.locations[id];
    if (!query.is_point_to_point) return {location.timeline.get_time(query.row), id, query.row};
    const model::Link& shared_link = location.links[query.row];
    const model::Link link{shared_link.post_step, shared_link.completion_step,
                           shared_link.load_attributes()};
    const bool is_dependent = is_blocking_dependency(trace_, location, link, query.post_time);
    return {location.timeline.get_time(link.get_first_step()), id, link.get_first_step(),
            is_dependent,
            is_dependent && query.post_time > location.timeline.get_time(link.completion_step)};
  }
  void find_arrivals();
  void share_arrivals(const std::vector<bool>& is_shared);

  model::Trace& trace_;
  base::Column<Arrival> arrivals_;  // the last signaller, by collective index
  base::Table<model::LocationId, ReplyTable<PartnerSignal>> remote_signals_;
};

}  // namespace kappa::analysis
