// The facts about the code that made a call site wait.
#include <absl/strings/ascii.h>
#include <absl/strings/match.h>

#include "base/text/function_names.h"
#include "pattern-rules/facts/run_metrics.h"

namespace kappa::pattern_rules {
namespace {

using RankTimes = TimeBy<std::uint32_t>;

constexpr double negligible_share = 0.001;  // of a loss; smaller causes are ignored
constexpr double notable_share = 0.05;      // smaller causes get no edit

double compute_mean(const RankTimes& times) {
  model::Ticks sum = 0;
  for (const auto& entry : times) sum += entry.second;
  return get_fraction(sum, times.size());
}

/// Returns the share of `loss` on the ranks in `times`, which execute the cause themselves.
double get_share_of_executing_ranks(const Loss& loss, const RankTimes& times) {
  model::Ticks lost_time = 0;
  for (const auto& [rank, time] : loss.ranks) lost_time += times.contains(rank) ? time : 0;
  return get_fraction(lost_time, loss.lost_time);
}

/// Returns each rank's time in `cause`. All ranks pass through a caller of the waiting call, so for
/// such a cause, ranks with under 2% of the largest time are omitted.
RankTimes get_cause_times(const RunMetrics& metrics, const Loss& loss, model::CallPathId cause) {
  RankTimes times = metrics.times.get_times_by_rank(cause);
  if (times.empty() || !metrics.trace.paths.is_within(loss.path, cause)) return times;
  const model::Ticks min_time = times.at(find_max_key(times)) / 50;
  std::erase_if(times, [&](const auto& entry) { return entry.second < min_time; });
  return times;
}

/// Returns whether the cause `path`, which one rank executes, does I/O. A caller of the waiting
/// call may be the whole program, so it must do I/O in most iterations.
bool is_io_cause(const RunMetrics& metrics, const Loss& loss, model::CallPathId path) {
  if (path == model::root_call_path) return false;
  const analysis::PathTotal& caller = metrics.times[metrics.trace.paths[path].parent];
  const analysis::PathTotal& waiting_total = metrics.times[loss.path];
  const double iteration_count = metrics.trace.paths.is_within(loss.path, path)
                                     ? get_fraction(waiting_total.visits, waiting_total.rank_count)
                                     : 0;
  return model::is_io(metrics.trace.get_region(path).role) ||
         static_cast<double>(metrics.times[path].io_calls) > iteration_count / 2 ||
         (caller.rank_count == 1 && caller.io_calls > 0);
}

/// Returns whether time in `path` is a stall: an OpenMP synchronisation, or an MPI call that
/// transfers under 100 MB/s.
bool is_stall(const RunMetrics& metrics, model::CallPathId path) {
  constexpr double min_bytes_per_s = 1e8;
  const model::Role role = metrics.trace.get_region(path).role;
  if (role >= model::Role::omp_implicit_barrier && role <= model::Role::omp_idle) return true;
  return role >= model::Role::mpi_send && role <= model::Role::mpi_start_collective &&
         static_cast<double>(metrics.get_volume(path).bytes) <
             min_bytes_per_s * metrics.trace.to_seconds(metrics.times[path].time);
}

/// Returns a counter that measures work and not time: instructions, or else operations.
std::optional<std::uint32_t> find_work_counter(const model::Trace& trace) {
  for (const char* part : {"tot_ins", "instructions", "inst_retired", "_ops", "flop", "_ins"}) {
    for (std::uint32_t counter = 0; counter < trace.counters.size(); ++counter) {
      const model::Counter& definition = trace.counters[counter];
      if (definition.is_accumulating &&
          absl::StrContains(absl::AsciiStrToLower(definition.name), part))
        return counter;
    }
  }
  return std::nullopt;
}

/// Returns the work counter of `rank` in `path`, divided by the mean of `rank_count` ranks.
double compute_work_ratio(const RunMetrics& metrics, model::CallPathId path, std::uint32_t rank,
                          std::size_t rank_count) {
  const auto counter = find_work_counter(metrics.trace);
  double total_work = 0;
  double rank_work = 0;
  for (const analysis::CounterSum& sum :
       std::ranges::equal_range(metrics.counters, path, {}, &analysis::CounterSum::path)) {
    if (sum.counter != counter) continue;
    total_work += sum.value;
    if (metrics.trace.locations[sum.location].rank == rank) rank_work += sum.value;
  }
  return get_fraction(rank_work * static_cast<double>(rank_count), total_work);
}

/// Returns the mean time of the ranks of `node` divided by that of the others, or 0 unless the gap
/// between the two groups is over twice the spread within either. A load that grows with the rank
/// has no such gap.
double compute_node_ratio(const model::Trace& trace, const RankTimes& times,
                          const std::string& node) {
  RankTimes node_times;
  RankTimes other_times;
  for (const auto& entry : times)
    (trace.ranks[entry.first].node == node ? node_times : other_times).insert(entry);
  if (node_times.size() < 2 || other_times.empty()) return 0;
  const auto get_range = [](const RankTimes& group) {
    const auto [low, high] = std::ranges::minmax_element(group, {}, &RankTimes::value_type::second);
    return analysis::TimeSpan{low->second, high->second};
  };
  const analysis::TimeSpan slow_range = get_range(node_times);
  const analysis::TimeSpan fast_range = get_range(other_times);
  const bool is_separated = slow_range.begin - fast_range.end >
                            2 * std::max(slow_range.get_length(), fast_range.get_length());
  return is_separated ? get_fraction(compute_mean(node_times), compute_mean(other_times)) : 0;
}

void describe_spread(const RunMetrics& metrics, model::CallPathId path,
                     LossDescription& description) {
  const RankTimes times = metrics.times.get_times_by_rank(path);
  if (times.empty()) return;
  const std::uint32_t slowest_rank = find_max_key(times);
  const double mean = compute_mean(times);
  const double margin = (static_cast<double>(times.at(slowest_rank)) - mean) / 4;
  for (const auto& [rank, time] : times) {
    if (static_cast<double>(time) > mean + margin) description.overloaded_ranks.push_back(rank);
    if (static_cast<double>(time) < mean) description.underloaded_ranks.push_back(rank);
  }
  description.slow_node = metrics.trace.ranks[slowest_rank].node;
  Facts& facts = description.facts;
  facts[Fact::time_ratio] = get_fraction(times.at(slowest_rank), mean);
  facts[Fact::work_ratio] = compute_work_ratio(metrics, path, slowest_rank, times.size());
  facts[Fact::node_ratio] = compute_node_ratio(metrics.trace, times, description.slow_node);
}

void add_phase_shares(const RunMetrics& metrics, const Loss& loss, model::CallPathId cause,
                      Facts& facts) {
  model::Ticks in_master = 0;
  model::Ticks in_workers = 0;
  model::Ticks in_pipeline = 0;
  for (const auto& [rank, cost] : loss.causes.at(cause)) {
    const auto phase = std::ranges::find_if(metrics.phases, [&, rank = rank](
                                                                const analysis::Phase& candidate) {
      return (candidate.is_pipelined() || candidate.kind == analysis::Phase::Kind::master_worker) &&
             std::ranges::binary_search(candidate.ranks, rank) &&
             metrics.trace.paths.is_within(cause, candidate.body);
    });
    if (phase == metrics.phases.end()) continue;
    (phase->is_pipelined() ? in_pipeline : rank == phase->master ? in_master : in_workers) += cost;
  }
  if (model::is_useful(metrics.trace.get_region(cause).role))
    facts[Fact::cause_in_master] += get_fraction(in_master, loss.lost_time);
  facts[Fact::cause_in_workers] += get_fraction(in_workers, loss.lost_time);
  facts[Fact::cause_in_pipeline] += get_fraction(in_pipeline, loss.lost_time);
}

}  // namespace

void describe_causes(const RunMetrics& metrics, const Loss& loss, LossDescription& description) {
  Facts& facts = description.facts;
  double persistent_share = 0;
  const std::vector<Cause> causes = loss.get_sorted_causes();
  for (const Cause& cause : causes) {
    const double share = get_fraction(cause.cost, loss.lost_time);
    if (share < negligible_share) break;
    const analysis::PathTotal& total = metrics.times[cause.path];
    const model::Role role = metrics.trace.get_region(cause.path).role;
    const auto add_cause = [&](std::vector<model::CallPathId>& paths) {
      if (share >= notable_share && cause.path != model::root_call_path)
        paths.push_back(cause.path);
    };
    if (total.loop != base::none<model::CallPathId>) facts[Fact::cause_in_loop] += share;
    if (total.task != base::none<model::CallPathId>) facts[Fact::cause_in_task] += share;
    if (total.single != base::none<model::CallPathId> &&
        total.task == base::none<model::CallPathId>)
      facts[Fact::cause_in_single] += share;
    const RankTimes times = get_cause_times(metrics, loss, cause.path);
    if (times.size() == 1 && is_io_cause(metrics, loss, cause.path)) facts[Fact::cause_io] += share;
    if (is_stall(metrics, cause.path)) facts[Fact::cause_stalled] += share;
    if (base::is_allocator(metrics.trace.get_region(cause.path).name))
      facts[Fact::cause_allocating] += share;
    add_phase_shares(metrics, loss, cause.path, facts);
    if (!model::is_useful(role) && !model::is_io(role)) continue;

    add_cause(description.causes);
    if (times.size() <= 1) {
      facts[Fact::cause_serial] += share;
      add_cause(description.serial_causes);
    } else if (get_share_of_executing_ranks(loss, times) > 0.5) {
      facts[Fact::cause_shared] += share;
      add_cause(description.shared_causes);
      // If the same ranks were slow in every iteration, each would wait this long on average.
      const double excess =
          static_cast<double>(times.at(find_max_key(times))) - compute_mean(times);
      persistent_share +=
          std::min(share, get_fraction(excess * static_cast<double>(times.size()), loss.lost_time));
    }
  }
  facts[Fact::cause_persistent] = get_fraction(persistent_share, facts[Fact::cause_shared]);
  if (!description.shared_causes.empty()) {
    describe_spread(metrics, description.shared_causes[0], description);
  } else if (!causes.empty()) {
    describe_spread(metrics, causes[0].path, description);
  }
}

}  // namespace kappa::pattern_rules
