#include "analysis/wait-states/find_waits.h"

#include <fmt/format.h>

#include <atomic>
#include <optional>

#include "analysis/link_order.h"
#include "analysis/matching/clock_repair.h"
#include "analysis/matching/eager_limits.h"
#include "analysis/matching/matching.h"
#include "analysis/wait-states/measure_waits.h"
#include "base/containers/sort_runs.h"
#include "base/parallel.h"

namespace kappa::analysis {

namespace {

/// A probe or a loop of polls does the waiting for the call that receives the message. So the
/// link's completion step moves to the first of them that had not ended when the send was posted.
void move_completions_to_polls(model::Trace& trace, const PartnerIndex& partners,
                               model::LocationId id) {
  model::Location& location = trace.locations[id];
  std::vector<std::pair<std::uint32_t, model::Step>> moves;
  for (const auto& [step, row] : location.polls) {
    const PartnerSignal signal = partners.get_signal(id, row);
    if (signal.location != base::none<model::LocationId> &&
        signal.time <= location.timeline.get_time(step + 1) &&
        location.get_envelope(location.links[row]).kind == model::LinkKind::receive) {
      moves.emplace_back(row, step);
    }
  }
  for (const auto& [row, step] : moves)
    location.links[row].completion_step = std::min(location.links[row].completion_step, step);
  if (!moves.empty()) location.sort_completions();
}

void add_unexplained_note(const model::Trace& trace, model::Notes& notes) {
  struct PathTime {
    model::CallPathId path;
    model::Ticks time;
  };
  std::vector<PathTime> local_times;
  model::Ticks threshold = 0;
  for (const model::Location& location : trace.locations) {
    if (location.kind == model::Location::Kind::cpu)
      threshold += (location.end - location.begin) / 1000;
    for (const auto& [path, time] : location.unexplained_time) local_times.push_back({path, time});
  }
  std::map<std::string, double> by_call;
  double total = 0;
  for (const PathTime& path_time : trace.process_group.gather_records(std::move(local_times))) {
    by_call[trace.get_region(path_time.path).name] += trace.to_seconds(path_time.time);
    total += trace.to_seconds(path_time.time);
  }
  if (total <= trace.to_seconds(threshold)) return;  // 0.1% of all locations' time
  const auto largest_entry =
      std::ranges::max_element(by_call, {}, [](const auto& entry) { return entry.second; });
  notes.add_anomaly(
      model::TraceAnomaly::unexplained_time, 1,
      fmt::format("{:.3g} s is unexplained, most of it in {}.", total, largest_entry->first));
}

/// Returns whether matching some link compares timestamps of different ranks.
bool needs_synchronised_clocks(const model::Trace& trace) {
  const bool is_needed_locally =
      std::ranges::any_of(trace.locations, [](const model::Location& location) {
        return !location.polls.empty() || has_links(location, [](const model::Envelope& envelope) {
          return envelope.kind == model::LinkKind::scan ||
                 envelope.kind == model::LinkKind::window_lock;
        });
      });
  return trace.process_group.reduce_value(is_needed_locally, std::logical_or{});
}

class WaitFinder {
 public:
  explicit WaitFinder(model::Trace& trace) : trace_{trace}, waits_(trace.locations.size()) {}

  Waits find_all_waits() {
    model::Notes notes;
    match_collectives(trace_, notes);
    // It compares timestamps.
    if (trace_.notes.get_count(model::TraceAnomaly::inferred_completion) != 0) {
      partners_.emplace(trace_);
      correct_clocks({});
    }
    match_point_to_point(trace_, notes);
    trace_.eager_limits = estimate_eager_limits(trace_);
    base::run_concurrently(trace_.process_group, 2,
                           [&](std::size_t job) {  // they use disjoint links
                             if (job == 0) match_threads(trace_);
                             if (job == 1) partners_.emplace(trace_);
                           });
    const bool is_time_based = needs_synchronised_clocks(trace_);
    if (is_time_based) {
      correct_clocks({});
      match_across_ranks(trace_);
      partners_->update_remote_signals();
      model::for_each_location(
          trace_, [&](model::LocationId id) { move_completions_to_polls(trace_, *partners_, id); });
      partners_->update_remote_signals();
    }
    // Clocks usually agree, so measure first, and again only if they had to be corrected.
    std::uint64_t violations = measure_all_waits();
    if (!is_time_based && correct_clocks(violations != 0)) violations = measure_all_waits();

    notes.merge_across_processes(trace_.process_group);
    notes.add_anomaly(model::TraceAnomaly::clock_violation, violations);
    notes.add_anomaly(model::TraceAnomaly::clock_correction, correction_.rank_count,
                      fmt::format("{:.3g} s", trace_.to_seconds(correction_.max_offset)));
    add_unexplained_note(trace_, notes);
    trace_.notes.add_notes(notes);
    return std::move(waits_);
  }

 private:
  bool correct_clocks(std::optional<bool> is_violated) {
    const ClockCorrection correction = repair_clocks(trace_, *partners_, is_violated);
    if (correction.rank_count == 0) return false;
    correction_ = {std::max(correction_.rank_count, correction.rank_count),
                   std::max(correction_.max_offset, correction.max_offset)};
    trace_.eager_limits = estimate_eager_limits(trace_);
    partners_.emplace(trace_);
    return true;
  }

  std::uint64_t measure_all_waits() {
    std::atomic<std::uint64_t> violations = 0;
    model::for_each_location(trace_, [&](model::LocationId id) {
      base::sort_runs(trace_.locations[id].signals, &model::Signal::step);
      std::uint64_t location_violations = 0;
      waits_[id] = {};
      waits_.set_waits(id, measure_waits(trace_, *partners_, id, location_violations),
                       trace_.locations[id].timeline.size());
      violations += location_violations;
    });
    return trace_.process_group.reduce_value(violations.load(), std::plus{});
  }

  model::Trace& trace_;
  Waits waits_;
  std::optional<PartnerIndex> partners_;
  ClockCorrection correction_;
};

}  // namespace

Waits find_waits(model::Trace& trace) { return WaitFinder{trace}.find_all_waits(); }

}  // namespace kappa::analysis
