// Delay analysis. A wait of location p for location q is explained by the interval since the two
// last synchronised. A call path in which q worked d longer than p is charged d / (D + W) of the
// wait, where D is the sum of all d and W is q's own waiting in the interval. The rest is
// propagated to those waits of q. So the pass runs backwards in time, and processes a wait only
// after all waits that can propagate cost to it.
//
// Costs are linear in the waits, so the two halves of the run are swept concurrently. A third sweep
// then distributes the cost that the later half propagated into the earlier one.
#include "analysis/root-causes/root_causes.h"

#include <cmath>

#include "analysis/root-causes/sync_intervals.h"
#include "analysis/time_sums.h"
#include "analysis/worklist_scheduler.h"
#include "base/containers/timing_wheel.h"
#include "base/parallel.h"
#include "base/progress.h"

namespace kappa::analysis {

namespace {

using u32 = std::uint32_t;

/// Ticks with `fraction_bits` binary places. Integer sums do not depend on the order of addition.
using FixedPointTime = std::int64_t;

struct ClassShare {
  u32 wait_class;
  FixedPointTime amount;
};

struct PathWork {
  model::CallPathId path;
  model::Ticks time;
};

/// The header of an interval that is sent to the partner's process. It is followed by `share_count`
/// `ClassShare`s and `work_count` `PathWork`s, the waiter's negated work.
struct IntervalMessage {
  SyncInterval interval;
  std::size_t share_count;
  std::size_t work_count;
};

/// Cost that is propagated to a wait. If `is_rate`, `value` changes the cost per tick of waiting
/// (with `rate_bits` binary places) for this wait and all earlier ones, so that two entries cover
/// any range of waits.
struct [[gnu::packed, gnu::aligned(4)]] PropagatedCost {
  FixedPointTime value;
  u32 wait_class : 31;
  u32 is_rate : 1;
};

constexpr int rate_bits = 20;
constexpr std::size_t max_propagated_classes = 8;

template <class Shares>
void add_share(Shares& shares, u32 wait_class, FixedPointTime amount) {
  const auto entry = std::ranges::find(shares, wait_class, &ClassShare::wait_class);
  if (entry == shares.end()) {
    shares.push_back({wait_class, amount});
  } else {
    entry->amount += amount;
  }
}

class alignas(128) BackwardSweep {
 public:
  BackwardSweep(const model::Trace& trace, const Waits& waits, const Focus& focus,
                SyncIntervalIndex& intervals, base::Progress& progress, int fraction_bits)
      : trace_{trace},
        waits_{waits},
        focus_{focus},
        intervals_{intervals},
        progress_{progress},
        scheduler_{trace},
        states_(trace.locations.size()),
        fraction_bits_{fraction_bits},
        path_work_(trace.paths.size()),
        times_{trace.paths.size()} {}

  /// Processes the waits in the ranges of `counts`, latest first. If `wait_classes` is null, the
  /// waits have no cost of their own, and only propagated cost is distributed.
  void sweep_half(const PerWaitValues* wait_classes, SyncIntervalCounts counts) {
    wait_classes_ = wait_classes;
    counts_ = std::move(counts);
    for (const WaitRange& range : counts_.get_ranges()) {
      states_[range.id].end_row = range.end;
      states_[range.id].first_row = range.row;
    }
    scheduler_.schedule_all_locations();
    for (model::LocationId blocked_id{}; blocked_id != base::none<model::LocationId>;) {
      scheduler_.run_until_blocked([&](model::LocationId id) { advance_location(id); },
                                   [&](std::string_view& batch) { receive_interval(batch); });
      if (is_propagation_finished()) return;
      blocked_id = scheduler_.select_blocked_location([&](model::LocationId id) {
        const State& state = states_[id];
        return state.end_row == state.first_row
                   ? std::nullopt
                   : std::optional{-intervals_.get_interval(id, state.end_row - 1).end};
      });
      if (blocked_id == base::none<model::LocationId> || !trace_.is_local(blocked_id)) continue;
      counts_.reset_count(blocked_id, states_[blocked_id].end_row - 1);
      scheduler_.schedule_location(blocked_id);
    }
  }

