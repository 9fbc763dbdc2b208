// Models for edits that change the dependencies between ranks, which a replay cannot predict.
#include "pattern-rules/structure_models.h"

#include <cmath>
#include <memory>

#include "analysis/structure/work_items.h"
#include "analysis/what-if/what_if.h"

namespace kappa::pattern_rules {
namespace {

/// A pipeline's busiest rank waits only while the pipeline fills and drains. Splitting each block
/// into k divides that time by k, and multiplies the message overhead by k.
struct PipelineModel {
  model::Ticks fill_time = 0;
  model::Ticks message_time = 0;

  model::Ticks compute_gain(double split) const {
    return static_cast<model::Ticks>(static_cast<double>(fill_time) * (1 - 1 / split) -
                                     static_cast<double>(message_time) * (split - 1));
  }
};

/// Returns the one of `splits` with the largest gain, or 1 if none gains. A later entry must gain
/// over 10% more than the best earlier one.
template <class Gain>
double find_best_split(std::initializer_list<double> splits, Gain compute_gain) {
  double best = 1;
  model::Ticks max_gain = 0;
  for (const double split : splits) {
    if (const model::Ticks split_gain = compute_gain(split);
        split_gain > max_gain + max_gain / 10) {
      best = split;
      max_gain = split_gain;
    }
  }
  return best;
}

std::optional<PipelineModel> model_pipeline(const RunMetrics& metrics, Facts& run_facts) {
  // Only this part of a message's time is repeated for each piece. The rest depends on its size.
  constexpr double latency_s = 5e-6;
  const model::Trace& trace = metrics.trace;
  enum PathUse : char { outside_phase, body, call };
  base::Table<model::CallPathId, PathUse> uses(trace.paths.size(), outside_phase);
  for (const analysis::Phase& phase : metrics.phases) {
    if (!phase.is_pipelined()) continue;
    run_facts[Fact::stages] = std::max<double>(run_facts[Fact::stages], phase.ranks.size());
    uses[phase.body] = body;
    for (const model::CallPathId path : phase.calls) uses[path] = call;
  }
  if (run_facts[Fact::stages] == 0) return std::nullopt;
  for (std::size_t number = 1; number < uses.size(); ++number) {
    const auto path = base::to_id<model::CallPathId>(number);
    if (uses[path] == outside_phase && uses[trace.paths[path].parent] == body) uses[path] = body;
  }
  TimeBy<std::uint32_t> work, wait_times, phase_wait_times, message_times;
  for (const analysis::ProfileRow& row : metrics.profile.rows) {
    const model::Location& location = trace.locations[row.location];
    if (location.thread != 0) continue;
    wait_times[location.rank] += row.wait_time;
    if (uses[row.path] == body && model::is_useful(trace.get_region(row.path).role))
      work[location.rank] += row.working_time;
    if (uses[row.path] != call) continue;
    phase_wait_times[location.rank] += row.wait_time;
    message_times[location.rank] += std::min(
        row.time - row.wait_time, trace.to_ticks(latency_s * static_cast<double>(row.visits)));
  }
  std::erase_if(work, [&](const auto& entry) { return !phase_wait_times.contains(entry.first); });
  if (work.empty()) return std::nullopt;
  const std::uint32_t busiest_rank = find_max_key(work);
  model::Ticks total_work = 0;
  for (const auto& entry : work) total_work += entry.second;
  run_facts[Fact::slow_stage] = busiest_rank;
  run_facts[Fact::stage_ratio] =
      get_fraction(static_cast<double>(work[busiest_rank] * work.size()), total_work);

  const PipelineModel pipeline{
      std::min(wait_times[busiest_rank], phase_wait_times[find_max_key(phase_wait_times)]),
      message_times[busiest_rank]};
  run_facts[Fact::best_split] =
      find_best_split({2, 4, 8, 16}, [&](double split) { return pipeline.compute_gain(split); });
  return pipeline;
}

/// The longest master/worker phase.
struct MasterWorkerModel {
  analysis::Phase phase;
  analysis::WorkItems work;
  model::Ticks length = 0;  // simulated, without edits
  std::size_t item_count = 0;

