#include "analysis/structure/main_loop.h"

#include <map>

#include "base/parallel.h"

namespace kappa::analysis {
namespace {

/// One location's visits to one call path, callees included.
struct VisitSummary {
  std::uint64_t count = 0;
  model::Ticks time = 0;
  model::Ticks begin = std::numeric_limits<model::Ticks>::max();
  model::Ticks last_entry = std::numeric_limits<model::Ticks>::min();
  model::Ticks end = std::numeric_limits<model::Ticks>::min();
  bool has_communication = false;
  bool is_exact = false;  // it calls a library whose calls are all recorded

  void merge_times(const VisitSummary& other) {
    time += other.time;
    begin = std::min(begin, other.begin);
    end = std::max(end, other.end);
  }
};
using VisitTable = base::Table<model::CallPathId, VisitSummary>;

VisitTable count_visits(const model::Trace& trace, const model::Timeline& timeline) {
  constexpr std::size_t steps_per_part = 1 << 20;
  const std::size_t step_count = timeline.empty() ? 0 : timeline.size() - 1;
  const std::size_t part_count = std::min<std::size_t>(8, step_count / steps_per_part + 1);
  std::vector<VisitTable> parts(part_count, VisitTable(trace.paths.size()));
  base::for_each_index(part_count, [&](std::size_t part) {
    const auto add_step = [&table = parts[part]](const model::Timeline::StepInterval& step) {
      VisitSummary& visits = table[step.path];
      visits.begin = std::min(visits.begin, step.begin);
      visits.end = step.end;
      visits.time += step.end - step.begin;
      if (!step.is_entry) return;
      ++visits.count;
      visits.last_entry = step.begin;
    };
    timeline.for_each_step(step_count * part / part_count, step_count * (part + 1) / part_count,
                           add_step);
  });
  VisitTable& totals = parts[0];
  for (std::size_t path_index = totals.size(); path_index-- > 1;) {
    const auto path = base::to_id<model::CallPathId>(path_index);
    for (const VisitTable& part : std::span{parts}.subspan(1)) {
      totals[path].merge_times(part[path]);
      totals[path].count += part[path].count;
      totals[path].last_entry = std::max(totals[path].last_entry, part[path].last_entry);
    }
    VisitSummary& parent = totals[trace.paths[path].parent];
    parent.merge_times(totals[path]);
    parent.has_communication |=
        totals[path].has_communication || model::is_mpi(trace.get_region(path).role);
    totals[path].is_exact |= trace.get_region(path).role >= model::Role::mpi_other;
    parent.is_exact |= totals[path].is_exact;
  }
  totals[model::root_call_path].count = 1;
  return std::move(totals);
}

/// Returns whether the visit count of `region` can reflect the iteration count of the enclosing
/// loop. The counts of samples and failed polls do not.
bool is_iteration_marker(const model::Region& region, const VisitSummary& visits) {
  return region.role != model::Role::measurement && region.role != model::Role::unrecorded &&
         region.role != model::Role::mpi_test && region.role != model::Role::mpi_iprobe &&
         (!region.is_sampled || visits.is_exact);
}

/// The callees of one function that are called equally often.
struct CalleeGroup {
  VisitSummary visits;
  model::CallPathId first_callee{};  // the first to be called in an iteration
  bool is_library_only = true;
};

class MainLoopFinder {
 public:
  MainLoopFinder(const model::Trace& trace, const model::Timeline& timeline)
      : trace_{trace}, visits_{count_visits(trace, timeline)}, callees_(trace.paths.size()) {
    for (std::size_t path_index = 1; path_index < visits_.size(); ++path_index) {
      const auto path = base::to_id<model::CallPathId>(path_index);
      if (visits_[path].begin <= visits_[path].end)
        callees_[trace.paths[path].parent].push_back(path);
    }
  }

  /// Descends into the callee with the most time, until a loop takes more time than any callee
  /// outside it.
  MainLoop find_loop() const {
    MainLoop loop{};
    for (model::CallPathId function = model::root_call_path;
         function != base::none<model::CallPathId>;) {
      const std::map<std::uint64_t, CalleeGroup> groups = group_callees(function);
      model::Ticks max_time = 0;
      if (!groups.empty()) {
        const auto& [iterations, group] = select_group(groups);
        loop = {group.first_callee, iterations};
        max_time = std::min(visits_[function].time, group.visits.end - group.visits.begin);
      }
      const model::CallPathId caller = std::exchange(function, base::none<model::CallPathId>);
      for (const model::CallPathId callee : callees_[caller]) {
        const bool is_repeated = groups.contains(visits_[callee].count) &&
                                 is_iteration_marker(trace_.get_region(callee), visits_[callee]);
        if (is_repeated || callees_[callee].empty() || visits_[callee].time <= max_time) continue;
        const model::Region& region = trace_.get_region(callee);
        if (region.role == model::Role::tasks ||
            (!groups.empty() && region.is_sampled && !visits_[callee].is_exact))
          continue;
        max_time = visits_[callee].time;
        function = callee;
      }
    }
    return loop;
  }

 private:
  std::map<std::uint64_t, CalleeGroup> group_callees(model::CallPathId function) const {
    const std::uint64_t min_count = std::max<std::uint64_t>(3, 2 * visits_[function].count);
    std::size_t member_count = 0;
    std::map<std::uint64_t, CalleeGroup> groups;
    for (const model::CallPathId callee : callees_[function]) {
      const VisitSummary& visits = visits_[callee];
      if (visits.count < min_count ||
          !is_iteration_marker(trace_.get_region(callee), visits_[callee]))
        continue;
      ++member_count;
      CalleeGroup& group =
          groups.try_emplace(visits.count, CalleeGroup{.first_callee = callee}).first->second;
      group.visits.merge_times(visits);
      group.visits.has_communication |= visits.has_communication;
      group.is_library_only &= trace_.get_region(callee).role != model::Role::user;
      if (visits.last_entry < visits_[group.first_callee].last_entry) group.first_callee = callee;
    }
    // Unwinding shows that a function returned only when another is called, so the visit count of a
    // single sampled callee is unreliable.
    if (member_count == 1 && trace_.get_region(groups.begin()->second.first_callee).is_sampled)
      return {};
    return groups;
  }

