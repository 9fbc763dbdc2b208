#include "analysis/link_order.h"
#include "analysis/matching/matching.h"
#include "base/containers/hash_tables.h"
#include "base/containers/sort_runs.h"
#include "base/parallel.h"
#include "model/parameters.h"

namespace kappa::analysis {

namespace {

using u32 = std::uint32_t;
using Marks = model::Location::ThreadMarks;

struct StepRef {
  model::LocationId location = base::none<model::LocationId>;
  model::Step step = 0;
};

struct [[gnu::packed, gnu::aligned(4)]] LockRelease {
  u32 order;
  model::LocationId location;
  model::Step step;
  model::Ticks time;
};

std::pair<u32, model::Ticks> get_key_and_time(const LockRelease& post) {
  return {u32{post.order}, model::Ticks{post.time}};
}

/// The events that the threads of one rank may wait for, indexed by the producer's keys.
struct ThreadMarkIndex {
  ThreadMarkIndex(const model::Trace& trace, const model::Rank& rank) {
    for (u32 thread = 0; thread < rank.location_count; ++thread) {
      const model::LocationId id = threads.emplace_back(
          base::to_id<model::LocationId>(base::to_index(rank.first_location) + thread));
      const model::Location& location = trace.locations[id];
      for (const auto& [key, step] : location.marks.thread_creations) creations[key] = {id, step};
      for (const auto& [key, step] : location.marks.thread_ends) ends[key] = {id, step};
      for (const model::Location::Release& release : location.marks.releases) {
        location.timeline.prefetch(release.step);
        releases[release.lock].push_back(
            {release.order, id, release.step, location.timeline.get_time(release.step)});
      }
      for (std::size_t row = 0; row < location.marks.ordered_posts.size(); ++row) {
        const model::Step step = location.marks.ordered_posts[row];
        if (const u32 key = location.marks.ordered_keys[row]; key != model::no_post_key)
          keyed_posts.push_back({key, id, step, location.timeline.get_time(step)});
      }
    }
    std::ranges::sort(keyed_posts, {}, get_key_and_time);
    for (auto& [lock, lock_releases] : releases)
      base::sort_runs(lock_releases, &LockRelease::order);
  }

  std::vector<model::LocationId> threads;
  absl::flat_hash_map<u32, StepRef> creations;
  absl::flat_hash_map<u32, StepRef> ends;
  absl::flat_hash_map<u32, base::Column<LockRelease>> releases;
  base::Column<LockRelease> keyed_posts;  // sorted by key (in `order`), then by time
};

struct ThreadMatch {
  u32 row;
  StepRef step_ref;
};

/// Matches the links of one thread.
class ThreadMatcher {
 public:
  ThreadMatcher(const model::Trace& trace, const ThreadMarkIndex& marks)
      : trace_{trace}, marks_{marks}, search_hints_(marks.threads.size()) {}

  base::Column<ThreadMatch> match_links(model::LocationId id) {
    const model::Location& location = trace_.locations[id];
    base::Column<ThreadMatch> matches;
    if (!has_links(location, [](const model::Envelope& envelope) {
          return model::is_one_way_dependency(envelope.kind);
        }))
      return {};
    for (u32 row = 0; row < location.links.size(); ++row) {
      const StepRef step_ref = find_partner(id, location.links[row]);
      if (step_ref.location != base::none<model::LocationId> && step_ref.location != id)
        matches.push_back({row, step_ref});
    }
    return matches;
  }

 private:
  model::Ticks get_time(StepRef step_ref) const {
    return trace_.locations[step_ref.location].timeline.get_time(step_ref.step);
  }

  StepRef find_partner(model::LocationId id, const model::Link& link) {
    const model::Location& location = trace_.locations[id];
    const model::Envelope& envelope = location.get_envelope(link);
    const auto find_by_key = [&](const auto& step_refs) {
      return step_refs.contains(link.get_match_key()) ? step_refs.at(link.get_match_key())
                                                      : StepRef{};
    };
    if (model::is_one_way_dependency(envelope.kind) &&
        link.partner != base::none<model::LocationId>)
      return {link.partner, link.get_partner_step()};  // matched by the reader
    switch (envelope.kind) {
      case model::LinkKind::lock:
        return find_previous_release(location, link);
      case model::LinkKind::condition:
        return find_mark_during_link(id, link, &Marks::wakeups, marks_.threads);
      case model::LinkKind::ordered:
        return find_post(id, link);
      case model::LinkKind::task_start:
        if (const std::vector<u32>& team = trace_.groups[envelope.group].members;
            envelope.peer < team.size()) {
          const auto creator = base::to_id<model::LocationId>(team[envelope.peer]);
          if (trace_.locations[creator].rank == location.rank) {
            const StepRef creation =
                find_mark_during_link(id, link, &Marks::task_creations, {&creator, 1});
            if (creation.location != base::none<model::LocationId>) return creation;
          }
        }
        [[fallthrough]];  // it may depend on other tasks
      case model::LinkKind::task_wait:
        return find_mark_during_link(id, link, &Marks::task_ends, marks_.threads);
      case model::LinkKind::thread_start:
        return find_by_key(marks_.creations);
      case model::LinkKind::thread_join:
        return find_by_key(marks_.ends);
      default:
        return {};
    }
  }

