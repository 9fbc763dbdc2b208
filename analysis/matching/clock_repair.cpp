// Corrects the ranks' clocks in two stages. First, each rank's offset and drift are estimated from
// the times at which it leaves synchronising collectives, which are nearly equal on all ranks. Then
// the estimate is adjusted until no call ends before the call that it depends on begins.
#include "analysis/matching/clock_repair.h"

#include <atomic>
#include <cmath>
#include <map>

#include "analysis/link_order.h"
#include "base/containers/hash_tables.h"

namespace kappa::analysis {

namespace {

using u32 = std::uint32_t;

/// A clock offset that changes linearly from a rank's first event to its last.
struct LinearCorrection {
  double begin_offset = 0;
  double end_offset = 0;
  double get_offset(double run_fraction) const {
    return begin_offset + (end_offset - begin_offset) * run_fraction;
  }
};

/// The time at which a rank leaves a synchronising collective instance. MPI_Init and MPI_Finalize
/// serve as less accurate instances, with the reserved indices below.
struct CollectiveExit {
  u32 collective_index;
  u32 rank;
  model::Ticks time;
};
constexpr u32 init_collective_index = base::none<u32> - 1;
constexpr u32 finalize_collective_index = base::none<u32>;

/// Requires that `signal_time` on `signaller_rank` is not after `completion_time` on `waiter_rank`.
struct OrderConstraint {
  u32 signaller_rank;
  u32 waiter_rank;
  model::Ticks signal_time;
  model::Ticks completion_time;
  auto operator<=>(const OrderConstraint&) const = default;
};

double compute_median(std::vector<double> values) {
  std::ranges::nth_element(values, values.begin() + std::ssize(values) / 2);
  return values[values.size() / 2];
}

class ClockRepair {
 public:
  ClockRepair(model::Trace& trace, const PartnerIndex& partners)
      : trace_{trace}, partners_{partners}, corrections_(trace.ranks.size()) {}

  ClockCorrection correct_clocks(std::optional<bool> known_violation) {
    const bool is_violated = known_violation ? *known_violation : has_violation();
    if (!is_violated && trace_.has_clock_offsets) return {};
    // Offsets that the producer measured are better than an estimate, unless they leave a violation
    // of 1 ms or more.
    const bool are_offsets_accurate =
        trace_.has_clock_offsets &&
        std::ranges::all_of(find_tightest_constraints(), [&](const OrderConstraint& constraint) {
          return constraint.signal_time - constraint.completion_time < trace_.to_ticks(1e-3);
        });
    if (!are_offsets_accurate && !estimate_from_exits(is_violated) && !is_violated) return {};
    const std::vector<OrderConstraint> constraints = find_tightest_constraints();
    const std::vector<LinearCorrection> estimate = corrections_;
    if (!solve_constraints(constraints, false)) {
      corrections_ = estimate;
      solve_constraints(constraints, true);
    }
    // Unsatisfiable constraints come from wrong records. Keep the estimate unless the solver has at
    // least halved the violations.
    if (sum_violations(constraints, corrections_) * 2 > sum_violations(constraints, estimate))
      corrections_ = estimate;
    return apply_corrections();
  }

 private:
  const model::Location& get_master_thread(u32 rank) const {
    return trace_.locations[trace_.ranks[rank].first_location];
  }
  /// Returns `time` as a fraction, from 0 to 1, of the span of `rank`.
  double get_run_fraction(u32 rank, model::Ticks time) const {
    const model::Location& location = get_master_thread(rank);
    return std::clamp(static_cast<double>(time - location.begin) /
                          static_cast<double>(location.end - location.begin + 1),
                      0.0, 1.0);
  }

  template <class Visit>
  void for_each_constraint(model::LocationId id, Visit visit) const {
    const model::Location& location = trace_.locations[id];
    for (u32 row = 0; row < location.links.size(); ++row) {
      const model::Link& link = location.links[row];
      const model::Envelope& envelope = location.get_envelope(link);
      if (!envelope.is_guaranteed_dependency || !envelope.is_waiter ||
          link.completion_step == base::none<model::Step> ||
          model::is_team_collective(envelope.kind))
        continue;
      const PartnerSignal signal = partners_.get_signal(id, row);
      if (signal.location == base::none<model::LocationId>) continue;
      visit(OrderConstraint{trace_.locations[signal.location].rank, location.rank, signal.time,
                            location.timeline.get_time(link.completion_step + 1)});
    }
  }

  bool has_violation() const {
    std::atomic<bool> is_violated = false;
    model::for_each_location(trace_, [&](model::LocationId id) {
      for_each_constraint(id, [&](const OrderConstraint& constraint) {
        if (constraint.signal_time > constraint.completion_time)
          is_violated.store(true, std::memory_order_relaxed);
      });
    });
    return trace_.process_group.reduce_value(is_violated.load(), std::logical_or{});
  }

