// Each location has, for each scenario, a shift: its replayed time minus its recorded time. A step
// with dependencies keeps its own cost, which is the recorded time from its last signal to its end.
#include "analysis/what-if/what_if.h"

#include <cmath>
#include <numeric>

#include "analysis/link_order.h"
#include "analysis/what-if/edit_plan.h"
#include "analysis/what-if/signal_queues.h"
#include "base/parallel.h"
#include "base/progress.h"

namespace kappa::analysis {

namespace {

using u32 = std::uint32_t;
using StepTimes = base::Table<model::LocationId, std::vector<model::Ticks>>;

constexpr double min_replay_time = -0x1p60;

template <std::size_t width, bool keeps_times = false>
class ForwardSweep {
 public:
  ForwardSweep(const model::Trace& trace, const Profile& profile, const Focus& focus,
               std::span<const Scenario> scenarios, StepTimes* times)
      : trace_{trace},
        plan_{trace, profile, focus, scenarios},
        scheduler_{trace},
        signal_queues_{trace, scheduler_},
        times_{times} {
    states_.reserve(trace.locations.size());
    for (std::size_t location_index = 0; location_index < trace.locations.size();
         ++location_index) {
      const auto id = base::to_id<model::LocationId>(location_index);
      states_.add_row({id, &trace.locations[id], focus.spans[id], LinkCursor{trace.locations[id]}});
    }
  }

  void replay_run(std::span<Prediction> predictions) {
    // Replay in time slices. Otherwise a sender that never waits would run to its end, and all its
    // signals would be queued at once.
    const auto slice_count = static_cast<model::Ticks>(
        trace_.event_count / std::max<std::size_t>(1 << 17, 256 * states_.size()) + 1);
    base::Progress progress{"predicting gains", static_cast<std::size_t>(slice_count)};
    for (model::Ticks slice = 1; slice <= slice_count; ++slice, progress.add_progress(1)) {
      slice_end_ = slice == slice_count
                       ? trace_.end
                       : trace_.begin + (trace_.end - trace_.begin) / slice_count * slice;
      scheduler_.schedule_all_locations();
      run_until_blocked();
    }
    const auto get_blocked_time = [&](model::LocationId id) {
      const State& state = states_[id];
      return state.is_waiting ? std::optional{state.location->timeline.get_time(state.step + 1)}
                              : std::nullopt;
    };
    for (model::LocationId blocked_id{};
         (blocked_id = scheduler_.select_blocked_location(get_blocked_time)) !=
         base::none<model::LocationId>;
         run_until_blocked()) {
      if (!trace_.is_local(blocked_id)) continue;
      State& state = states_[blocked_id];
      signal_queues_.cancel_wait(blocked_id, state.dependencies.back().collective_index);
      state.dependencies.pop_back();
      scheduler_.schedule_location(blocked_id);
    }
    compute_predictions(predictions);
  }

 private:
  /// A completion that the scenario of `lane` has moved to a later step.
  struct DeferredCompletion {
    model::Step step;
    unsigned lane;
    double ready_time;
    double cost;
  };
  struct ShiftRecord {
    model::Step step;
    Lanes<width> shift;
  };
  struct Dependency {
    u32 collective_index;  // or `none`
    bool starts_thread;
  };
  struct State {
    model::LocationId id;
    const model::Location* location;
    TimeSpan span;
    LinkCursor cursor;
    model::Step step = 0;  // `shift` applies to its beginning
    Lanes<width> shift{};
    u32 next_signal = 0;

    bool is_waiting = false;  // the step has posted and awaits dependencies
    bool has_rendezvous_send = false;
    const CallPathEdits* edits = nullptr;
    const model::Signal* transitive_signal = nullptr;  // of the current step
    double enter = 0;
    std::vector<Dependency> dependencies;
    ReplayTime<width> ready_time;
    Lanes<width> hoisted_post_times;  // replayed start of a hoisted call

    std::vector<DeferredCompletion> deferred_completions;
    std::vector<ShiftRecord> shift_history;  // ring buffer; only if calls move
    u32 history_count = 0;
  };
  struct MotionUncertainty {
    Lanes<width> moved_ticks{};
    Lanes<width> uncertain_ticks{};
  };

