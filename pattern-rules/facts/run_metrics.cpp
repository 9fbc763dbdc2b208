#include "pattern-rules/facts/run_metrics.h"

#include <set>

#include "pattern-rules/language/rule_base.h"

namespace kappa::pattern_rules {
namespace {

/// Returns the inclusive time of `path` over that of its nearest caller that is no mere wrapper.
double get_caller_share(const RunMetrics& metrics, model::CallPathId path) {
  constexpr double min_wrapper_share = 0.9;
  double share = 1;
  for (model::CallPathId caller = path;
       caller != model::root_call_path && share >= min_wrapper_share;) {
    caller = metrics.trace.paths[caller].parent;
    share = get_fraction(metrics.times[path].inclusive, metrics.times[caller].inclusive);
  }
  return share;
}

std::vector<std::vector<std::uint32_t>> find_two_way_peers(
    const model::Trace& trace, const std::vector<analysis::Flow>& traffic) {
  std::vector<std::vector<std::uint32_t>> targets(trace.ranks.size());
  for (const analysis::Flow& flow : traffic) {
    if (flow.kind == analysis::Flow::Kind::send) targets[flow.rank].push_back(flow.peer);
  }
  for (auto& peers : targets) {
    std::ranges::sort(peers);
    peers.erase(std::unique(peers.begin(), peers.end()), peers.end());
  }
  auto two_way_targets = targets;
  for (std::uint32_t rank = 0; rank < two_way_targets.size(); ++rank) {
    std::erase_if(two_way_targets[rank],
                  [&](auto peer) { return !std::ranges::binary_search(targets[peer], rank); });
  }
  return two_way_targets;
}

void add_task_facts(const RunMetrics& metrics, Facts& facts) {
  model::Ticks work = 0;
  model::Ticks cost = 0;
  for (const analysis::ProfileRow& row : metrics.profile.rows) {
    const model::Role role = metrics.trace.get_region(row.path).role;
    if (role == model::Role::omp_task) facts[Fact::tasks] += static_cast<double>(row.visits);
    // With GCC, only dynamically scheduled loops are recorded, and those have no line.
    if (role == model::Role::omp_loop && metrics.trace.get_region(row.path).line > 0)
      facts[Fact::loops_recorded] = 1;
    if (model::is_useful(role) && metrics.times[row.path].task != base::none<model::CallPathId>)
      work += row.time;
    if (role >= model::Role::omp_task_create && role <= model::Role::omp_taskwait)
      cost += row.time - row.wait_time;
  }
  facts[Fact::task_s] = get_fraction(metrics.trace.to_seconds(work), facts[Fact::tasks]);
  facts[Fact::task_cost_s] = get_fraction(metrics.trace.to_seconds(cost), facts[Fact::tasks]);
  facts[Fact::task_cutoff_s] = 20 * facts[Fact::task_cost_s];
}

/// Returns the mean length in seconds of the parallel region that contains `path`, or that follows
/// it if `path` is idle time.
double get_mean_region_time(const RunMetrics& metrics, model::CallPathId path) {
  const model::Trace& trace = metrics.trace;
  model::CallPathId region = metrics.times[path].parallel;
  if (const model::Region& idle = trace.get_region(path); idle.role == model::Role::omp_idle) {
    for (const model::CallPathId other : metrics.times[trace.paths[path].parent].parallel_regions) {
      if (trace.get_region(other).line == idle.line) region = other;
    }
  }
  if (region == base::none<model::CallPathId>) return 0;
  return get_fraction(trace.to_seconds(metrics.times[region].inclusive),
                      metrics.times[region].visits);
}

/// Returns the sum, over the threads, of their waiting in `path` beyond the minimum in their rank.
model::Ticks sum_excess_wait_time(const RunMetrics& metrics, model::CallPathId path) {
  const auto get_row_rank = [&](const analysis::ProfileRow* row) {
    return metrics.trace.locations[row->location].rank;
  };
  TimeBy<std::uint32_t> min_wait_times;
  for (const analysis::ProfileRow* row : metrics.times.get_rows(path)) {
    model::Ticks& min_wait_time =
        min_wait_times.try_emplace(get_row_rank(row), row->wait_time).first->second;
    min_wait_time = std::min(min_wait_time, row->wait_time);
  }
  model::Ticks excess_time = 0;
  for (const analysis::ProfileRow* row : metrics.times.get_rows(path))
    excess_time += row->wait_time - min_wait_times.at(get_row_rank(row));
  return excess_time;
}

void add_phase_facts(const RunMetrics& metrics, const Loss& loss, Facts& facts) {
  for (const analysis::Phase& phase : metrics.phases) {
    if (!std::ranges::binary_search(phase.calls, loss.path)) continue;
    if (phase.is_pipelined()) facts[Fact::in_pipeline] = 1;
    if (phase.kind == analysis::Phase::Kind::halo_exchange) facts[Fact::in_halo_exchange] = 1;
    if (phase.kind == analysis::Phase::Kind::master_worker) {
      facts[Fact::in_master_worker] = 1;
      const auto master = loss.ranks.find(phase.master);
      if (master != loss.ranks.end())
        facts[Fact::on_master] = get_fraction(master->second, loss.lost_time);
    }
  }
}

void add_site_facts(const RunMetrics& metrics, const Loss& loss, Facts& facts) {
  const model::Trace& trace = metrics.trace;
  const analysis::PathTotal& total = metrics.times[loss.path];
  facts[Fact::waits] = is_wait_kind(loss.kind);
  facts[Fact::tiny_calls] = loss.kind == LossKind{CostKind::tiny_call_time};
  facts[Fact::serving_share] = get_fraction(loss.partner_serving_time, loss.lost_time);
  facts[Fact::lost_s] = trace.to_seconds(loss.lost_time);
  facts[Fact::share] = get_fraction(loss.lost_time, metrics.profile.total_working_time);
  facts[Fact::count] = loss.count;
  facts[Fact::mean_s] = get_fraction(facts[Fact::lost_s], loss.count);
  facts[Fact::visits] = total.visits;
  facts[Fact::losing_ranks] = loss.ranks.size();

  const analysis::Volume volume = metrics.get_volume(loss.path);
  const model::CallPathId start =
      loss.start_paths.empty() ? loss.path : find_max_key(loss.start_paths);
  facts[Fact::collective] = metrics.is_collective(start);
  const model::Role role = trace.get_region(loss.path).role;
  facts[Fact::in_bursts] = get_fraction(volume.burst_count, volume.focus_count);
  facts[Fact::messages] = volume.focus_count;
  facts[Fact::mean_bytes] = model::is_io(role) ? get_fraction(total.io_bytes, total.visits)
                                               : get_fraction(volume.bytes, volume.focus_count);

  model::Ticks two_way = 0;
  for (const auto& [partner, time] : loss.partner_ranks) {
    facts[Fact::same_partner] =
        std::max(facts[Fact::same_partner], get_fraction(time, loss.lost_time));
    const auto is_losing_rank = [&](std::uint32_t peer) { return loss.ranks.contains(peer); };
    if (std::ranges::any_of(metrics.two_way_peers[partner], is_losing_rank)) two_way += time;
  }
  facts[Fact::two_way] = get_fraction(two_way, loss.lost_time);

  facts[Fact::nonblocking] = role == model::Role::mpi_wait || role == model::Role::mpi_test;
  facts[Fact::partner_nonblocking] =
      !loss.partner_paths.empty() &&
      trace.get_region(find_max_key(loss.partner_paths)).role == model::Role::mpi_start;
  facts[Fact::polls] = role == model::Role::mpi_test || role == model::Role::mpi_iprobe;
  facts[Fact::caller_share] = get_caller_share(metrics, loss.path);
  facts[Fact::probes] = role == model::Role::mpi_probe || role == model::Role::mpi_iprobe;
  if (role == model::Role::omp_implicit_barrier) {
    const model::Role construct = trace.get_region(trace.paths[loss.path].parent).role;
    facts[Fact::ends_loop] = construct == model::Role::omp_loop;
    facts[Fact::ends_single] = construct == model::Role::omp_single;
  }
  facts[Fact::omp_barrier] =
      role == model::Role::omp_implicit_barrier || role == model::Role::omp_explicit_barrier;
  facts[Fact::omp_atomic] =
      trace.get_region(loss.path).openmp.directive == model::OpenMpDirective::atomic;
  facts[Fact::thread_barrier] = role == model::Role::thread_barrier;
  facts[Fact::explicit_barrier] =
      role == model::Role::omp_explicit_barrier && trace.get_region(loss.path).line > 0;
  facts[Fact::region_idle] = loss.kind == LossKind{analysis::WaitKind::omp_idle};
  if (total.parallel != base::none<model::CallPathId>) {
    const analysis::PathTotal& region = metrics.times[total.parallel];
    facts[Fact::ends_region] =
        region.barrier_count == 1 ||
        (role == model::Role::omp_implicit_barrier &&
         trace.paths[loss.path].parent == total.parallel && total.visits == region.visits);
    facts[Fact::uneven_threads] =
        std::min(1.0, get_fraction(sum_excess_wait_time(metrics, loss.path), loss.lost_time));
    facts[Fact::after_locks] = std::min(1.0, get_fraction(region.lock_wait_time, loss.lost_time));
  }
  facts[Fact::region_s] = get_mean_region_time(metrics, loss.path);
  add_phase_facts(metrics, loss, facts);
}

}  // namespace

RunMetrics::RunMetrics(const model::Trace& trace, const analysis::Profile& profile,
                       const analysis::Focus& focus)
    : trace{trace},
      profile{profile},
      times{trace, profile},
      traffic{analysis::measure_traffic(trace, focus)},
      counters{analysis::sum_counters(trace, focus)},
      phases{analysis::find_phases(trace, traffic)},
      two_way_peers{find_two_way_peers(trace, traffic)} {
  std::set<std::string_view> nodes;
  for (const model::Rank& rank : trace.ranks) nodes.insert(rank.node);
  for (const model::Location& location : trace.locations) {
    if (location.kind != model::Location::Kind::cpu) continue;
    run_facts[Fact::threads] = std::max<double>(run_facts[Fact::threads], location.thread + 1);
  }
  run_facts[Fact::ranks] = trace.ranks.size();
  run_facts[Fact::own_recorder] = trace.creator == "Kappa";
  run_facts[Fact::nodes] = nodes.size();
  run_facts[Fact::duration_s] = trace.to_seconds(profile.duration);
  for (std::size_t path_index = 1; path_index < trace.paths.size(); ++path_index) {
    const model::Role role = trace.get_region(base::to_id<model::CallPathId>(path_index)).role;
    if (role == model::Role::omp_task_create || role == model::Role::omp_taskwait)
      task_calls.push_back(base::to_id<model::CallPathId>(path_index));
  }
  add_task_facts(*this, run_facts);
  static_assert(base::to_index(Fact::bulk_synchronous) - base::to_index(Fact::master_worker) ==
                base::to_index(analysis::Phase::Kind::bulk_synchronous));
  for (const analysis::Phase& phase : phases)
    run_facts.values[base::to_index(Fact::master_worker) + base::to_index(phase.kind)] = 1;
}

std::span<const analysis::Flow> RunMetrics::get_flows(model::CallPathId path) const {
  return std::ranges::equal_range(traffic, path, {}, &analysis::Flow::path);
}

analysis::Volume RunMetrics::get_volume(model::CallPathId path) const {
  analysis::Volume sum;
  for (const analysis::Flow& flow : get_flows(path)) sum += flow.volume;
  return sum;
}

void set_wait_facts(Facts& facts, std::uint8_t marks, const WaitFacts& wait) {
  std::ranges::copy(wait, facts.values.begin());
  facts[Fact::older_message_pending] = (marks & analysis::older_message_pending) != 0;
  facts[Fact::master_in_mpi] = (marks & analysis::master_in_mpi) != 0;
  facts[Fact::waits_for_task_creation] = (marks & analysis::waits_for_task_creation) != 0;
  facts[Fact::partner_waiting] = (marks & analysis::partner_waiting) != 0;
  facts[Fact::partner_serving] = (marks & analysis::partner_serving) != 0;
}

LossDescription describe_loss(const RunMetrics& metrics, const Loss& loss) {
  LossDescription description{metrics.run_facts};
  set_wait_facts(description.facts, loss.marks, loss.longest_wait_facts);
  add_site_facts(metrics, loss, description.facts);
  description.task_calls = metrics.task_calls;
  describe_causes(metrics, loss, description);
  return description;
}

}  // namespace kappa::pattern_rules