  TimeSums costs;                    // by location, call path and wait class
  std::vector<model::Ticks> totals;  // waiting time by wait class

 private:
  struct State {
    u32 end_row = 0;  // the rows [first_row, end_row) are unprocessed
    u32 first_row = 0;
    base::TimingWheel<PropagatedCost> propagated_costs;
    std::vector<ClassShare> rates;
  };

  bool is_propagation_finished() const {
    return pending_cost_count_ == 0 && wait_classes_ == nullptr &&
           trace_.process_group.is_single_process();
  }

  void advance_location(model::LocationId id) {
    State& state = states_[id];
    // Yielding after 32 waits keeps the locations close in time, and so the queues of propagated
    // costs short.
    for (int processed_count = 0;
         state.end_row > state.first_row && counts_.is_zero(id, state.end_row - 1);
         ++processed_count) {
      if (is_propagation_finished()) return;
      if (processed_count == 32) return scheduler_.schedule_location(id);
      process_wait(id, --state.end_row);
      if (++processed_count_ == 0 && wait_classes_ != nullptr) progress_.add_progress(1 << 16);
    }
  }

  /// Fills `shares_` with the wait's own time and the cost propagated to it, by wait class.
  void gather_shares(model::LocationId id, u32 row) {
    State& state = states_[id];
    const model::Location& location = trace_.locations[id];
    const Wait& wait = waits_[id][row];
    shares_.clear();
    if (const u32 wait_class =
            wait_classes_ != nullptr ? (*wait_classes_)[id][row] : base::none<u32>;
        wait_class != base::none<u32>) {
      const model::Ticks begin = get_wait_begin(location, waits_[id], row);
      const model::Ticks counted_time = focus_.get_counted_time(
          id, location.timeline.get_path(wait.step), begin, begin + wait.get_length());
      if (counted_time > 0) shares_.push_back({wait_class, counted_time << fraction_bits_});
      if (totals.size() <= wait_class) totals.resize(wait_class + 1);
      totals[wait_class] += counted_time;
    }
    state.propagated_costs.pop_items(row, [&](const PropagatedCost& item) {
      --pending_cost_count_;
      if (item.is_rate) {
        add_share(state.rates, item.wait_class, item.value);
        std::erase_if(state.rates, [](const ClassShare& rate) { return rate.amount == 0; });
      } else {
        add_share(shares_, item.wait_class, item.value);
      }
    });
    for (const ClassShare& rate : state.rates) {
      add_share(shares_, rate.wait_class,
                static_cast<FixedPointTime>(static_cast<double>(wait.get_length()) *
                                            static_cast<double>(rate.amount) / (1 << rate_bits)));
    }
    if (shares_.size() > max_propagated_classes) {
      std::ranges::sort(shares_, {}, [](const ClassShare& item) {
        return std::pair{-item.amount, item.wait_class};
      });
    }
  }

  /// Puts the waiter's negated work in `times_`, and passes the interval to the partner's process.
  void process_wait(model::LocationId id, u32 row) {
    const Wait& wait = waits_[id][row];
    prefetch_waits(trace_, waits_, id, row, -1);
    if (wait_classes_ != nullptr) (*wait_classes_)[id].prefetch(row, -1);
    gather_shares(id, row);
    SyncInterval interval = intervals_.get_interval(id, row);
    if (wait.sync_distance != 0 && !shares_.empty()) {
      const model::Step sync_step = waits_.get_sync_step(id, row);
      const TimelinePosition from = intervals_.get_position(id, sync_step);
      interval.begin = trace_.locations[id].timeline.get_time(sync_step);
      for (u32 position = from.wait_row; waits_[id][position].step == sync_step; ++position)
        interval.begin += waits_[id][position].get_length();
      intervals_.get_profiler(id).add_interval(times_, from, intervals_.get_position(id, wait.step),
                                               -1);
    }
    if (trace_.is_local(interval.partner)) return process_interval(interval);
    std::size_t work_count = 0;
    times_.drain_times([&](model::CallPathId path, model::Ticks time) {
      path_work_[work_count++] = {path, time};
    });

    base::Bytes& batch = scheduler_.get_send_buffer(trace_.get_owner(interval.partner));
    base::pack_record(batch, IntervalMessage{interval, shares_.size(), work_count});
    for (const ClassShare& share : shares_) base::pack_record(batch, share);
    for (std::size_t position = 0; position < work_count; ++position)
      base::pack_record(batch, path_work_[position]);
  }