  void run_until_blocked() {
    scheduler_.run_until_blocked(
        [&](model::LocationId id) { advance_location(states_[id]); },
        [&](std::string_view& batch) { signal_queues_.receive_signal(batch); });
  }
  double get_recorded_time(const State& state, model::Step step) const {
    return static_cast<double>(state.location->timeline.get_time(step) - trace_.begin);
  }
  const CallPathEdits& get_step_edits(const State& state) const {
    const model::Timeline& timeline = state.location->timeline;
    const u32 edit_set_index = plan_.edit_set_by_path[timeline.get_path(state.step)];
    const bool is_in_focus = edit_set_index != 0 &&
                             timeline.get_time(state.step + 1) >= state.span.begin &&
                             timeline.get_time(state.step) <= state.span.end;
    return plan_.edit_sets[is_in_focus ? edit_set_index : 0];
  }

  void advance_location(State& state) {
    const model::Location& location = *state.location;
    if (location.timeline.empty()) return;
    const model::Step last = location.timeline.size() - 1;
    update_shift_rates(state.id);
    while (true) {
      if (!state.is_waiting) {
        model::Step next = std::min(state.cursor.get_next_step(), last);
        if (state.next_signal < location.signals.size())
          next = std::min(next, location.signals[state.next_signal].step);
        for (const DeferredCompletion& completion : state.deferred_completions)
          next = std::min(next, completion.step);
        if (location.timeline.get_time(next) > slice_end_) return;
        replay_work_until(state, next);
        if (!state.deferred_completions.empty()) apply_deferred_completions(state);
        begin_step(state);
        if (next == last) return;
        if (state.dependencies.empty()) continue;
        state.is_waiting = true;
      }
      if (!resolve_dependencies(state)) return;
      end_step(state);
    }
  }

  /// Computes, for each edit set, the change of shift for each tick that location `id` spends in
  /// its paths.
  void update_shift_rates(model::LocationId id) {
    if (!shift_rates_.empty() && plan_.factor_tables.empty()) return;
    shift_rates_.resize(plan_.edit_sets.size());
    for (std::size_t edit_set_index = 0; edit_set_index < shift_rates_.size(); ++edit_set_index) {
      for (const CallPathEdits::Scale& scale : plan_.edit_sets[edit_set_index].scales)
        shift_rates_[edit_set_index][scale.lane] = plan_.get_factor(scale, id) - 1;
    }
  }

  void replay_work_until(State& state, model::Step end) {
    const model::Timeline& timeline = state.location->timeline;
    const model::Step first = std::exchange(state.step, end);
    if (!plan_.scales_work && !keeps_times) return;
    Lanes<width> shift = state.shift;
    const u32* const edit_set_by_path = plan_.edit_set_by_path.data();
    timeline.for_each_step(first, end, [&](const model::Timeline::StepInterval& step) {
      if constexpr (keeps_times) store_step_time(state.id, step.step, shift);
      if (const u32 edit_set_index = edit_set_by_path[base::to_index(step.path)];
          edit_set_index != 0)
        shift += shift_rates_[edit_set_index] *
                 static_cast<double>(state.span.get_overlap(step.begin, step.end));
    });
    state.shift = shift;
  }

  void store_step_time(model::LocationId id, model::Step step, const Lanes<width>& shift) {
    (*times_)[id][step] = trace_.locations[id].timeline.get_time(step) + std::llround(shift[0]);
  }

  void apply_deferred_completions(State& state) {
    const double now = get_recorded_time(state, state.step);
    std::erase_if(state.deferred_completions, [&](const DeferredCompletion& completion) {
      if (completion.step != state.step) return false;
      state.shift[completion.lane] =
          std::max(state.shift[completion.lane], completion.ready_time - now) + completion.cost;
      return true;
    });
  }

