#include "pattern-rules/facts/costs.h"

#include <absl/strings/str_replace.h>

#include "base/distributed/keyed_sums.h"
#include "model/sleep_markers.h"
#include "pattern-rules/language/rule_base.h"

namespace kappa::pattern_rules {
namespace {

constexpr double tiny_call_s = 1e-6;
/// A lower bound on a tracer's overhead for one Enter and one Leave event.
constexpr double tracing_cost_s = 1e-7;

bool is_tiny_function(const RunMetrics& metrics, model::CallPathId path) {
  const model::Region& region = metrics.trace.get_region(path);
  const analysis::PathTotal& total = metrics.times[path];
  return path != model::root_call_path && region.role == model::Role::user && !region.is_sampled &&
         !total.calls_library &&
         metrics.trace.to_seconds(total.inclusive) <
             tiny_call_s * static_cast<double>(total.visits);
}

/// Returns the kind of the time in a call of role `mpi_other`, or nothing if it is not one-sided.
std::optional<CostKind> get_one_sided_cost_kind(std::string_view name) {
  if (name == model::polling_sleep_region || name == "MPI_Win_sync") return CostKind::polling_time;
  constexpr std::array transfers{"MPI_Put",          "MPI_Get",
                                 "MPI_Accumulate",   "MPI_Get_accumulate",
                                 "MPI_Fetch_and_op", "MPI_Compare_and_swap"};
  if (name.ends_with("_c")) name.remove_suffix(2);
  if (name.starts_with("MPI_Win_flush") || std::ranges::contains(transfers, name))
    return CostKind::communication_time;
  return std::nullopt;
}

std::optional<CostKind> get_cost_kind(const RunMetrics& metrics, model::CallPathId path) {
  const model::Role role = metrics.trace.get_region(path).role;
  if (role == model::Role::measurement) return CostKind::tracer_time;
  if (role == model::Role::mpi_test || role == model::Role::mpi_iprobe)
    return CostKind::polling_time;
  if (role == model::Role::mpi_other)
    return get_one_sided_cost_kind(metrics.trace.get_region(path).name);
  if (model::is_io(role)) return CostKind::io_time;
  if (role >= model::Role::mpi_send && role <= model::Role::mpi_start_collective)
    return CostKind::communication_time;
  if (role >= model::Role::omp_task_create && role <= model::Role::omp_taskwait)
    return CostKind::openmp_time;
  if (is_tiny_function(metrics, path)) return CostKind::tiny_call_time;
  return {};
}

void add_cost(Loss& loss, const model::Trace& trace, const analysis::ProfileRow& row,
              model::Ticks time) {
  if (time <= 0) return;
  const std::uint32_t rank = trace.locations[row.location].rank;
  loss.lost_time += time;
  loss.count += row.visits;
  loss.ranks[rank] += time;
  loss.causes[row.path][rank] += time;
}

/// A sampled trace shows no waits. Assumes that the ranks synchronise, so that each loses the
/// difference between its time in `path` and the slowest rank's.
Loss compute_imbalance(const RunMetrics& metrics, model::CallPathId path) {
  Loss loss{{}, path, CostKind::sampled_imbalance};
  const auto rows = metrics.times.get_rows(path);
  if (rows.size() < 2) return loss;
  const analysis::ProfileRow* slowest_row = std::ranges::max(rows, {}, &analysis::ProfileRow::time);
  for (const analysis::ProfileRow* row : rows)
    add_cost(loss, metrics.trace, *row, slowest_row->time - row->time);
  loss.causes = {{path, {{metrics.trace.locations[slowest_row->location].rank, loss.lost_time}}}};
  return loss;
}

/// A rank that is faster in one function and slower in another loses only the difference, so the
/// losses are scaled down to what the ranks' totals differ by.
void add_sampled_imbalance(const RunMetrics& metrics, std::vector<Loss>& costs) {
  const model::Trace& trace = metrics.trace;
  std::vector<Loss> losses;
  TimeBy<model::LocationId> useful_times;
  model::Ticks total_loss = 0;
  for (std::size_t path_index = 1; path_index < trace.paths.size(); ++path_index) {
    const auto path = base::to_id<model::CallPathId>(path_index);
    if (trace.get_region(path).role != model::Role::user) continue;
    for (const analysis::ProfileRow* row : metrics.times.get_rows(path))
      useful_times[row->location] += row->time;
    total_loss += losses.emplace_back(compute_imbalance(metrics, path)).lost_time;
  }
  const model::LocationId busiest_location = find_max_key(useful_times);
  model::Ticks idle_time = 0;
  for (const auto& entry : useful_times)
    idle_time += useful_times.at(busiest_location) - entry.second;
  const double scale = std::min(1.0, get_fraction(idle_time, total_loss));
  for (Loss& loss : losses) {
    loss.lost_time = static_cast<model::Ticks>(static_cast<double>(loss.lost_time) * scale);
    if (loss.lost_time == 0) continue;
    for (auto& entry : loss.ranks)
      entry.second = static_cast<model::Ticks>(static_cast<double>(entry.second) * scale);
    loss.causes.at(loss.path).begin()->second = loss.lost_time;
    costs.push_back(std::move(loss));
  }
}

std::map<std::pair<model::CallPathId, model::LocationId>, model::Ticks> gather_unexplained_times(
    const model::Trace& trace) {
  base::KeyedSums<2, model::Ticks> sums;
  model::for_each_location(trace, [&](model::LocationId id) {
    base::KeyedSums<2, model::Ticks>::PartialSums part;
    for (const auto& [path, time] : trace.locations[id].unexplained_time)
      part[{base::to_key(path), base::to_key(id)}] = time;
    sums.add_partial_sums(part);
  });
  std::map<std::pair<model::CallPathId, model::LocationId>, model::Ticks> times;
  for (const auto& [key, time] : sums.compute_totals(trace.process_group))
    times[{model::CallPathId{key[0]}, model::LocationId{key[1]}}] = time;
  return times;
}

}  // namespace

std::vector<Loss> find_costs(const RunMetrics& metrics) {
  const model::Trace& trace = metrics.trace;
  const auto unexplained_times = gather_unexplained_times(trace);
  std::vector<Loss> costs;
  for (std::size_t path_index = 1; path_index < trace.paths.size(); ++path_index) {
    const auto path = base::to_id<model::CallPathId>(path_index);
    const std::optional<CostKind> kind = get_cost_kind(metrics, path);
    Loss cost{{}, path, kind.value_or(CostKind{})};  // stays empty without a kind
    Loss unexplained_cost{{}, path, CostKind::unexplained_time};
    for (const analysis::ProfileRow* row : metrics.times.get_rows(path)) {
      model::Ticks time = row->time - row->wait_time;
      if (const auto entry = unexplained_times.find({path, row->location});
          entry != unexplained_times.end()) {
        add_cost(unexplained_cost, trace, *row, std::min(time, entry->second));
        time -= entry->second;
      }
      if (kind == CostKind::tiny_call_time) {
        time = std::min(time, trace.to_ticks(tracing_cost_s * static_cast<double>(row->visits)));
      }
      if (kind) add_cost(cost, trace, *row, time);
    }
    if (cost.lost_time > 0) costs.push_back(std::move(cost));
    if (unexplained_cost.lost_time > 0) costs.push_back(std::move(unexplained_cost));
  }
  if (trace.notes.get_count(model::TraceAnomaly::sampled_only) > 0)
    add_sampled_imbalance(metrics, costs);
  return costs;
}

TinyFunctions find_tiny_functions(const RunMetrics& metrics) {
  constexpr std::uint64_t min_calls = 10'000;
  const model::Trace& trace = metrics.trace;
  std::map<model::RegionId, std::uint64_t> calls;
  std::map<model::RegionId, model::Ticks> times;
  std::vector<char> calls_library(trace.regions.size());  // such regions are never filtered
  std::uint64_t all_calls = 0;
  for (std::size_t path_index = 1; path_index < trace.paths.size(); ++path_index) {
    const auto path = base::to_id<model::CallPathId>(path_index);
    const model::RegionId region = trace.paths[path].region;
    all_calls += metrics.times[path].visits;
    times[region] += metrics.times[path].inclusive;
    if (metrics.times[path].calls_library) calls_library[base::to_index(region)] = 1;
    if (is_tiny_function(metrics, path)) calls[region] += metrics.times[path].visits;
  }
  TinyFunctions tiny_functions;
  for (const auto& [region, count] : calls) {
    const bool is_always_short =
        trace.to_seconds(times[region]) < 2 * tiny_call_s * static_cast<double>(count);
    if (calls_library[base::to_index(region)] != 0 || !is_always_short || count * 1000 < all_calls)
      continue;
    tiny_functions.regions.push_back(region);
    tiny_functions.calls += count;
  }
  if (tiny_functions.calls < min_calls || tiny_functions.calls * 2 < all_calls) return {};
  std::ranges::stable_sort(tiny_functions.regions, std::greater{},
                           [&](model::RegionId id) { return calls.at(id); });
  return tiny_functions;
}

std::string format_filter(const model::Trace& trace, const TinyFunctions& tiny_functions) {
  constexpr std::size_t max_names = 30;
  std::string plain_names;
  std::string mangled_names;
  for (const model::RegionId id : std::span{tiny_functions.regions}.first(
           std::min(max_names, tiny_functions.regions.size()))) {
    const model::Region& region = trace.regions[id];
    if (region.symbol.starts_with("_Z")) {
      mangled_names += " " + region.symbol;
    } else {
      // A filter file's names are shell patterns separated by spaces, and # starts a comment.
      plain_names +=
          " " + absl::StrReplaceAll(
                    region.name, {{" ", "?"}, {"#", "?"}, {"*", "[*]"}, {"[", "[[]"}, {"\\", "?"}});
    }
  }
  return "SCOREP_REGION_NAMES_BEGIN EXCLUDE" + plain_names +
         (mangled_names.empty() ? "" : " MANGLED") + mangled_names + " SCOREP_REGION_NAMES_END";
}

}  // namespace kappa::pattern_rules