  /// Returns whether the simulated length is within 15% of the recorded one.
  bool is_plausible() const {
    const double recorded_time =
        static_cast<double>(work.recorded_time) * work.extrapolation_factor;
    return std::abs(static_cast<double>(length) - recorded_time) <= 0.15 * recorded_time;
  }
  bool can_split(double split) const {
    return split >= 1e-6 && split * static_cast<double>(item_count) <= 4e6;
  }
};

void add_optimum_facts(const MasterWorkerModel& model, Facts& run_facts) {
  const analysis::WorkItems& work = model.work;
  const auto is_too_few = [&](std::size_t worker_index) {
    return analysis::simulate_schedule(work, worker_index + 1) > model.length + model.length / 50;
  };
  run_facts[Fact::best_workers] =
      base::find_partition_point(work.worker_count - 1, 0, is_too_few) + 1;
  run_facts[Fact::best_split] =
      find_best_split({2, 4, 8, 0.5, 0.25, 0.125, 0.0625}, [&](double split) {
        // With thousands of items for each worker, smaller ones cannot help.
        if (split > 1 &&
            model.item_count > 1000 * std::size_t{work.worker_count} * work.rounds.size())
          return model::Ticks{0};
        const model::Ticks gain =
            model.length - analysis::simulate_schedule(work, work.worker_count, split);
        return gain > model.length / 100 ? gain : 0;
      });
}

std::optional<MasterWorkerModel> model_master_worker(const RunMetrics& metrics,
                                                     const analysis::Waits& waits,
                                                     const analysis::Focus& focus,
                                                     Facts& run_facts) {
  const auto longest_phase =
      std::ranges::max_element(metrics.phases, {}, [](const analysis::Phase& phase) {
        return phase.kind == analysis::Phase::Kind::master_worker
                   ? phase.volume.last - phase.volume.first
                   : -1;
      });
  if (longest_phase == metrics.phases.end() ||
      longest_phase->kind != analysis::Phase::Kind::master_worker)
    return std::nullopt;
  MasterWorkerModel model{
      *longest_phase, analysis::extract_work_items(
                          metrics.trace, waits, focus, *longest_phase,
                          base::Table<model::CallPathId, double>(metrics.trace.paths.size(), 1))};
  for (const analysis::DispatchRound& round : model.work.rounds)
    model.item_count += round.items.size();
  run_facts[Fact::master] = model.phase.master;
  run_facts[Fact::workers] = run_facts[Fact::best_workers] = model.work.worker_count;
  run_facts[Fact::on_demand] = model.work.is_on_demand;
  run_facts[Fact::items] =
      std::round(static_cast<double>(model.item_count) * model.work.extrapolation_factor);
  run_facts[Fact::master_busy] =
      get_fraction(model.work.master_busy_time, model.work.recorded_time);
  if (!model.work.is_on_demand) return std::nullopt;
  model.length = analysis::simulate_schedule(model.work, model.work.worker_count);
  if (model.is_plausible()) add_optimum_facts(model, run_facts);
  return model;
}

class GainPredictor {
 public:
  GainPredictor(RunMetrics& metrics, const analysis::Waits& waits, const analysis::Focus& focus)
      : trace_{metrics.trace}, profile_{metrics.profile}, waits_{waits}, focus_{focus} {
    metrics.run_facts[Fact::best_split] = 1;
    pipeline_ = model_pipeline(metrics, metrics.run_facts);
    master_worker_ = model_master_worker(metrics, waits, focus, metrics.run_facts);
  }

  std::vector<analysis::Prediction> predict_gains(
      std::span<const analysis::Scenario> scenarios) const {
    std::vector<analysis::Prediction> predictions;
    std::vector<analysis::Scenario> replay_list;
    std::vector<std::size_t> prediction_indices;
    for (const analysis::Scenario& scenario : scenarios) {
      analysis::Scenario remaining_edits;
      predictions.push_back(apply_models(scenario, remaining_edits));
      if (!predictions.back().is_known || remaining_edits.empty()) continue;
      prediction_indices.push_back(predictions.size() - 1);
      replay_list.push_back(std::move(remaining_edits));
    }
    const std::vector<analysis::Prediction> replay_predictions =
        analysis::replay_scenarios(trace_, profile_, focus_, replay_list);
    for (std::size_t number = 0; number < replay_predictions.size(); ++number) {
      const model::Ticks model_gain = predictions[prediction_indices[number]].gain;
      predictions[prediction_indices[number]] = replay_predictions[number];
      predictions[prediction_indices[number]].gain += model_gain;
    }
    return predictions;
  }