  /// Posts the current step's signals, and lists its dependencies.
  void begin_step(State& state) {
    const model::Location& location = *state.location;
    const model::Step step = state.step;
    if constexpr (keeps_times) store_step_time(state.id, step, state.shift);
    ReplayTime<width>& now = state.ready_time;
    now.recorded_time = state.enter = get_recorded_time(state, step);
    now.replayed_times = state.shift + now.recorded_time;
    for (; state.next_signal < location.signals.size() &&
           location.signals[state.next_signal].step == step;
         ++state.next_signal) {
      location.signals.prefetch(state.next_signal);
      const model::Signal& signal = location.signals[state.next_signal];
      if (signal.is_transitive != 0) {
        state.transitive_signal = &signal;
      } else {
        signal_queues_.post_signal(signal.waiter, signal.row, now);
      }
    }
    if (state.cursor.get_next_step() != step) return;
    const CallPathEdits& edits = *(state.edits = &get_step_edits(state));
    state.has_rendezvous_send = false;
    state.cursor.pop_links(step, [&](u32 row) {
      const model::Link& link = location.links[row];
      const model::Envelope& envelope = location.get_envelope(link);
      state.has_rendezvous_send |= !edits.moves.empty() && envelope.kind == model::LinkKind::send &&
                                   trace_.exceeds_eager_limit(location.rank, envelope);
      if (link.completion_step == step && link.attributes.is_blocking_dependency != 0) {
        state.dependencies.push_back({model::is_collective(envelope.kind)
                                          ? link.get_awaited_collective_index()
                                          : base::none<u32>,
                                      envelope.kind == model::LinkKind::thread_start});
      }
      if (link.post_step != step ||
          (link.attributes.is_awaited == 0 && !model::is_collective(envelope.kind)))
        return;
      if (edits.moves.empty() && edits.rescheduled_lanes == 0)
        return post_link_signal(link, envelope, 0, now);
      post_link_signal(link, envelope, edits.rescheduled_lanes,
                       get_edited_signal_time(state, edits, envelope));
    });
    if (!plan_.range_finders.empty()) store_shift(state);
    if (state.dependencies.empty()) return post_transitive_signal(state);
    now.replayed_times.fill(min_replay_time);
  }

  /// If the current step has a transitive signal, posts it at the maximum of the step's begin time
  /// and the signals that the step has consumed.
  void post_transitive_signal(State& state) {
    if (state.transitive_signal == nullptr) [[likely]] {
      return;
    }
    const model::Signal& signal = *std::exchange(state.transitive_signal, nullptr);
    signal_queues_.post_signal(
        signal.waiter, signal.row,
        {state.ready_time.recorded_time,
         get_lane_max(state.shift + state.enter, state.ready_time.replayed_times)});
  }

  void post_link_signal(const model::Link& link, const model::Envelope& envelope,
                        unsigned averaged_lanes, const ReplayTime<width>& signal_time) {
    if (link.attributes.is_awaited != 0) {
      signal_queues_.post_signal(link.partner, link.get_partner_row(), signal_time);
    } else if (model::is_collective(envelope.kind) && envelope.is_signaller &&
               link.has_collective_index()) {
      signal_queues_.add_arrival(link.get_collective_index(),
                                 model::is_team_collective(envelope.kind), averaged_lanes,
                                 signal_time);
    }
  }

  ReplayTime<width> get_edited_signal_time(State& state, const CallPathEdits& edits,
                                           const model::Envelope& envelope) {
    ReplayTime<width> signal_time = state.ready_time;
    for (const CallPathEdits::Move& move : edits.moves) {
      const MotionRange range = find_motion_range(state, move);
      double& time = signal_time.replayed_times[move.lane];
      const bool is_receive = envelope.kind == model::LinkKind::receive;
      const bool is_rendezvous = trace_.exceeds_eager_limit(state.location->rank, envelope);
      if (move.is_hoist) {
        // A receive unblocks its sender only once the receiver is inside MPI.
        time = state.hoisted_post_times[move.lane] = std::min(
            time, get_past_time(state, is_receive ? range.progress_step : range.step, move.lane));
      } else if (is_receive ? is_rendezvous
                            : envelope.kind == model::LinkKind::barrier ||
                                  envelope.kind == model::LinkKind::all_to_all ||
                                  (model::is_collective(envelope.kind) && is_rendezvous)) {
        time += get_recorded_time(state, range.progress_step) -
                get_recorded_time(state, state.step + 1);
      }
    }
    // Round, so that the sum for the mean does not depend on the order of arrival.
    for (std::size_t lane = 0; edits.rescheduled_lanes >> lane != 0; ++lane) {
      if ((edits.rescheduled_lanes >> lane & 1) != 0)
        signal_time.replayed_times[lane] = std::round(signal_time.replayed_times[lane]);
    }
    return signal_time;
  }

  MotionRange find_motion_range(const State& state, const CallPathEdits::Move& move) {
    const MotionRange range = plan_.range_finders[move.finder_index].find_range(
        state.location->timeline, state.step, move.is_hoist);
    uncertainty_.moved_ticks[move.lane] +=
        std::abs(get_recorded_time(state, range.step) -
                 get_recorded_time(state, state.step + (move.is_hoist ? 0 : 1)));
    uncertainty_.uncertain_ticks[move.lane] += static_cast<double>(range.uncertain_ticks);
    return range;
  }