  /// Returns, for each waiting location, signalling rank and sixteenth of the run, the constraint
  /// with the least slack.
  std::vector<OrderConstraint> find_tightest_constraints() const {
    std::vector<std::vector<OrderConstraint>> constraints_by_location(trace_.locations.size());
    model::for_each_location(trace_, [&](model::LocationId id) {
      absl::flat_hash_map<std::pair<u32, int>, std::pair<double, OrderConstraint>> tightest_by_key;
      for_each_constraint(id, [&](const OrderConstraint& constraint) {
        if (constraint.signaller_rank == constraint.waiter_rank) return;
        const std::pair candidate{get_slack(constraint, corrections_), constraint};
        const auto entry =
            tightest_by_key
                .try_emplace(
                    {constraint.signaller_rank,
                     16 * get_run_fraction(constraint.waiter_rank, constraint.completion_time)},
                    candidate)
                .first;
        entry->second = std::min(entry->second, candidate);
      });
      for (const auto& [key, entry] : tightest_by_key)
        constraints_by_location[base::to_index(id)].push_back(entry.second);
      std::ranges::sort(constraints_by_location[base::to_index(id)]);
    });
    return trace_.process_group.gather_parts(constraints_by_location);
  }

  /// Returns the ticks by which `constraint` holds under `corrections`; negative if it is violated.
  double get_slack(const OrderConstraint& constraint,
                   const std::vector<LinearCorrection>& corrections) const {
    return static_cast<double>(constraint.completion_time - constraint.signal_time) +
           corrections[constraint.waiter_rank].get_offset(
               get_run_fraction(constraint.waiter_rank, constraint.completion_time)) -
           corrections[constraint.signaller_rank].get_offset(
               get_run_fraction(constraint.signaller_rank, constraint.signal_time));
  }
  double sum_violations(const std::vector<OrderConstraint>& constraints,
                        const std::vector<LinearCorrection>& corrections) const {
    double sum = 0;
    for (const OrderConstraint& constraint : constraints)
      sum += std::max(0.0, -get_slack(constraint, corrections));
    return sum;
  }

