#include <absl/strings/str_replace.h>
#include <absl/strings/strip.h>

#include "base/text/json.h"
#include "reports/coverage.h"
#include "reports/formats/formats.h"
#include "reports/formatting.h"
#include "reports/summary.h"

namespace kappa::reports {

namespace {

/// Writes a document member by member, so that its long tables are never held as JSON values.
class JsonWriter {
 public:
  void open_container(const std::string& key, char bracket = '{') {
    begin_line(key);
    text_ += bracket;
    indent_ += "  ";
    closing_brackets_ += bracket == '{' ? '}' : ']';
  }
  void close_container() {
    indent_.resize(indent_.size() - 2);
    if (!is_container_empty()) text_ += indent_;
    text_ += closing_brackets_.back();
    closing_brackets_.pop_back();
  }
  /// An empty key adds an element to an array.
  void add_value(const std::string& key, const base::Json& value, bool is_single_line = false) {
    begin_line(key);
    text_ += is_single_line ? base::format_json_line(value)
                            : absl::StrReplaceAll(absl::StripSuffix(base::format_json(value), "\n"),
                                                  {{"\n", indent_}});
  }
  /// An array with one line for each item.
  void add_rows(const std::string& key, const auto& items, auto convert) {
    open_container(key, '[');
    for (const auto& item : items) add_value("", convert(item), true);
    close_container();
  }
  std::string finish_document() {
    close_container();
    text_ += '\n';
    return std::move(text_);
  }

 private:
  bool is_container_empty() const { return text_.back() == '{' || text_.back() == '['; }
  void begin_line(const std::string& key) {
    text_ += is_container_empty() ? indent_ : "," + indent_;
    if (!key.empty()) text_ += base::format_json_line(key) + ": ";
  }