  void store_shift(State& state) {
    constexpr u32 history_size = 16;
    if (state.shift_history.size() < history_size) state.shift_history.emplace_back();
    state.shift_history[state.history_count++ % history_size] = {state.step, state.shift};
  }
  /// Returns the replayed begin time of the earlier `step`, using the first stored shift at or
  /// after it.
  double get_past_time(const State& state, model::Step step, unsigned lane) const {
    const ShiftRecord* next = nullptr;
    for (const ShiftRecord& entry : state.shift_history) {
      if (entry.step >= step && (next == nullptr || entry.step < next->step)) next = &entry;
    }
    return get_recorded_time(state, step) + (next != nullptr ? next->shift : state.shift)[lane];
  }

  bool resolve_dependencies(State& state) {
    for (; !state.dependencies.empty(); state.dependencies.pop_back()) {
      const Dependency dependency = state.dependencies.back();
      const ReplayTime<width>* signal =
          dependency.collective_index != base::none<u32>
              ? signal_queues_.pop_collective_time(state.id, dependency.collective_index)
              : signal_queues_.pop_signal(state.id, state.step);
      if (signal == nullptr) return false;
      state.ready_time.update_max(*signal);
      // A new thread takes over the shift of its creator.
      if (dependency.starts_thread) {
        state.shift = signal->replayed_times - signal->recorded_time;
      }
    }
    return true;
  }

  void end_step(State& state) {
    post_transitive_signal(state);
    const Lanes<width> previous_shift = state.shift;
    state.shift = get_lane_max(previous_shift + state.enter, state.ready_time.replayed_times) -
                  state.ready_time.recorded_time;
    if (state.edits != plan_.edit_sets.data())
      apply_completion_edits(state, *state.edits, previous_shift);
    state.is_waiting = false;
    ++state.step;
  }

  void apply_completion_edits(State& state, const CallPathEdits& edits,
                              const Lanes<width>& previous_shift) {
    const double enter = state.enter;
    const double leave = get_recorded_time(state, state.step + 1);
    const ReplayTime<width>& ready_time = state.ready_time;
    const double cost = leave - ready_time.recorded_time;
    for (std::size_t lane = 0; (edits.dropped_lanes | edits.rescheduled_lanes) >> lane != 0;
         ++lane) {
      if ((edits.rescheduled_lanes >> lane & 1) != 0 &&
          ready_time.replayed_times[lane] > min_replay_time) {
        state.shift[lane] = ready_time.replayed_times[lane] - ready_time.recorded_time;
      }
      if ((edits.dropped_lanes >> lane & 1) != 0)
        state.shift[lane] = enter + previous_shift[lane] - ready_time.recorded_time;
    }
    for (const CallPathEdits::Scale& scale : edits.scales)
      state.shift[scale.lane] += cost * (plan_.get_factor(scale, state.id) - 1);
    // The receiver copies a rendezvous message, so the transfer overlaps with the sender's work.
    for (const CallPathEdits::Move& move : edits.moves) {
      const double entry_time = enter + previous_shift[move.lane];
      const double partner = ready_time.replayed_times[move.lane];
      if (!move.is_hoist) {
        state.shift[move.lane] = entry_time - leave;
        const model::Step step = find_motion_range(state, move).step;
        state.deferred_completions.push_back(
            state.has_rendezvous_send
                ? DeferredCompletion{step, move.lane, std::max(entry_time, partner) + cost, 0}
                : DeferredCompletion{step, move.lane, partner, cost});
      } else if (state.has_rendezvous_send) {
        state.shift[move.lane] =
            std::max(entry_time,
                     std::max(std::min(entry_time, state.hoisted_post_times[move.lane]), partner) +
                         cost) -
            leave;
      }
    }
  }

  void compute_predictions(std::span<Prediction> predictions) {
    struct Outcome {
      ReplayTime<width> end;
      MotionUncertainty uncertainty;
    } local_outcome{{min_replay_time, {}}, uncertainty_};
    local_outcome.end.replayed_times.fill(min_replay_time);
    const auto merge_outcomes = [](Outcome lhs, const Outcome& rhs) {
      lhs.end.update_max(rhs.end);
      lhs.uncertainty.moved_ticks += rhs.uncertainty.moved_ticks;
      lhs.uncertainty.uncertain_ticks += rhs.uncertainty.uncertain_ticks;
      return lhs;
    };
    for (const model::Rank& rank : trace_.ranks) {
      const State& state = states_[rank.first_location];
      if (state.location->timeline.empty()) continue;
      Outcome rank_outcome{{get_recorded_time(state, state.step), state.shift}, {}};
      rank_outcome.end.replayed_times = state.shift + rank_outcome.end.recorded_time;
      local_outcome = merge_outcomes(local_outcome, rank_outcome);
    }
    const Outcome global_outcome = trace_.process_group.reduce_value(local_outcome, merge_outcomes);
    for (std::size_t lane = 0; lane < predictions.size(); ++lane) {
      predictions[lane] = {
          true,
          std::llround(global_outcome.end.recorded_time - global_outcome.end.replayed_times[lane]),
          global_outcome.uncertainty.uncertain_ticks[lane] >
              0.05 * global_outcome.uncertainty.moved_ticks[lane]};
    }
  }