  /// Returns the release that preceded this acquisition, if the thread waited for it. An
  /// uncontended acquisition is no dependency, since its order could differ in another run.
  StepRef find_previous_release(const model::Location& location, const model::Link& link) {
    const auto entry = marks_.releases.find(location.get_envelope(link).tag);
    if (entry == marks_.releases.end()) return {};
    const base::Column<LockRelease>& releases = entry->second;
    release_hint_ = base::find_partition_point(
        releases.size(), release_hint_,
        [&](std::size_t position) { return releases[position].order < link.get_match_key(); });
    if (release_hint_ == 0) return {};
    const LockRelease& last = releases[release_hint_ - 1];
    releases.prefetch(release_hint_);
    location.timeline.prefetch(link.completion_step);
    return last.time > location.timeline.get_time(link.completion_step)
               ? StepRef{last.location, last.step}
               : StepRef{};
  }

  /// Returns the post that an `ordered` link depends on: the latest one with its key. Without a key
  /// it is the team's latest, since ordered blocks run one at a time.
  StepRef find_post(model::LocationId id, const model::Link& link) {
    const model::Location& location = trace_.locations[id];
    const std::vector<model::LocationId>& team = get_threads(location.get_envelope(link).group);
    if (link.get_match_key() == model::no_post_key)
      return find_latest_mark(id, link, &Marks::ordered_posts, team, trace_.begin - 1);
    const LockRelease* post = std::ranges::upper_bound(
        marks_.keyed_posts,
        std::pair{link.get_match_key(), location.timeline.get_time(link.completion_step + 1)}, {},
        get_key_and_time);
    if (post != marks_.keyed_posts.begin()) {
      --post;
      if (post->order == link.get_match_key() &&
          std::ranges::contains(team, model::LocationId{post->location}))
        return {post->location, post->step};
    }
    // An iteration that has no source directive is posted by a later one of its thread.
    return find_mark_during_link(id, link, &Marks::ordered_posts, team);
  }

  /// Returns the members of `team` that belong to this rank, or for `none` all of its threads.
  const std::vector<model::LocationId>& get_threads(model::GroupId team) {
    if (team == base::none<model::GroupId>) return marks_.threads;
    const auto [entry, is_inserted] = team_threads_.try_emplace(team);
    if (!is_inserted) return entry->second;
    for (const u32 member : trace_.groups[team].members) {
      if (std::ranges::binary_search(marks_.threads, base::to_id<model::LocationId>(member)))
        entry->second.push_back(base::to_id<model::LocationId>(member));
    }
    return entry->second;
  }

  /// Returns the latest mark in the column `kind` of another of `threads` that lies within the
  /// completion step of `link`.
  StepRef find_mark_during_link(model::LocationId id, const model::Link& link,
                                base::Column<model::Step> Marks::* kind,
                                std::span<const model::LocationId> threads) {
    return find_latest_mark(id, link, kind, threads,
                            trace_.locations[id].timeline.get_time(link.completion_step));
  }

  /// Like `find_mark_during_link`, for marks after `latest_time` and up to the end of that step.
  StepRef find_latest_mark(model::LocationId id, const model::Link& link,
                           base::Column<model::Step> Marks::* kind,
                           std::span<const model::LocationId> threads, model::Ticks latest_time) {
    const model::Ticks end = trace_.locations[id].timeline.get_time(link.completion_step + 1);
    StepRef latest_mark;
    for (const model::LocationId other : threads) {
      const base::Column<model::Step>& steps = trace_.locations[other].marks.*kind;
      std::size_t& next_position =
          search_hints_[trace_.locations[other].thread][kind == &Marks::task_ends       ? 1
                                                        : kind == &Marks::ordered_posts ? 2
                                                                                        : 0];
      if (other == id) continue;
      next_position = base::find_partition_point(
          steps.size(), next_position,
          [&](std::size_t position) { return get_time({other, steps[position]}) <= end; });
      if (next_position == 0 || get_time({other, steps[next_position - 1]}) <= latest_time)
        continue;
      latest_mark = {other, steps[next_position - 1]};
      latest_time = get_time(latest_mark);
    }
    return latest_mark;
  }

  const model::Trace& trace_;
  const ThreadMarkIndex& marks_;
  std::size_t release_hint_ = 0;
  std::vector<std::array<std::size_t, 3>> search_hints_;
  absl::flat_hash_map<model::GroupId, std::vector<model::LocationId>> team_threads_;
};

}  // namespace

void add_dependency(model::Trace& trace, model::LocationId waiter, u32 row,
                    model::LocationId partner, model::Step step) {
  if (trace.is_local(partner)) trace.locations[partner].signals.push_back({step, waiter, row});
  set_partner(trace, waiter, row, partner, step);
}

void set_partner(model::Trace& trace, model::LocationId waiter, u32 row, model::LocationId partner,
                 model::Step step) {
  if (!trace.is_local(waiter)) return;
  trace.locations[waiter].links[row].partner = partner;
  trace.locations[waiter].links[row].set_partner_step(step);
}

void match_threads(model::Trace& trace) {
  model::for_each_rank(trace, [&](u32 rank) {
    if (trace.ranks[rank].location_count < 2) return;
    const ThreadMarkIndex marks{trace, trace.ranks[rank]};
    std::vector<base::Column<ThreadMatch>> matches(marks.threads.size());
    base::for_each_index(matches.size(), [&](std::size_t thread) {
      matches[thread] = ThreadMatcher{trace, marks}.match_links(marks.threads[thread]);
    });
    for (std::size_t thread = 0; thread < matches.size(); ++thread) {
      for (const auto& [row, step_ref] : matches[thread])
        add_dependency(trace, marks.threads[thread], row, step_ref.location, step_ref.step);
      trace.locations[marks.threads[thread]].marks = {};
    }
  });
}

}  // namespace kappa::analysis