 private:
  struct MasterWorkerChange {
    bool has_edits = false;
    bool is_unknown = false;
    double workers = 0;
    double split = 1;
    base::Table<model::CallPathId, double> factors;
  };

  /// Returns those of `root` and its callees that are in the focus and run during the phase's
  /// rounds.
  std::vector<model::CallPathId> find_dispatch_paths(model::CallPathId root) const {
    std::vector<model::CallPathId> paths;
    for (std::size_t number = base::to_index(root); number < master_worker_->work.paths.size();
         ++number) {
      const auto path = base::to_id<model::CallPathId>(number);
      if (master_worker_->work.paths[path] != 0 && focus_.paths[path] != 0 &&
          trace_.paths.is_within(path, root)) {
        paths.push_back(path);
      }
    }
    return paths;
  }

  /// Moves the part of `edit` that affects the master/worker phase into `change`. Returns whether a
  /// part remains for the replay.
  bool extract_edit(analysis::Edit& edit, MasterWorkerChange& change) const {
    if (edit.kind == analysis::Edit::Kind::set_workers ||
        edit.kind == analysis::Edit::Kind::split_items) {
      (edit.kind == analysis::Edit::Kind::set_workers ? change.workers : change.split) =
          edit.amount;
      change.has_edits = true;
      return false;
    }
    if (edit.kind == analysis::Edit::Kind::free_network) return true;
    for (const model::CallPathId root : std::exchange(edit.paths, {})) {
      const std::vector<model::CallPathId> dispatch_paths = find_dispatch_paths(root);
      if (dispatch_paths.empty()) edit.paths.push_back(root);
      for (const model::CallPathId path : dispatch_paths) {
        change.has_edits = true;
        change.is_unknown |= edit.kind != analysis::Edit::Kind::scale;
        change.factors.resize(trace_.paths.size(), 1);
        if (path == root || (!edit.is_exclusive && !model::is_mpi(trace_.get_region(path).role)))
          change.factors[path] = edit.amount;
      }
    }
    return !edit.paths.empty();
  }

  analysis::Prediction simulate_change(const MasterWorkerChange& change) const {
    constexpr double max_workers = 1e6;
    if (change.is_unknown || !master_worker_->is_plausible() ||
        !master_worker_->can_split(change.split) || change.workers < 1 ||
        change.workers > max_workers) {
      return {};
    }
    const auto workers = static_cast<std::uint32_t>(std::lround(change.workers));
    const model::Ticks length =
        change.factors.empty()
            ? analysis::simulate_schedule(master_worker_->work, workers, change.split)
            : analysis::simulate_schedule(
                  analysis::extract_work_items(trace_, waits_, focus_, master_worker_->phase,
                                               change.factors),
                  workers, change.split);
    return {.is_known = true, .gain = master_worker_->length - length};
  }

  /// Returns the models' prediction for `scenario`. Appends the edits that need a replay to
  /// `remaining_edits`.
  analysis::Prediction apply_models(const analysis::Scenario& scenario,
                                    analysis::Scenario& remaining_edits) const {
    MasterWorkerChange change{
        .workers = master_worker_ ? static_cast<double>(master_worker_->work.worker_count) : 0};
    model::Ticks gain = 0;
    for (analysis::Edit edit : scenario) {
      if (edit.kind == analysis::Edit::Kind::split_items && pipeline_ && !master_worker_ &&
          edit.amount > 0) {
        gain += pipeline_->compute_gain(edit.amount);
      } else if (!master_worker_ || extract_edit(edit, change)) {
        remaining_edits.push_back(std::move(edit));
      }
    }
    return change.has_edits ? simulate_change(change)
                            : analysis::Prediction{.is_known = true, .gain = gain};
  }

  const model::Trace& trace_;
  const analysis::Profile& profile_;
  const analysis::Waits& waits_;
  const analysis::Focus& focus_;
  std::optional<PipelineModel> pipeline_;
  std::optional<MasterWorkerModel> master_worker_;
};

}  // namespace

std::function<std::vector<analysis::Prediction>(std::span<const analysis::Scenario>)>
make_predictor(RunMetrics& metrics, const analysis::Waits& waits, const analysis::Focus& focus) {
  return [predictor = std::make_shared<const GainPredictor>(metrics, waits, focus)](
             std::span<const analysis::Scenario> scenarios) {
    return predictor->predict_gains(scenarios);
  };
}

}  // namespace kappa::pattern_rules
