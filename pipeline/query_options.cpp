#include "pipeline/query_options.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/strip.h>
#include <fmt/format.h>

#include <cmath>

#include "base/input_error.h"
#include "pattern-rules/facts/facts.h"

namespace kappa::pipeline {

namespace {

/// Whether `name` denotes `region`. A C++ function also matches without its parameters and scope.
bool matches_region_name(const model::Region& region, const std::string& name) {
  const std::string plain = region.name.substr(0, region.name.find('(', 1));
  return region.name == name || region.symbol == name || plain == name ||
         plain.ends_with("::" + name) ||
         (!model::is_openmp(region.role) && plain.ends_with(" " + name));
}

std::vector<model::CallPathId> find_paths_by_name(const model::Trace& trace,
                                                  std::string_view option,
                                                  const std::string& name) {
  std::vector<model::CallPathId> paths;
  std::vector<std::string_view> names;
  for (std::size_t table_index = 1; table_index < trace.paths.size(); ++table_index) {
    const model::Region& region = trace.get_region(base::to_id<model::CallPathId>(table_index));
    names.emplace_back(region.name);
    if (!name.empty() && matches_region_name(region, name))
      paths.push_back(base::to_id<model::CallPathId>(table_index));
  }
  if (!paths.empty()) return paths;
  throw base::InputError{fmt::format(
      "{}: the run never enters a region named '{}'.{}", option, name,
      names.empty()
          ? ""
          : fmt::format(" The nearest is '{}'.", pattern_rules::find_nearest_name(name, names)))};
}

/// Parses `text` as A:B, where either bound may be omitted. With `is_time` the bounds are in
/// seconds or ms; otherwise they are integers. `usage` starts the error message.
std::pair<double, double> parse_range(const std::string& text, double default_begin, bool is_time,
                                      std::string_view usage) {
  const auto parse_bound = [&](absl::string_view part, double default_value) {
    part = absl::StripAsciiWhitespace(part);
    const double unit = is_time && absl::ConsumeSuffix(&part, "ms") ? 1e-3 : 1;
    if (is_time) absl::ConsumeSuffix(&part, "s");
    double value = default_value;
    const bool is_valid = part.empty() || absl::SimpleAtod(part, &value);
    return is_valid && (is_time || value == std::floor(value)) ? value * unit : NAN;
  };
  const std::size_t colon = text.find(':');
  const std::pair range{parse_bound(text.substr(0, colon), default_begin),
                        parse_bound(text.substr(colon + 1), 1e18)};
  if (colon == std::string::npos || !(range.first >= 0 && range.first <= range.second) ||
      (is_time && range.first == range.second)) {
    throw base::InputError{fmt::format("{}, got '{}'", usage, text)};
  }
  return range;
}

void intersect_span(analysis::TimeSpan& span, const analysis::TimeSpan& bounds) {
  span.begin = std::max(span.begin, bounds.begin);
  span.end = std::max(span.begin, std::min(span.end, bounds.end));
}

}  // namespace

analysis::Focus make_focus(const AnalysisOptions& options, const model::Trace& trace,
                           const std::optional<analysis::MainLoop>& loop) {
  analysis::Focus focus{trace};
  if (options.region) {
    std::ranges::fill(focus.paths, 0);
    for (const model::CallPathId path : find_paths_by_name(trace, "--region", *options.region))
      focus.paths[path] = 1;
    for (std::size_t table_index = 1; table_index < trace.paths.size(); ++table_index) {
      if (focus.paths[trace.paths[base::to_id<model::CallPathId>(table_index)].parent] != 0)
        focus.paths[base::to_id<model::CallPathId>(table_index)] = 1;
    }
  }
  if (options.time) {
    const auto [from, to] = parse_range(
        *options.time, 0, true, "--time: expected A:B in seconds from the first event, with A < B");
    const double duration = trace.to_seconds(trace.end - trace.begin);
    if (from >= duration)
      throw base::InputError{fmt::format("--time: the run lasts only {:.6g} s.", duration)};
    const auto to_timestamp = [&](double seconds) {
      return seconds >= duration ? trace.end
                                 : trace.begin + std::llround(seconds * trace.ticks_per_second);
    };
    for (analysis::TimeSpan& span : focus.spans)
      intersect_span(span, {to_timestamp(from), to_timestamp(to)});
  }
  if (options.iterations) {
    const auto [from, to] =
        parse_range(*options.iterations, 1, false,
                    "--iterations: expected an inclusive range A:B, counted from 1");
    if (!loop)
      throw base::InputError{
          "--iterations: this trace shows no main loop. Use --region or --time."};
    const auto first = static_cast<std::uint64_t>(std::clamp(from, 1.0, 1e18)) - 1;
    const std::uint64_t last =
        std::min(static_cast<std::uint64_t>(std::min(to, 1e18)), loop->iteration_count);
    if (first >= last)
      throw base::InputError{fmt::format("--iterations: the main loop has iterations 1 to {}.",
                                         loop->iteration_count)};
    const base::Table<model::LocationId, analysis::TimeSpan> spans =
        analysis::find_iteration_spans(trace, *loop, first, last);
    for (std::size_t table_index = 0; table_index < spans.size(); ++table_index)
      intersect_span(focus.spans[base::to_id<model::LocationId>(table_index)],
                     spans[base::to_id<model::LocationId>(table_index)]);
  }
  return focus;
}

analysis::Scenario parse_scenario(const std::string& question, const model::Trace& trace) {
  const std::size_t equals = question.rfind('=');
  const std::string name{absl::StripAsciiWhitespace(question.substr(0, equals))};
  const std::string change{
      absl::StripAsciiWhitespace(absl::AsciiStrToLower(question.substr(equals + 1)))};
  double speed = 0;
  if (equals != std::string::npos) {
    if (name == "network" && change == "free") return {{analysis::Edit::Kind::free_network}};
    if (change == "balanced")
      return {{analysis::Edit::Kind::balance, find_paths_by_name(trace, "--what-if", name)}};
    if (change.ends_with('x') && absl::SimpleAtod(change.substr(0, change.size() - 1), &speed) &&
        speed >= 1e-3) {
      return {
          {analysis::Edit::Kind::scale, find_paths_by_name(trace, "--what-if", name), 1 / speed}};
    }
  }
  throw base::InputError{fmt::format(
      "--what-if: expected NAME=2x, NAME=balanced or network=free, got '{}'", question)};
}

std::string describe_focus(const AnalysisOptions& options) {
  std::vector<std::string> parts;
  if (options.region) parts.push_back("region " + *options.region);
  if (options.time) parts.push_back("time " + *options.time);
  if (options.iterations) parts.push_back("iterations " + *options.iterations);
  return fmt::format("{}", fmt::join(parts, ", "));
}

}  // namespace kappa::pipeline
