#include <ranges>

#include "analysis/link_order.h"
#include "analysis/matching/matching.h"
#include "base/containers/hash_tables.h"

namespace kappa::analysis {

namespace {

using u32 = std::uint32_t;

struct LinkCall {
  model::LocationId location = base::none<model::LocationId>;
  u32 row;
  model::Step step;
  model::Ticks enter;
  model::Ticks leave;
};

LinkCall get_link_call(const model::Trace& trace, model::LocationId id, u32 row) {
  const model::Location& location = trace.locations[id];
  const model::Step step = location.links[row].get_first_step();
  return {id, row, step, location.timeline.get_time(step), location.timeline.get_time(step + 1)};
}

/// In a scan, a rank waits for the last of the lower ranks to enter. A what-if edit can change
/// which one that is, so the ranks of a blocking scan are chained by transitive signals.
void match_scans(model::Trace& trace) {
  struct Member {
    u32 collective_index;
    u32 position;
    bool is_signaller;
    bool is_blocking;
    LinkCall call;
  };
  std::vector<std::vector<Member>> members_by_rank(trace.ranks.size());
  model::for_each_rank(trace, [&](u32 rank) {
    absl::flat_hash_map<model::GroupId, u32> positions;
    const auto is_scan = [](const model::Envelope& item) {
      return item.kind == model::LinkKind::scan;
    };
    for_each_rank_link(trace, rank, is_scan, [&](model::LocationId id, u32 row) {
      const model::Link& link = trace.locations[id].links[row];
      const model::Envelope& envelope = trace.locations[id].get_envelope(link);
      const std::vector<u32>& members = trace.groups[envelope.group].members;
      const auto [entry, is_inserted] = positions.try_emplace(envelope.group);
      if (is_inserted) entry->second = std::ranges::find(members, rank) - members.begin();
      if (link.has_collective_index())
        members_by_rank[rank].push_back(
            {link.get_collective_index(), entry->second, envelope.is_signaller,
             !link.is_deferred() && link.completion_step != base::none<model::Step>,
             get_link_call(trace, id, row)});
    });
  });
  std::vector<Member> all_members = trace.process_group.gather_parts(members_by_rank);
  std::ranges::stable_sort(all_members, {}, [](const Member& item) {
    return std::pair{item.collective_index, item.position};
  });
  const auto is_same_scan = [](const Member& first, const Member& second) {
    return first.collective_index == second.collective_index;
  };
  for (const auto scan : all_members | std::views::chunk_by(is_same_scan)) {
    const bool is_chain = std::ranges::all_of(
        scan, [](const Member& member) { return member.is_signaller && member.is_blocking; });
    const LinkCall* latest = nullptr;
    const LinkCall* previous = nullptr;
    for (const Member& member : scan) {
      const LinkCall& call = member.call;
      if (latest != nullptr && !is_chain) {
        add_dependency(trace, call.location, call.row, latest->location, latest->step);
      } else if (latest != nullptr) {
        set_partner(trace, call.location, call.row, latest->location, latest->step);
        if (trace.is_local(previous->location))
          trace.locations[previous->location].signals.push_back(
              {previous->step, call.location, call.row, 1});
      }
      if (member.is_signaller && (latest == nullptr || call.enter > latest->enter)) latest = &call;
      previous = &call;
    }
  }
}

/// Assumes that the epochs on one target held its lock in the order in which they ended. MPI may
/// acquire the lock in MPI_Win_lock or defer that until MPI_Win_unlock.
void match_window_locks(model::Trace& trace) {
  struct Epoch {
    model::GroupId window;
    u32 target;
    bool is_exclusive;
    LinkCall lock;
    LinkCall unlock;
  };
  std::vector<std::vector<Epoch>> epochs_by_rank(trace.ranks.size());
  model::for_each_rank(trace, [&](u32 rank) {
    absl::flat_hash_map<std::pair<model::GroupId, u32>, Epoch> open_epochs;
    const auto is_lock = [](const model::Envelope& item) {
      return item.kind == model::LinkKind::window_lock;
    };
    for_each_rank_link(trace, rank, is_lock, [&](model::LocationId id, u32 row) {
      const model::Envelope& envelope =
          trace.locations[id].get_envelope(trace.locations[id].links[row]);
      if (envelope.tag != model::unlock) {
        open_epochs[{envelope.group, envelope.peer}] = {envelope.group, envelope.peer,
                                                        envelope.tag == model::exclusive_lock,
                                                        get_link_call(trace, id, row)};
      } else if (auto epoch = open_epochs.extract({envelope.group, envelope.peer})) {
        epoch.mapped().unlock = get_link_call(trace, id, row);
        epochs_by_rank[rank].push_back(epoch.mapped());
      }
    });
  });
  std::vector<Epoch> all_epochs = trace.process_group.gather_parts(epochs_by_rank);
  std::ranges::stable_sort(all_epochs, {}, [](const Epoch& item) {
    return std::tuple{item.window, item.target, item.unlock.leave};
  });
  const Epoch* last_epoch = nullptr;
  const Epoch* last_exclusive = nullptr;
  for (const Epoch& epoch : all_epochs) {
    if (last_epoch != nullptr &&
        (last_epoch->window != epoch.window || last_epoch->target != epoch.target))
      last_epoch = last_exclusive = nullptr;
    const Epoch* previous_epoch = epoch.is_exclusive ? last_epoch : last_exclusive;
    if (previous_epoch != nullptr && previous_epoch->unlock.location != epoch.lock.location) {
      const LinkCall& release = previous_epoch->unlock;
      if (release.enter > epoch.lock.enter && release.enter <= epoch.lock.leave) {
        add_dependency(trace, epoch.lock.location, epoch.lock.row, release.location, release.step);
      } else if (release.enter > epoch.lock.leave && release.leave > epoch.unlock.enter) {
        add_dependency(trace, epoch.unlock.location, epoch.unlock.row, release.location,
                       release.step + 1);
      }
    }
    last_epoch = &epoch;
    if (epoch.is_exclusive) last_exclusive = &epoch;
  }
}

}  // namespace

void match_across_ranks(model::Trace& trace) {
  match_scans(trace);
  match_window_locks(trace);
}

}  // namespace kappa::analysis