  /// Returns the group whose call count is the iteration count. That is the group with the most
  /// time, unless its count is a small multiple of another group's, as with one send for each
  /// neighbour. A group with still fewer calls is taken to be periodic output.
  static const std::pair<const std::uint64_t, CalleeGroup>& select_group(
      const std::map<std::uint64_t, CalleeGroup>& groups) {
    const auto& dominant_group = *std::ranges::max_element(
        groups, {}, [](const auto& entry) { return entry.second.visits.time; });
    const std::uint64_t max_repeats = dominant_group.second.is_library_only            ? 8
                                      : dominant_group.second.visits.has_communication ? 1
                                                                                       : 3;
    const TimeSpan span{dominant_group.second.visits.begin, dominant_group.second.visits.end};
    return *std::ranges::find_if(groups, [&](const auto& entry) {
      const auto& [count, group] = entry;
      return dominant_group.first % count == 0 && dominant_group.first / count <= max_repeats &&
             2 * span.get_overlap(group.visits.begin, group.visits.end) >= span.get_length();
    });
  }

  const model::Trace& trace_;
  VisitTable visits_;
  base::Table<model::CallPathId, std::vector<model::CallPathId>> callees_;
};

struct RankSpan {
  std::uint32_t rank;
  TimeSpan span;
};

/// Returns the span of the iterations [`first`, `last`) on `timeline`. It uses the rank's own
/// calls, since the rank may take another branch of the loop or have more neighbours.
std::optional<TimeSpan> find_rank_span(const model::Trace& trace, const model::Timeline& timeline,
                                       const MainLoop& loop, std::uint64_t first,
                                       std::uint64_t last) {
  const VisitTable visits = count_visits(trace, timeline);
  const model::CallPathId function = trace.paths[loop.call].parent;
  model::CallPathId call = base::none<model::CallPathId>;
  TimeSpan span{0, std::numeric_limits<model::Ticks>::min()};
  for (std::size_t path_index = 1; path_index < visits.size(); ++path_index) {
    const auto path = base::to_id<model::CallPathId>(path_index);
    if (trace.paths[path].parent != function || visits[path].count < loop.iteration_count) continue;
    span.end = std::max(span.end, visits[path].end);
    if (visits[path].count % loop.iteration_count != 0 ||
        !is_iteration_marker(trace.get_region(path), visits[path]))
      continue;
    if (call == base::none<model::CallPathId> || visits[path].begin < visits[call].begin)
      call = path;
  }
  if (call == base::none<model::CallPathId>) return std::nullopt;
  const std::uint64_t repeat_count = visits[call].count / loop.iteration_count;
  span.begin = span.end;
  std::uint64_t visit_count = 0;
  for (model::Step step = 0; step < timeline.size(); ++step) {
    if (timeline.get_path(step) != call || !timeline.is_entry(step)) continue;
    if (visit_count == first * repeat_count) span.begin = timeline.get_time(step);
    if (visit_count++ == last * repeat_count) span.end = timeline.get_time(step);
  }
  return span;
}

}  // namespace

std::optional<MainLoop> find_main_loop(const model::Trace& trace) {
  if (trace.ranks.empty()) return std::nullopt;
  // Use the first rank's loop, or the last rank's if the first has none (it may only read the
  // input).
  for (const model::Rank* rank : {&trace.ranks.front(), &trace.ranks.back()}) {
    std::vector<MainLoop> loops;
    if (rank->location_count > 0 && trace.is_local(rank->first_location)) {
      loops.push_back(
          MainLoopFinder{trace, trace.locations[rank->first_location].timeline}.find_loop());
    }
    loops = trace.process_group.gather_records(std::move(loops));
    if (!loops.empty() && loops[0].iteration_count > 0) return loops[0];
  }
  return std::nullopt;
}

base::Table<model::LocationId, TimeSpan> find_iteration_spans(const model::Trace& trace,
                                                              const MainLoop& loop,
                                                              std::uint64_t first,
                                                              std::uint64_t last) {
  last = std::min(last, loop.iteration_count);
  first = std::min(first, last);
  std::vector<std::vector<RankSpan>> parts(trace.ranks.size());
  model::for_each_rank(trace, [&](std::uint32_t rank) {
    if (trace.ranks[rank].location_count == 0) return;
    const model::Timeline& timeline = trace.locations[trace.ranks[rank].first_location].timeline;
    if (const auto span = find_rank_span(trace, timeline, loop, first, last))
      parts[rank].push_back({rank, *span});
  });
  const std::vector<RankSpan> rank_spans = trace.process_group.gather_parts(parts);
  // Threads get the span of their rank. Ranks outside the loop get that of the first rank in it.
  std::vector<TimeSpan> by_rank(trace.ranks.size(),
                                rank_spans.empty() ? TimeSpan{} : rank_spans[0].span);
  for (const auto& [rank, span] : rank_spans) by_rank[rank] = span;
  base::Table<model::LocationId, TimeSpan> spans;
  for (const model::Location& location : trace.locations) {
    spans.push_back(location.rank < by_rank.size() ? by_rank[location.rank] : TimeSpan{});
  }
  return spans;
}

}  // namespace kappa::analysis