  std::string text_ = "{";
  std::string indent_ = "\n  ";
  std::string closing_brackets_ = "}";
};

base::Json source_to_json(const std::optional<source_mapper::SourceLocation>& source) {
  if (!source) return nullptr;
  base::Json json{{"file", source->file},
                  {"line", source->line},
                  {"certainty", get_certainty_name(source->certainty)}};
  if (source->column > 0) json["column"] = source->column;
  if (!source->function.empty()) json["function"] = source->function;
  if (!source->candidates.empty()) {
    json["candidates"] = base::to_json_array(
        source->candidates, [](const source_mapper::SourceLocation::Candidate& other) {
          return base::Json{{"file", other.file}, {"line", other.line}};
        });
  }
  if (!source->buffer.empty()) json["buffer"] = source->buffer;
  if (!source->loop_lines.empty()) json["loops"] = source->loop_lines;
  if (!source->branch_lines.empty()) json["branches"] = source->branch_lines;
  if (!source->clauses.empty()) json["clauses"] = source->clauses;
  return json;
}

base::Json cause_to_json(const Report::Cause& cause) {
  return {{"call_path", cause.call_path},
          {"ranks", cause.ranks},
          {"cost_s", cause.cost_s},
          {"source", source_to_json(cause.source)}};
}

base::Json hint_to_json(const Report::Hint& hint) {
  return {{"id", hint.id},
          {"text", hint.text},
          {"predicted_gain_s", base::to_json_or_null(hint.predicted_gain_s)},
          {"upper_bound", hint.is_upper_bound},
          {"patch", base::to_json_or_null(hint.patch)},
          {"blocker", hint.blocker.empty() ? base::Json() : base::Json(hint.blocker)},
          {"remarks", base::to_json_array(hint.remarks, [](const recommender::Remark& remark) {
             return base::Json{{"file", remark.file}, {"line", remark.line}, {"text", remark.text}};
           })}};
}

base::Json finding_to_json(const Report::Finding& finding) {
  base::Json json{{"rule", finding.rule},
                  {"title", finding.title},
                  {"kind", finding.kind},
                  {"lost_s", finding.lost_s},
                  {"count", finding.count},
                  {"minor", finding.is_minor},
                  {"accepted", base::to_json_or_null(finding.acceptance_reason)},
                  {"call_path", finding.call_path},
                  {"ranks", finding.ranks},
                  {"source", source_to_json(finding.source)},
                  {"partner", nullptr},
                  {"worst", nullptr},
                  {"causes", base::to_json_array(finding.causes, cause_to_json)},
                  {"hints", base::to_json_array(finding.hints, hint_to_json)}};
  if (const auto& partner = finding.partner) {
    json["partner"] = {{"call_path", partner->call_path},
                       {"ranks", partner->ranks},
                       {"source", source_to_json(partner->source)}};
  }
  if (const auto& worst = finding.longest_wait) {
    json["worst"] = {{"location", worst->location},
                     {"partner_location", base::to_json_or_null(worst->partner_location)},
                     {"begin_s", worst->begin_s},
                     {"end_s", worst->end_s}};
  }
  if (!finding.is_minor) json["explanation"] = finding.explanation;
  if (!finding.counters.empty()) json["counters"] = finding.counters;
  return json;
}

void add_waits(JsonWriter& json, const Report& report) {
  json.open_container("waits");
  for (const auto& [kind, total] : report.waits) {
    json.open_container(kind);
    json.add_value("lost_s", total.lost_s);
    json.add_value("by_rank", total.by_rank, true);
    json.add_rows("by_call_path", total.by_call_path, [](const Report::PathTime& path) {
      return base::Json{{"call_path", path.call_path}, {"lost_s", path.seconds}};
    });
    json.close_container();
  }
  json.close_container();
}

base::Json factors_to_json(const Report::Factors& factors) {
  return {{"parallel", factors.parallel},
          {"load_balance", factors.load_balance},
          {"communication", factors.communication}};
}

base::Json efficiency_to_json(const Report& report) {
  const Report::Efficiency& efficiency = report.efficiency;
  base::Json json = factors_to_json(efficiency);
  json["serialisation"] = efficiency.serialisation;
  json["transfer"] = efficiency.transfer;
  json["useful_s"] = efficiency.useful_s;
  json["reliable"] = has_reliable_efficiency(report);
  if (efficiency.mpi) json["mpi"] = factors_to_json(*efficiency.mpi);
  if (efficiency.openmp) json["openmp"] = factors_to_json(*efficiency.openmp);
  return json;
}

void add_critical_path(JsonWriter& json, const Report::CriticalPath& path) {
  json.open_container("critical_path");
  json.add_value("length_s", path.length_s);
  json.add_rows("by_call_path", path.by_call_path, [](const Report::CriticalPath::Entry& entry) {
    return base::Json{{"call_path", entry.call_path},
                      {"time_s", entry.time_s},
                      {"imbalance_s", entry.imbalance_s}};
  });
  json.add_value("by_rank", path.by_rank, true);
  json.close_container();
}

base::Json main_loop_to_json(const std::optional<Report::MainLoop>& loop) {
  if (!loop) return nullptr;
  return {{"iterations", loop->iteration_count},
          {"call_path", loop->call_path},
          {"source", source_to_json(loop->source)}};
}

base::Json profile_entry_to_json(const Report::ProfileEntry& entry) {
  base::Json json{{"call_path", entry.call_path},
                  {"visits", entry.visit_count},
                  {"exclusive_s", entry.exclusive_s},
                  {"inclusive_s", entry.inclusive_s},
                  {"max_exclusive_s", entry.max_exclusive_s},
                  {"lost_s", entry.lost_s}};
  if (!entry.counters.empty()) json["counters"] = entry.counters;
  return json;
}

base::Json rank_group_to_json(const Report::RankGroup& group) {
  return {{"name", group.name},     {"ranks", group.ranks},
          {"lost_s", group.lost_s}, {"caused_s", group.caused_s},
          {"waits", group.waits},   {"efficiency", factors_to_json(group.efficiency)}};
}

base::Json trace_summary_to_json(const Report::TraceSummary& trace) {
  return {{"path", trace.path},
          {"creator", trace.creator},
          {"ranks", trace.rank_count},
          {"locations", trace.location_count},
          {"cpu_locations", trace.cpu_location_count},
          {"events", trace.event_count},
          {"duration_s", trace.duration_s},
          {"working_s", trace.working_s},
          {"focus", trace.focus.empty() ? base::Json() : base::Json(trace.focus)}};
}

}  // namespace

std::string format_json_report(const Report& report) {
  JsonWriter json;
  json.add_value("schema_version", 1);
  json.add_value("trace", trace_summary_to_json(report.trace));
  json.add_value("complete", !has_gap(report));
  json.add_value("verdict", summarize_report(report));
  json.add_rows("notes", report.notes, [](const Report::Note& note) {
    return base::Json{{"kind", note.kind},
                      {"count", note.count},
                      {"message", note.message},
                      {"gap", get_gap_name(note.gap)}};
  });
  json.add_rows("budgets", report.budgets, [](const Report::Budget& budget) {
    return base::Json{
        {"rule", budget.rule.empty() ? base::Json() : base::Json(budget.rule)},
        {"limit_percent", budget.limit_percent},
        {"lost_percent", budget.lost_percent},
        {"exceeded", budget.is_judged() ? base::Json(budget.is_exceeded()) : base::Json()},
        {"unjudged_reason",
         budget.is_judged() ? base::Json() : base::Json(budget.unjudged_reason)}};
  });
  add_waits(json, report);
  json.add_value("efficiency", efficiency_to_json(report));
  add_critical_path(json, report.critical_path);
  json.open_container("findings", '[');
  for (const Report::Finding& finding : report.findings)
    json.add_value("", finding_to_json(finding), finding.is_minor);
  json.close_container();
  json.add_rows("causes", report.causes, [](const Report::Cause& cause) {
    base::Json cause_object = cause_to_json(cause);
    cause_object["sites"] = cause.site_count;
    return cause_object;
  });
  json.add_rows("structures", report.structures, [](const Report::Structure& structure) {
    return base::Json{{"kind", structure.kind},
                      {"description", structure.description},
                      {"grid", structure.grid},
                      {"call_path", structure.call_path}};
  });
  json.add_value("main_loop", main_loop_to_json(report.main_loop));
  json.add_rows("nodes", report.nodes, rank_group_to_json);
  json.add_rows("programs", report.programs, rank_group_to_json);
  json.add_rows("what_if", report.what_if, [](const Report::WhatIf& what_if) {
    return base::Json{{"question", what_if.question},
                      {"predicted_gain_s", base::to_json_or_null(what_if.predicted_gain_s)}};
  });
  json.add_rows("profile", report.profile, profile_entry_to_json);
  json.add_value("rules_checked", report.rules_checked, true);
  return json.finish_document();
}

}  // namespace kappa::reports