  void receive_interval(std::string_view& batch) {
    const auto [interval, share_count, work_count] = base::unpack_record<IntervalMessage>(batch);
    shares_.clear();
    for (u32 position = 0; position < share_count; ++position)
      shares_.push_back(base::unpack_record<ClassShare>(batch));
    for (u32 position = 0; position < work_count; ++position) {
      const auto work = base::unpack_record<PathWork>(batch);
      times_.add_time(work.path, work.time);
    }
    process_interval(interval);
  }

  /// The rows [`first`, `end`) of the partner's waits within an interval. Only the first can begin
  /// before the interval; `first_length` is its part inside.
  struct PartnerWaits {
    u32 first = 0;
    u32 end = 0;
    model::Ticks first_length = 0;
    model::Ticks total = 0;
  };

  /// Adds the partner's work in `interval` to `times_`, and returns its waits in `interval`.
  PartnerWaits profile_partner(const SyncInterval& interval, u32 finished_wait_count) {
    const model::Location& partner = trace_.locations[interval.partner];
    const model::Timeline& timeline = partner.timeline;
    const base::Column<Wait>& waits = waits_[interval.partner];
    const model::Ticks end = std::min(interval.end, timeline.get_time(interval.step));
    const model::Ticks begin = std::max(interval.begin, timeline.get_time(0));
    if (begin >= end) return {};
    const model::Step last = end == timeline.get_time(interval.step)
                                 ? interval.step
                                 : timeline.find_step(end, interval.step);
    const model::Step first = timeline.find_step(begin, last);
    const TimelinePosition from = intervals_.get_position(interval.partner, first);
    const TimelinePosition to = intervals_.get_position(interval.partner, last);
    PartnerWaits partner_waits{
        from.wait_row, finished_wait_count, 0,
        intervals_.get_profiler(interval.partner).add_interval(times_, from, to, 1)};
    times_.add_time(timeline.get_path(first), timeline.get_time(first) - begin);
    if (end != timeline.get_time(last))
      times_.add_time(timeline.get_path(last), end - timeline.get_time(last));
    for (u32 row = to.wait_row; row < finished_wait_count; ++row) {
      times_.add_time(timeline.get_path(last), -waits[row].get_length());
      partner_waits.total += waits[row].get_length();
    }
    for (model::Ticks time_before_interval = begin - timeline.get_time(first);
         partner_waits.first < partner_waits.end; ++partner_waits.first) {
      const Wait& wait = waits[partner_waits.first];
      const model::Ticks excluded_time =
          wait.step == first ? std::min<model::Ticks>(time_before_interval, wait.get_length()) : 0;
      times_.add_time(timeline.get_path(first), excluded_time);
      partner_waits.total -= excluded_time;
      time_before_interval -= excluded_time;
      partner_waits.first_length = wait.get_length() - excluded_time;
      if (partner_waits.first_length > 0) break;
    }
    return partner_waits;
  }

