#include "tests/support/analyzed_trace.h"

#include <fmt/format.h>

#include "analysis/wait-states/find_waits.h"
#include "analysis/wait-states/visit_partners.h"
#include "trace-reader/read_trace.h"

namespace kappa {
namespace {

TimeByPath drop_negligible_times(const std::map<std::string, Duration>& times) {
  TimeByPath significant;
  for (const auto& [path, time] : times) {
    if (ApproximateTime{time} != 0ms) significant.emplace(path, time);
  }
  return significant;
}

}  // namespace

doctest::String toString(const ApproximateTime& time) {
  return fmt::format("{}ms", static_cast<double>(time.time.count()) / 1e6).c_str();
}

doctest::String toString(const TimeList& times) {
  doctest::String text = "{";
  for (const ApproximateTime& time : times) text += toString(time) + " ";
  return text + "}";
}

doctest::String toString(const TimeByPath& times) {
  doctest::String text = "{";
  for (const auto& [path, time] : times) text += (path + ": ").c_str() + toString(time) + "; ";
  return text + "}";
}

unsigned get_seed_count(unsigned default_count) {
  const char* effort = std::getenv("KAPPA_TEST_EFFORT");
  return default_count * (effort != nullptr ? std::stoul(effort) : 1);
}

AnalyzedTrace::AnalyzedTrace(const std::filesystem::path& archive)
    : trace{trace_reader::read_trace(archive)}, waits{analysis::find_waits(trace)}, focus{trace} {
  analysis::find_partner_calls(trace, waits, analysis::WaitKinds{}.set());
  profile = analysis::make_profile(trace, waits, focus);
}

void AnalyzedTrace::for_each_wait(
    std::string_view kind,
    const std::function<void(model::LocationId, const analysis::Wait&)>& visit) const {
  REQUIRE(std::ranges::count(analysis::wait_kind_names, kind) == 1);
  for (std::size_t location = 0; location < waits.size(); ++location) {
    for (const analysis::Wait& wait : waits[base::to_id<model::LocationId>(location)]) {
      if (analysis::get_wait_kind_name(wait.kind) == kind)
        visit(base::to_id<model::LocationId>(location), wait);
    }
  }
}

TimeByRank AnalyzedTrace::get_lost_time(std::string_view kind) const {
  TimeByRank times(trace.ranks.size(), 0ms);
  for_each_wait(kind, [&](model::LocationId location, const analysis::Wait& wait) {
    times[trace.locations[location].rank].time += Duration{wait.get_length()};
  });
  return times;
}

TimeByLocation AnalyzedTrace::get_lost_time_by_location(std::string_view kind) const {
  TimeByLocation times(trace.locations.size(), 0ms);
  for_each_wait(kind, [&](model::LocationId location, const analysis::Wait& wait) {
    times[base::to_index(location)].time += Duration{wait.get_length()};
  });
  return times;
}

TimeByPath AnalyzedTrace::get_lost_time_by_path(std::string_view kind) const {
  std::map<std::string, Duration> times;
  for_each_wait(kind, [&](model::LocationId location, const analysis::Wait& wait) {
    times[format_path(trace.locations[location].timeline.get_path(wait.step))] +=
        Duration{wait.get_length()};
  });
  return drop_negligible_times(times);
}

Duration AnalyzedTrace::get_total_lost_time() const {
  Duration sum{};
  for (const auto& location_waits : waits) {
    for (const analysis::Wait& wait : location_waits) sum += Duration{wait.get_length()};
  }
  return sum;
}

ApproximateTime AnalyzedTrace::get_exclusive_time(std::string_view path) const {
  Duration sum{};
  for (const analysis::ProfileRow& row : profile.rows) {
    if (format_path(row.path) == path) sum += Duration{row.time};
  }
  return sum;
}

std::vector<analysis::DelayCost> AnalyzedTrace::compute_delay_costs() const {
  analysis::PerWaitValues origins;
  for (const auto& location_waits : waits) {
    origins.emplace_back();
    for (const analysis::Wait& wait : location_waits)
      origins.back().push_back(base::to_index(wait.kind));
  }
  return analysis::find_root_causes(trace, waits, origins, focus);
}

TimeByPath AnalyzedTrace::get_delay_costs_by_cause(std::string_view kind) const {
  std::map<std::string, Duration> costs;
  for (const analysis::DelayCost& delay_cost : compute_delay_costs()) {
    if (analysis::wait_kind_names.at(delay_cost.wait_class) != kind) continue;
    costs[fmt::format("{} on {}", format_path(delay_cost.path),
                      base::to_index(delay_cost.location))] += Duration{delay_cost.cost};
  }
  return drop_negligible_times(costs);
}

std::vector<model::CallPathId> AnalyzedTrace::find_paths_ending_in(std::string_view region) const {
  std::vector<model::CallPathId> paths;
  for (std::size_t path = 0; path < trace.paths.size(); ++path) {
    if (trace.get_region(base::to_id<model::CallPathId>(path)).name == region)
      paths.push_back(base::to_id<model::CallPathId>(path));
  }
  return paths;
}

analysis::Prediction AnalyzedTrace::predict_scenario(const analysis::Scenario& scenario) const {
  return analysis::replay_scenarios(trace, profile, focus, {&scenario, 1}).at(0);
}

std::string AnalyzedTrace::format_path(model::CallPathId path) const {
  return fmt::format("{}", fmt::join(trace.get_region_names(path), "/"));
}

}  // namespace kappa
