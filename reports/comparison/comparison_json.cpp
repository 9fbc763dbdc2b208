// Reads saved JSON reports, and writes comparisons as JSON.
#include <fmt/format.h>

#include <algorithm>
#include <fstream>

#include "base/input_error.h"
#include "base/text/json.h"
#include "reports/comparison/comparison.h"
#include "reports/coverage.h"
#include "reports/formatting.h"

namespace kappa::reports {

namespace {

// Not ordered_json, which deep-copies an object's members whenever the object grows.
using SavedJson = nlohmann::json;

const SavedJson& get_member(const SavedJson& object, const char* key) {
  static const SavedJson null_value;
  return object.contains(key) ? object.at(key) : null_value;
}

std::optional<source_mapper::SourceLocation> read_source_location(const SavedJson& json) {
  if (json.is_null()) return std::nullopt;
  source_mapper::SourceLocation source{.file = json.at("file"), .line = json.at("line")};
  for (const source_mapper::Certainty certainty :
       {source_mapper::Certainty::recorded, source_mapper::Certainty::matched,
        source_mapper::Certainty::candidate}) {
    if (json.value("certainty", "") == get_certainty_name(certainty)) source.certainty = certainty;
  }
  for (const SavedJson& other : get_member(json, "candidates")) {
    source.candidates.push_back({other.at("file"), other.at("line")});
  }
  source.function = json.value("function", "");
  source.buffer = json.value("buffer", "");
  return source;
}

Report::Factors read_factors(const SavedJson& json) {
  return {json.at("parallel"), json.at("load_balance"), json.at("communication")};
}

Report::Efficiency read_efficiency(const SavedJson& json, const Report::TraceSummary& trace) {
  Report::Efficiency efficiency{read_factors(json), json.at("serialisation"), json.at("transfer")};
  efficiency.useful_s =
      json.value("useful_s", efficiency.parallel * trace.working_s * trace.cpu_location_count);
  if (json.contains("mpi")) efficiency.mpi = read_factors(json.at("mpi"));
  if (json.contains("openmp")) efficiency.openmp = read_factors(json.at("openmp"));
  return efficiency;
}

Report::Note read_note(const SavedJson& json) {
  Report::Note note{json.at("kind"), json.value("count", std::uint64_t{1}),
                    json.value("message", "")};
  note.gap = model::get_coverage_gap(note.kind);  // for a report that has no "gap"
  for (const model::CoverageGap gap :
       {model::CoverageGap::none, model::CoverageGap::incomplete, model::CoverageGap::damaged,
        model::CoverageGap::not_observed}) {
    if (json.value("gap", "") == get_gap_name(gap)) note.gap = gap;
  }
  return note;
}

Report read_report(const SavedJson& json) {
  Report report;
  const SavedJson& summary = json.at("trace");
  Report::TraceSummary& trace = report.trace;
  trace.rank_count = summary.at("ranks");
  trace.location_count = summary.at("locations");
  trace.cpu_location_count = summary.value("cpu_locations", trace.location_count);
  trace.duration_s = summary.at("duration_s");
  trace.working_s = summary.value("working_s", trace.duration_s);
  if (const SavedJson& focus = get_member(summary, "focus"); !focus.is_null())
    focus.get_to(trace.focus);
  for (const SavedJson& saved : get_member(json, "notes")) report.notes.push_back(read_note(saved));
  report.efficiency = read_efficiency(json.at("efficiency"), trace);
  for (const SavedJson& saved : json.at("findings")) {
    Report::Finding& finding = report.findings.emplace_back();
    finding.rule = saved.at("rule");
    finding.kind = saved.value("kind", finding.rule);
    finding.lost_s = saved.at("lost_s");
    // Not the stored "minor", which older reports took as a share of the duration.
    finding.is_minor = compute_fraction(finding.lost_s, get_total_time(report)) <
                       pattern_rules::min_significant_share;
    saved.at("call_path").get_to(finding.call_path);
    if (saved.contains("ranks")) saved.at("ranks").get_to(finding.ranks);
    finding.source = read_source_location(get_member(saved, "source"));
  }
  for (const SavedJson& saved : get_member(json, "profile")) {
    report.profile.push_back({.call_path = saved.at("call_path").get<CallPathNames>(),
                              .exclusive_s = saved.at("exclusive_s")});
  }
  return report;
}

base::Json run_to_json(const Report& run) {
  const Report::Efficiency& efficiency = run.efficiency;
  return {{"path", run.trace.path},
          {"ranks", run.trace.rank_count},
          {"cpu_locations", run.trace.cpu_location_count},
          {"duration_s", run.trace.duration_s},
          {"working_s", run.trace.working_s},
          {"complete", !has_gap(run)},
          {"lost_s", get_lost_time(run)},
          {"efficiency",
           {{"parallel", efficiency.parallel},
            {"load_balance", efficiency.load_balance},
            {"communication", efficiency.communication},
            {"serialisation", efficiency.serialisation},
            {"transfer", efficiency.transfer}}}};
}

base::Json side_to_json(const Difference::Side& side) {
  base::Json json = run_to_json(side.median);
  json["all_working_s"] = side.working_s;
  return json;
}

base::Json compared_finding_to_json(const Report::Finding* finding, double mean_s) {
  if (finding == nullptr) return nullptr;
  const auto& source = finding->source;
  return {{"rule", finding->rule},
          {"lost_s", finding->lost_s},
          {"lost_per_location_s", mean_s},
          {"source",
           source ? base::Json{{"file", source->file}, {"line", source->line}} : base::Json()}};
}

}  // namespace

Report read_json_report(const std::filesystem::path& file) {
  const auto make_error = [&](std::string_view problem) {
    return base::InputError{fmt::format("{}: {}. Save a report with `kappa analyze --format json`.",
                                        file.string(), problem)};
  };
  std::ifstream stream{file, std::ios::binary};
  if (!stream) throw make_error("the file cannot be read");
  if (stream.peek() == 0xFF || stream.peek() == 0xFE) throw make_error("it is UTF-16, not UTF-8");
  try {
    const SavedJson json = SavedJson::parse(stream);
    if (get_member(json, "schema_version") != 1)
      throw make_error("expected a JSON report with schema_version 1");
    Report report = read_report(json);
    report.trace.path = file.string();
    return report;
  } catch (const SavedJson::exception& error) {
    const std::string_view problem = error.what();
    throw make_error("invalid JSON report: " +
                     base::truncate_middle(problem.substr(problem.find("] ") + 2), 200));
  }
}

std::string format_comparison_json(const Difference& difference) {
  const auto finding_pair_to_json = [](const Difference::Finding& entry) {
    const Report::Finding& subject = entry.get_subject();
    return base::Json{{"change", get_change_name(entry.change)},
                      {"rule", subject.rule},
                      {"call_path", subject.call_path},
                      {"before", compared_finding_to_json(entry.before, entry.before_s)},
                      {"after", compared_finding_to_json(entry.after, entry.after_s)}};
  };
  const auto path_to_json = [](const Difference::Path& path) {
    return base::Json{
        {"call_path", path.call_path}, {"before_s", path.before_s}, {"after_s", path.after_s}};
  };
  const std::optional<Interval>& interval = difference.slowdown_interval_percent;
  const std::string unjudged_reason = difference.get_unjudged_reason();
  return base::format_json(
      {{"schema_version", 1},
       {"problems", difference.problems},
       {"before", side_to_json(difference.before)},
       {"after", side_to_json(difference.after)},
       {"slowdown_percent", base::to_json_or_null(difference.slowdown_percent)},
       {"slowdown_interval_percent",
        interval ? base::Json::array({interval->low, interval->high}) : base::Json()},
       {"max_slowdown_percent", base::to_json_or_null(difference.max_slowdown_percent)},
       {"exceeded", unjudged_reason.empty() ? base::Json(difference.is_exceeded()) : base::Json()},
       {"unjudged_reason", unjudged_reason.empty() ? base::Json() : base::Json(unjudged_reason)},
       {"findings", base::to_json_array(difference.findings, finding_pair_to_json)},
       {"call_paths", base::to_json_array(difference.paths, path_to_json)}});
}

std::string format_comparison_json(const Scaling& scaling) {
  const auto scaling_run_to_json = [&](const Scaling::Run& run) {
    const bool is_known = scaling.problems.empty();
    base::Json json = run_to_json(*run.report);
    json["speedup"] = scaling.is_comparable ? base::Json(run.speedup) : base::Json();
    json["efficiency"]["computation_scalability"] =
        is_known ? base::Json(run.computation_scalability) : base::Json();
    json["efficiency"]["global"] = is_known ? base::Json(run.global_efficiency) : base::Json();
    return json;
  };
  const auto path_to_json = [](const Scaling::Path& path) {
    return base::Json{
        {"call_path", path.call_path}, {"time_s", path.seconds}, {"excess_s", path.excess_s}};
  };
  return base::format_json(
      {{"schema_version", 1},
       {"problems", scaling.problems},
       {"scaling", scaling.is_weak ? "weak" : "strong"},
       {"runs", base::to_json_array(scaling.runs, scaling_run_to_json)},
       {"worst_call_paths", base::to_json_array(scaling.worst_paths, path_to_json)}});
}

}  // namespace kappa::reports
