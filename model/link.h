// The one table through which locations depend on each other, whatever the paradigm.
#pragma once

#include <atomic>

#include "model/ids.h"

namespace kappa::model {

enum class LinkKind : std::uint8_t {
  // Point-to-point: the link has one partner link, matched in the order of their channel.
  send,
  receive,
  epoch_notice,  // a post or complete call, once for each rank that it notifies
  epoch_access,  // needs a post
  epoch_wait,    // needs a complete
  // One-way dependencies: the link waits for a step elsewhere, which has a `Signal` and no link.
  lock,
  window_lock,
  condition,
  ordered,     // needs the post of an earlier iteration, or of the previous atomic update
  task_start,  // idle until another thread created the task that comes next
  task_wait,   // idle until another thread finished a task
  thread_start,
  thread_join,
  idle_to_end,
  scan,
  // Collectives: all members of a group take part.
  barrier,
  all_to_all,
  one_to_all,
  all_to_one,
  finalize,
  creation,
  collective_io,
  fence,
  fork,
  team_barrier,
  // A request whose kind is not known yet, or that was cancelled.
  nothing,
};

constexpr bool is_message(LinkKind kind) { return kind <= LinkKind::receive; }
constexpr bool is_point_to_point(LinkKind kind) { return kind <= LinkKind::epoch_wait; }
constexpr bool is_one_way_dependency(LinkKind kind) {
  return kind >= LinkKind::lock && kind <= LinkKind::scan;
}
constexpr bool is_team_collective(LinkKind kind) {
  return kind == LinkKind::fork || kind == LinkKind::team_barrier;
}
constexpr bool is_collective(LinkKind kind) {
  return kind >= LinkKind::barrier && kind < LinkKind::nothing;
}

/// The tag of a `window_lock` link.
enum WindowLockTag : std::uint32_t { shared_lock, exclusive_lock, unlock };

/// The parameters of a link's operation. Links with equal parameters usually share one row.
struct Envelope {
  LinkKind kind = LinkKind::nothing;
  bool is_signaller = true;  // in a collective: others may wait for this member
  bool is_waiter = true;     // in a collective: this member may wait for others
  /// The standard forbids the call to return before its partner posts. Where this is false, only
  /// the timestamps show whether it waited.
  bool is_guaranteed_dependency = false;
  GroupId group = base::none<GroupId>;             // the communicator, window or team
  std::uint32_t peer = base::none<std::uint32_t>;  // the partner's or root's world rank
  std::uint32_t tag = 0;                           // or the lock's number
  std::uint64_t bytes = 0;

  bool operator==(const Envelope&) const = default;
};

/// Whether no member can leave the collective before all have entered it.
constexpr bool is_synchronizing_collective(const Envelope& envelope) {
  return envelope.is_guaranteed_dependency && envelope.is_signaller && envelope.is_waiter &&
         (envelope.kind == LinkKind::barrier || envelope.kind == LinkKind::all_to_all ||
          envelope.kind == LinkKind::team_barrier);
}

/// One location's end of a dependency. When `post_step` begins, the partners can proceed;
/// `completion_step` cannot end before the partner has posted. Either can be `none`. A location's
/// links are sorted by `get_first_step()`.
struct Link {
  Step post_step = base::none<Step>;
  Step completion_step = base::none<Step>;
  struct Attributes {
    std::uint32_t envelope : 29 = 0;
    std::uint32_t is_blocking_dependency : 1 = 0;  // the completion depends on the partner
    std::uint32_t is_awaited : 1 = 0;  // point-to-point: the partner's completion depends on this
    std::uint32_t is_intercommunicator : 1 = 0;  // a collective that waits for the other group
  } attributes;
  /// Set by matching: the other end of a point-to-point link, or the location waited for.
  LocationId partner = base::none<LocationId>;
  /// Its meaning depends on the link's kind and on whether it is matched: use the accessors below.
  std::uint32_t target = base::none<std::uint32_t>;

  /// While waits are measured, a location's thread sets the flags of `attributes`, and its
  /// partners' threads read the envelope in the same word. These two may run concurrently.
  Attributes load_attributes() const {
    return std::atomic_ref{const_cast<Attributes&>(attributes)}.load(std::memory_order_relaxed);
  }
  void set_dependency_flags(bool is_blocking_dependency, bool is_awaited) {
    Attributes updated = attributes;
    updated.is_blocking_dependency = is_blocking_dependency;
    updated.is_awaited = is_awaited;
    std::atomic_ref{attributes}.store(updated, std::memory_order_relaxed);
  }

  Step get_first_step() const {
    return post_step != base::none<Step> ? post_step : completion_step;
  }
  /// Whether it is completed in another step than the one that began it.
  bool is_deferred() const {
    return completion_step != base::none<Step> && completion_step != get_first_step();
  }

  /// Before matching: a lock's acquisition order, the key of a thread or an `ordered` post, or the
  /// sequence number of a collective call on its group.
  std::uint32_t get_match_key() const { return target; }
  void set_match_key(std::uint32_t key) { target = key; }
  /// Of a matched point-to-point link: the row of the other end in the links of `partner`.
  std::uint32_t get_partner_row() const { return target; }
  void set_partner_row(std::uint32_t row) { target = row; }
  /// Of a matched one-way dependency: the step of `partner` whose beginning it waits for.
  Step get_partner_step() const { return target; }
  void set_partner_step(Step step) { target = step; }
  /// Of a matched collective call or scan: the index of its instance, or `none`.
  std::uint32_t get_collective_index() const { return target; }
  void set_collective_index(std::uint32_t instance_index) { target = instance_index; }
  bool has_collective_index() const { return target != base::none<std::uint32_t>; }
  /// The instance whose arrivals it waits for: on an inter-communicator, that of the other side.
  std::uint32_t get_awaited_collective_index() const {
    return target ^ attributes.is_intercommunicator;
  }
};

/// Says that the one-way dependency in `row` of `waiter`'s links waits for the beginning of `step`.
struct Signal {
  Step step;
  LocationId waiter;
  std::uint32_t row : 31;
  /// The waiter also waits for all that `step` waits for, as the next rank of a scan does.
  std::uint32_t is_transitive : 1 = 0;
};

}  // namespace kappa::model