  /// Runs on the partner's process. `times_` must hold the waiter's negated work.
  void process_interval(const SyncInterval& interval) {
    State& state = states_[interval.partner];
    const u32 finished_wait_count = intervals_.count_finished_waits(interval);
    if (!shares_.empty()) {
      PartnerWaits partner_waits = profile_partner(interval, finished_wait_count);
      if (interval.filter == IdleFilter::serial || finished_wait_count > state.end_row)
        partner_waits = {};
      distribute_costs(interval, partner_waits);
    }
    if (finished_wait_count > state.first_row && finished_wait_count <= state.end_row &&
        counts_.decrement_count(interval.partner, finished_wait_count - 1) &&
        finished_wait_count == state.end_row) {
      scheduler_.schedule_location(interval.partner);
    }
  }

  void distribute_costs(const SyncInterval& interval, const PartnerWaits& partner_waits) {
    model::Ticks extra_work = 0;
    PathWork* end = path_work_.begin();
    times_.drain_times([&](model::CallPathId path, model::Ticks time) {
      // Branch-free, since the sign of `time` is unpredictable.
      const model::Ticks is_counted =
          model::Ticks{time > 0} & model::Ticks{intervals_.passes_filter(path, interval.filter)};
      *end = {path, time};
      end += is_counted;
      extra_work += is_counted * time;
    });
    for (std::size_t share_index = 0; share_index < shares_.size(); ++share_index) {
      const auto [wait_class, amount] = shares_[share_index];
      const auto add_cost = [&, target_class = wait_class](model::CallPathId path,
                                                           FixedPointTime cost) {
        costs.add_time(interval.partner, path, target_class, cost);
      };
      const bool is_propagated = partner_waits.total > 0 && share_index < max_propagated_classes;
      const model::Ticks total_time = extra_work + (is_propagated ? partner_waits.total : 0);
      if (total_time == 0) {
        add_cost(trace_.locations[interval.partner].timeline.get_path(interval.step), amount);
        continue;
      }
      const double cost_per_tick = static_cast<double>(amount) / static_cast<double>(total_time);
      for (const PathWork& work : std::span{path_work_.begin(), end})
        add_cost(work.path,
                 static_cast<FixedPointTime>(cost_per_tick * static_cast<double>(work.time)));
      if (is_propagated) propagate_cost(interval.partner, partner_waits, wait_class, cost_per_tick);
    }
  }

  void propagate_cost(model::LocationId id, const PartnerWaits& partner_waits, u32 wait_class,
                      double cost_per_tick) {
    const auto enqueue_cost = [&](u32 row, FixedPointTime value, bool is_rate) {
      states_[id].propagated_costs.add_item(row, states_[id].end_row, {value, wait_class, is_rate});
      ++pending_cost_count_;
    };
    const auto enqueue_wait_cost = [&](u32 row, model::Ticks length) {
      const auto amount = static_cast<FixedPointTime>(cost_per_tick * static_cast<double>(length));
      if (amount > 0) enqueue_cost(row, amount, false);
    };
    enqueue_wait_cost(partner_waits.first, partner_waits.first_length);
    if (partner_waits.end - partner_waits.first <= 3) {
      for (u32 row = partner_waits.first + 1; row < partner_waits.end; ++row)
        enqueue_wait_cost(row, waits_[id][row].get_length());
      return;
    }
    const auto rate =
        static_cast<FixedPointTime>(std::min(cost_per_tick * (1 << rate_bits), 0x1p44));
    enqueue_cost(partner_waits.end - 1, rate, true);
    enqueue_cost(partner_waits.first, -rate, true);
  }

  const model::Trace& trace_;
  const Waits& waits_;
  const Focus& focus_;
  SyncIntervalIndex& intervals_;
  base::Progress& progress_;
  std::uint16_t processed_count_ = 0;  // waits since the last report of progress
  const PerWaitValues* wait_classes_ = nullptr;
  SyncIntervalCounts counts_;
  WorklistScheduler scheduler_;
  base::Table<model::LocationId, State> states_;
  std::size_t pending_cost_count_ = 0;
  int fraction_bits_;