  const model::Trace& trace_;
  EditPlan plan_;
  WorklistScheduler scheduler_;
  SignalQueues<width> signal_queues_;
  StepTimes* times_;
  base::Table<model::LocationId, State> states_;
  std::vector<Lanes<width>> shift_rates_;
  model::Ticks slice_end_ = 0;
  MotionUncertainty uncertainty_;
};

bool has_edit(const Scenario& scenario, Edit::Kind kind) {
  return std::ranges::contains(scenario, kind, &Edit::kind);
}

}  // namespace

std::vector<Prediction> replay_scenarios(const model::Trace& trace, const Profile& profile,
                                         const Focus& focus, std::span<const Scenario> scenarios) {
  constexpr std::size_t max_lanes = 8;
  std::vector<Prediction> predictions(scenarios.size());
  // Scenarios that move calls are the most expensive, so distribute them evenly over the sweeps.
  std::vector<std::size_t> order(scenarios.size());
  std::iota(order.begin(), order.end(), 0);
  const auto non_motion_scenarios =
      std::ranges::stable_partition(order, [&](std::size_t scenario_index) {
        return has_edit(scenarios[scenario_index], Edit::Kind::start_earlier) ||
               has_edit(scenarios[scenario_index], Edit::Kind::finish_later);
      });
  // Two concurrent narrow sweeps finish sooner than one wide sweep.
  const bool should_split =
      scenarios.size() > 4 || scenarios.size() - non_motion_scenarios.size() > 1;
  const std::size_t sweep_count =
      std::max<std::size_t>((scenarios.size() + max_lanes - 1) / max_lanes,
                            trace.process_group.is_single_process() && should_split ? 2 : 0);
  base::run_concurrently(trace.process_group, sweep_count, [&](std::size_t sweep_index) {
    std::vector<Scenario> sweep_scenarios;
    for (std::size_t scenario_index = sweep_index; scenario_index < order.size();
         scenario_index += sweep_count)
      sweep_scenarios.push_back(scenarios[order[scenario_index]]);
    std::vector<Prediction> results(sweep_scenarios.size());
    if (sweep_scenarios.size() <= 2) {
      ForwardSweep<2>{trace, profile, focus, sweep_scenarios, nullptr}.replay_run(results);
    } else if (sweep_scenarios.size() <= 4) {
      ForwardSweep<4>{trace, profile, focus, sweep_scenarios, nullptr}.replay_run(results);
    } else {
      ForwardSweep<max_lanes>{trace, profile, focus, sweep_scenarios, nullptr}.replay_run(results);
    }
    for (std::size_t lane = 0; lane < sweep_scenarios.size(); ++lane)
      predictions[order[sweep_index + lane * sweep_count]] = results[lane];
  });
  for (std::size_t scenario_index = 0; scenario_index < scenarios.size(); ++scenario_index) {
    // Rescheduling assumes many small iterations of equal cost.
    predictions[scenario_index].is_upper_bound |=
        has_edit(scenarios[scenario_index], Edit::Kind::reschedule);
    if (has_edit(scenarios[scenario_index], Edit::Kind::set_workers) ||
        has_edit(scenarios[scenario_index], Edit::Kind::split_items))
      predictions[scenario_index] = {};
  }
  return predictions;
}

StepTimes replay_step_times(const model::Trace& trace, const Profile& profile, const Focus& focus,
                            const Scenario& scenario) {
  StepTimes times;
  for (const model::Location& location : trace.locations)
    times.emplace_back(location.timeline.size());
  Prediction prediction;
  ForwardSweep<2, true>{trace, profile, focus, {&scenario, 1}, &times}.replay_run({&prediction, 1});
  return times;
}

}  // namespace kappa::analysis