  /// Projects the corrections onto each violated constraint in turn, which converges if the system
  /// is feasible. Changes only the offsets unless `allow_drift`. Returns whether all constraints
  /// hold.
  bool solve_constraints(const std::vector<OrderConstraint>& constraints, bool allow_drift) {
    const std::size_t round_count = std::clamp<std::size_t>(20'000'000 / (constraints.size() + 1),
                                                            20, allow_drift ? 20'000 : 500);
    for (std::size_t round = 0; round < round_count; ++round) {
      bool is_satisfied = true;
      for (const OrderConstraint& constraint : constraints) {
        const double violation = -get_slack(constraint, corrections_);
        if (violation <= 0) continue;
        is_satisfied = false;
        const double waiter_fraction =
            allow_drift ? get_run_fraction(constraint.waiter_rank, constraint.completion_time)
                        : 0.5;
        const double signaller_fraction =
            allow_drift ? get_run_fraction(constraint.signaller_rank, constraint.signal_time) : 0.5;
        const auto get_squared_norm = [](double run_fraction) {
          return run_fraction * run_fraction + (1 - run_fraction) * (1 - run_fraction);
        };
        const double relaxation_factor = round < round_count / 4 ? 1 : 1.5;  // over-relaxation
        const double adjustment =
            (relaxation_factor * violation + 2) /
            (get_squared_norm(waiter_fraction) + get_squared_norm(signaller_fraction));
        corrections_[constraint.waiter_rank].begin_offset += adjustment * (1 - waiter_fraction);
        corrections_[constraint.waiter_rank].end_offset += adjustment * waiter_fraction;
        corrections_[constraint.signaller_rank].begin_offset -=
            adjustment * (1 - signaller_fraction);
        corrections_[constraint.signaller_rank].end_offset -= adjustment * signaller_fraction;
      }
      if (is_satisfied) return true;
    }
    return false;
  }

  /// Returns the exits of `rank` from at most about 64 collective instances of each group. They are
  /// selected by a hash of the index, so all members select the same ones.
  std::vector<CollectiveExit> sample_exits(u32 rank) const {
    std::vector<CollectiveExit> exits;
    const model::Location& location = get_master_thread(rank);
    absl::flat_hash_map<model::GroupId, u32> counts;
    const auto is_usable_exit = [&](const model::Link& link) {
      const model::Envelope& envelope = location.get_envelope(link);
      return model::is_synchronizing_collective(envelope) &&
             !model::is_team_collective(envelope.kind) && link.completion_step == link.post_step &&
             link.has_collective_index() && link.attributes.is_intercommunicator == 0;
    };
    for (const model::Link& link : location.links) {
      if (is_usable_exit(link)) ++counts[location.get_envelope(link).group];
    }
    for (const model::Link& link : location.links) {
      if (!is_usable_exit(link)) continue;
      const u32 stride = std::bit_ceil(counts[location.get_envelope(link).group] / 64 + 1);
      if ((link.get_collective_index() * u32{0x9E3779B1} >> 8) % stride == 0)
        exits.push_back({link.get_collective_index(), rank,
                         location.timeline.get_time(link.completion_step + 1)});
    }
    const model::Timeline& timeline = location.timeline;
    const model::Step search_step_count = std::min<model::Step>(timeline.size(), 100'000);
    const auto add_exit = [&](model::Step step, model::Role role, u32 collective_index) {
      if (step + 1 < timeline.size() && trace_.get_region(timeline.get_path(step)).role == role) {
        exits.push_back({collective_index, rank, timeline.get_time(step + 1)});
      }
    };
    for (model::Step step = 0; step < search_step_count; ++step) {
      add_exit(step, model::Role::mpi_init, init_collective_index);
      add_exit(timeline.size() - 1 - step, model::Role::mpi_finalize, finalize_collective_index);
    }
    return exits;
  }

  struct OffsetSample {
    double run_fraction;
    double offset;
  };

  /// Fits a line to `samples` by medians, which resist outliers. `weak_samples` are used if
  /// `samples` is empty or covers under 10% of the run. Samples that cover under 2% give no drift.
  static LinearCorrection fit_correction(std::vector<OffsetSample> samples,
                                         const std::vector<OffsetSample>& weak_samples) {
    const auto sort_and_get_range = [](std::vector<OffsetSample>& subset) {
      std::ranges::sort(subset, {}, [](const OffsetSample& sample) {
        return std::pair{sample.run_fraction, sample.offset};
      });
      return subset.empty() ? 0 : subset.back().run_fraction - subset.front().run_fraction;
    };
    if (samples.empty()) samples = weak_samples;
    std::vector<OffsetSample> slope_samples = samples;
    if (sort_and_get_range(slope_samples) < 0.1)
      std::ranges::copy(weak_samples, std::back_inserter(slope_samples));
    double slope = 0;
    if (const double sample_range = sort_and_get_range(slope_samples); sample_range >= 0.02) {
      std::vector<double> slopes;
      const std::size_t stride = slope_samples.size() / 16 + 1;
      for (std::size_t low = 0; low < slope_samples.size(); low += stride) {
        for (std::size_t high = slope_samples.size(); high > low;
             high -= std::min(stride, high - low)) {
          const double distance =
              slope_samples[high - 1].run_fraction - slope_samples[low].run_fraction;
          if (distance >= sample_range / 2)
            slopes.push_back((slope_samples[high - 1].offset - slope_samples[low].offset) /
                             distance);
        }
      }
      slope = compute_median(slopes);
    }
    std::vector<double> intercepts;
    intercepts.reserve(samples.size());
    for (const OffsetSample& sample : samples)
      intercepts.push_back(sample.offset - slope * sample.run_fraction);
    const double intercept = compute_median(intercepts);
    return {intercept, intercept + slope};
  }

  /// Fits each rank's clock to those of the lower ranks. Returns whether the exits show clock skew.
  bool estimate_from_exits(bool is_violated) {
    std::vector<std::vector<CollectiveExit>> exits(trace_.ranks.size());
    model::for_each_rank(trace_, [&](u32 rank) { exits[rank] = sample_exits(rank); });
    const std::vector<CollectiveExit> all_exits = trace_.process_group.gather_parts(exits);
    exits.assign(trace_.ranks.size(), {});
    for (const CollectiveExit& exit : all_exits) exits[exit.rank].push_back(exit);

    absl::flat_hash_map<u32, double> exit_times;  // corrected, by collective index
    bool is_skewed = false;
    for (u32 rank = 0; rank < trace_.ranks.size(); ++rank) {
      std::vector<OffsetSample> strong_samples, weak_samples;
      for (const CollectiveExit& exit : exits[rank]) {
        if (!exit_times.contains(exit.collective_index)) continue;
        (exit.collective_index < init_collective_index ? strong_samples : weak_samples)
            .push_back({get_run_fraction(rank, exit.time),
                        exit_times[exit.collective_index] -
                            static_cast<double>(exit.time - trace_.begin)});
      }
      if (!strong_samples.empty() || !weak_samples.empty())
        corrections_[rank] = fit_correction(strong_samples, weak_samples);
      is_skewed |= has_skew(strong_samples, weak_samples, is_violated);
      for (const CollectiveExit& exit : exits[rank]) {
        exit_times.try_emplace(
            exit.collective_index,
            static_cast<double>(exit.time - trace_.begin) +
                corrections_[rank].get_offset(get_run_fraction(rank, exit.time)));
      }
    }
    if (!is_skewed) corrections_.assign(corrections_.size(), {});
    return is_skewed;
  }

  /// Returns whether the offsets exceed scheduling noise: ranks that share a clock and a core can
  /// leave a collective milliseconds apart.
  bool has_skew(const std::vector<OffsetSample>& strong_samples,
                const std::vector<OffsetSample>& weak_samples, bool is_violated) const {
    const std::vector<OffsetSample>& samples =
        strong_samples.empty() ? weak_samples : strong_samples;
    if (samples.size() < (strong_samples.empty() && !is_violated ? 2 : 1)) return false;
    const double tolerance = trace_.ticks_per_second * (is_violated           ? 1e-4
                                                        : samples.size() >= 8 ? 1e-3
                                                                              : 5e-3);
    const auto outlier_count = std::ranges::count_if(
        samples, [&](const OffsetSample& sample) { return std::abs(sample.offset) > tolerance; });
    return strong_samples.empty() && !is_violated ? outlier_count == std::ssize(samples)
                                                  : outlier_count * 2 >= std::ssize(samples);
  }

  /// Rewrites the timestamps. Corrections are made relative to rank 0, so that its timestamps stay
  /// equal to those that other tools show.
  ClockCorrection apply_corrections() {
    const LinearCorrection reference = corrections_[0];
    ClockCorrection correction;
    for (u32 rank = 0; rank < corrections_.size(); ++rank) {
      LinearCorrection& rank_correction = corrections_[rank];
      const double span =
          static_cast<double>(get_master_thread(rank).end - get_master_thread(rank).begin);
      const auto get_reference_offset = [&](model::Ticks time, double offset) {
        const model::Location& reference_thread = get_master_thread(0);
        return reference.get_offset(
            (static_cast<double>(time - reference_thread.begin) + offset - reference.begin_offset) /
            static_cast<double>(reference_thread.end - reference_thread.begin + 1));
      };
      rank_correction =
          rank == 0 || get_master_thread(rank).event_count == 0
              ? LinearCorrection{}
              : LinearCorrection{
                    rank_correction.begin_offset -
                        get_reference_offset(get_master_thread(rank).begin,
                                             rank_correction.begin_offset),
                    rank_correction.end_offset - get_reference_offset(get_master_thread(rank).end,
                                                                      rank_correction.end_offset)};
      rank_correction.begin_offset = std::clamp(rank_correction.begin_offset, -0x1p54, 0x1p54);
      rank_correction.end_offset =
          std::clamp(rank_correction.end_offset, rank_correction.begin_offset - span / 2,
                     rank_correction.begin_offset + span / 2);
      const model::Ticks max_offset = std::llround(
          std::max(std::abs(rank_correction.begin_offset), std::abs(rank_correction.end_offset)));
      correction = {correction.rank_count + (max_offset != 0 ? 1 : 0),
                    std::max(correction.max_offset, max_offset)};
    }
    if (correction.rank_count == 0) return {};
    model::for_each_rank(trace_, [&](u32 rank) {
      for (u32 thread = trace_.ranks[rank].location_count; thread-- > 0;) {  // thread 0 last
        model::Location& location = trace_.locations[base::to_id<model::LocationId>(
            base::to_index(trace_.ranks[rank].first_location) + thread)];
        const model::Ticks base_offset = std::llround(corrections_[rank].begin_offset);
        const double drift = corrections_[rank].end_offset - corrections_[rank].begin_offset;
        location.transform_times([&, begin = get_master_thread(rank).begin,
                                  end = get_master_thread(rank).end](model::Ticks time) {
          const double run_fraction = static_cast<double>(std::clamp(time, begin, end) - begin) /
                                      static_cast<double>(end - begin + 1);
          return time + base_offset + static_cast<model::Ticks>(drift * run_fraction);
        });
      }
    });
    model::measure_span(trace_);
    return correction;
  }

  model::Trace& trace_;
  const PartnerIndex& partners_;
  std::vector<LinearCorrection> corrections_;
};

}  // namespace

ClockCorrection repair_clocks(model::Trace& trace, const PartnerIndex& partners,
                              std::optional<bool> is_violated) {
  return trace.ranks.size() < 2 ? ClockCorrection{}
                                : ClockRepair{trace, partners}.correct_clocks(is_violated);
}

}  // namespace kappa::analysis