  // Scratch space for the current wait.
  base::Column<ClassShare> shares_;
  base::Column<PathWork> path_work_;
  SparseTimeAccumulator times_;
};

/// Merges the costs of all sweeps and processes, and rounds them to ticks. Each wait class's
/// rounding error is added to its largest cost, so that its costs add up to its waiting time.
std::vector<DelayCost> collect_costs(const base::ProcessGroup& process_group,
                                     std::span<BackwardSweep> sweeps, int fraction_bits) {
  std::vector<DelayCost> parts;
  std::vector<ClassShare> totals;
  for (BackwardSweep& sweep : sweeps) {
    sweep.costs.for_each_sum(
        [&](model::LocationId location, model::CallPathId path, u32 wait_class,
            FixedPointTime amount) { parts.push_back({wait_class, path, location, amount}); });
    for (u32 wait_class = 0; wait_class < sweep.totals.size(); ++wait_class)
      totals.push_back({wait_class, sweep.totals[wait_class]});
  }
  parts = process_group.gather_records(std::move(parts));
  const auto get_key = [](const DelayCost& delay_cost) {
    return std::tuple{delay_cost.wait_class, delay_cost.path, delay_cost.location};
  };
  std::ranges::sort(parts, {}, get_key);
  std::vector<DelayCost> costs;
  for (const DelayCost& part : parts) {
    if (costs.empty() || get_key(costs.back()) != get_key(part))
      costs.push_back({part.wait_class, part.path, part.location, 0});
    costs.back().cost += part.cost;
  }
  absl::flat_hash_map<u32, model::Ticks> remainders;
  for (const ClassShare& total : process_group.gather_records(std::move(totals)))
    remainders[total.wait_class] += total.amount;
  for (DelayCost& delay_cost : costs)
    remainders[delay_cost.wait_class] -= delay_cost.cost =
        (delay_cost.cost + (FixedPointTime{1} << fraction_bits) / 2) >> fraction_bits;
  for (auto first = costs.begin(); first != costs.end();) {
    const auto end = std::find_if(first, costs.end(), [&](const DelayCost& delay_cost) {
      return delay_cost.wait_class != first->wait_class;
    });
    for (model::Ticks remainder = remainders[first->wait_class]; remainder != 0;) {
      DelayCost& largest = *std::ranges::max_element(first, end, {}, &DelayCost::cost);
      const model::Ticks change = std::max(remainder, -largest.cost);
      largest.cost += change;
      remainder -= change;
    }
    first = end;
  }
  std::erase_if(costs, [](const DelayCost& delay_cost) { return delay_cost.cost == 0; });
  return costs;
}

}  // namespace

std::vector<DelayCost> find_root_causes(const model::Trace& trace, const Waits& waits,
                                        const PerWaitValues& wait_classes, const Focus& focus) {
  const double max_total_time = static_cast<double>(trace.end - trace.begin + 1) *
                                static_cast<double>(trace.locations.size());
  const int fraction_bits = std::clamp(59 - std::ilogb(max_total_time), 0, 16);
  SyncIntervalIndex intervals{trace, waits};
  SyncIntervalCounts early_counts = intervals.counts[0].copy_counts();
  std::size_t total = 0;
  for (const base::Column<Wait>& location_waits : waits) total += location_waits.size();
  base::Progress progress{"finding causes", total};
  BackwardSweep sweeps[] = {{trace, waits, focus, intervals, progress, fraction_bits},
                            {trace, waits, focus, intervals, progress, fraction_bits}};
  base::run_concurrently(trace.process_group, 2, [&](std::size_t half) {
    if (half == 0) return sweeps[0].sweep_half(&wait_classes, std::move(intervals.counts[0]));
    sweeps[1].sweep_half(&wait_classes, std::move(intervals.counts[1]));
    sweeps[1].sweep_half(nullptr, std::move(early_counts));
  });
  return collect_costs(trace.process_group, sweeps, fraction_bits);
}

}  // namespace kappa::analysis
