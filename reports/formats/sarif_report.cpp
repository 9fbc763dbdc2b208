// Section numbers are those of the OASIS standard, SARIF 2.1.0.
#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/strip.h>
#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "base/text/json.h"
#include "base/text/plain_text.h"
#include "reports/comparison/comparison.h"
#include "reports/formats/formats.h"
#include "reports/formats/source_lines.h"
#include "reports/formatting.h"
#include "reports/summary.h"

namespace kappa::reports {

namespace {

/// Brackets would make a link (3.11.6), and braces a placeholder (3.11.5).
base::Json make_sarif_message(const std::string& text) {
  return {{"text", absl::StrReplaceAll(
                       base::to_printable_lines(text),
                       {{"\\", "\\\\"}, {"[", "\\["}, {"]", "\\]"}, {"{", "{{"}, {"}", "}}"}})}};
}

class SarifWriter {
 public:
  SarifWriter(const Report& report, std::filesystem::path root)
      : report_{report}, root_{std::move(root)} {}

  base::Json make_run() {
    base::Json results = base::Json::array();
    for (const Report::Finding& finding : report_.findings) {
      if (!finding.is_minor) results.push_back(make_result(finding));
    }
    const base::Json notes = base::to_json_array(report_.notes, [](const Report::Note& note) {
      return base::Json{{"level", note.gap == model::CoverageGap::none ? "note" : "warning"},
                        {"message", make_sarif_message(note.message)}};
    });
    const base::Json invocation{{"executionSuccessful", true},
                                {"toolExecutionNotifications", notes}};
    return {
        {"tool", {{"driver", {{"name", "Kappa"}, {"version", KAPPA_VERSION}, {"rules", rules_}}}}},
        {"invocations", base::Json::array({invocation})},
        {"columnKind", "unicodeCodePoints"},
        {"newlineSequences", base::Json::array({"\r\n", "\n", "\r"})},
        {"results", results}};
  }

 private:
  static base::Json make_artifact(const std::filesystem::path& path) {
    std::string uri = path.is_absolute() ? "file://" : "";
    for (const char c : path.lexically_normal().string()) {
      const bool unreserved = absl::ascii_isalnum(c) || std::string_view{"/-._~"}.contains(c);
      uri += unreserved ? std::string{c} : fmt::format("%{:02X}", static_cast<unsigned char>(c));
    }
    return {{"uri", uri}};
  }

  /// GitHub requires a region, so an unknown `line` becomes the first.
  static base::Json make_physical_location(const std::filesystem::path& path, int line) {
    return {{"artifactLocation", make_artifact(path)},
            {"region", {{"startLine", std::max(line, 1)}}}};
  }

  /// GitHub rejects a log in which a result has no physical location. A finding with no source is
  /// reported at its partner or a cause, or else at the trace.
  base::Json make_primary_location(const Report::Finding& finding) const {
    const base::Json function{
        {"fullyQualifiedName", base::to_printable(format_call_path(finding.call_path, 16))}};
    base::Json location{{"logicalLocations", base::Json::array({function})}};
    std::vector<const std::optional<source_mapper::SourceLocation>*> candidates{&finding.source};
    if (finding.partner) candidates.push_back(&finding.partner->source);
    for (const Report::Cause& cause : finding.causes) candidates.push_back(&cause.source);
    for (const std::optional<source_mapper::SourceLocation>* candidate : candidates) {
      if (!candidate->has_value() || (*candidate)->file.empty()) continue;
      location["physicalLocation"] =
          make_physical_location(root_ / (*candidate)->file, (*candidate)->line);
      if (candidate != candidates.front()) {
        location["message"] =
            make_sarif_message("The waiting call has no known source. It waits for this code.");
      }
      return location;
    }
    std::error_code ignored;
    const std::filesystem::path trace = std::filesystem::relative(report_.trace.path, ignored);
    const bool is_below_working_directory = !trace.empty() && *trace.begin() != "..";
    location["physicalLocation"] = make_physical_location(
        is_below_working_directory ? trace : std::filesystem::absolute(report_.trace.path, ignored),
        1);
    location["message"] =
        make_sarif_message("The waiting call has no known source. This is its trace.");
    return location;
  }

  /// Returns the 1-based line and column of byte `offset`. A byte order mark does not count
  /// (3.30.2).
  static std::pair<int, int> find_line_and_column(const std::string& text, std::size_t offset) {
    const std::string before = absl::StrReplaceAll(
        absl::StripPrefix(text.substr(0, offset), "\uFEFF"), {{"\r\n", "\n"}, {"\r", "\n"}});
    const std::string line = base::to_valid_utf8(before.substr(before.rfind('\n') + 1));
    return {1 + std::ranges::count(before, '\n'), 1 + base::count_characters(line)};
  }

  std::optional<base::Json> make_fix(const Report::Hint& hint) const {
    std::map<std::string, base::Json> by_file;
    for (const recommender::Replacement& edit : hint.replacements) {
      const auto source = report_.sources.find(edit.file);
      if (source == report_.sources.end()) return std::nullopt;
      const auto [first_line, first_column] = find_line_and_column(source->second, edit.offset);
      const auto [last_line, last_column] =
          find_line_and_column(source->second, edit.offset + edit.length);
      by_file[edit.file].push_back(base::Json{{"deletedRegion",
                                               {{"startLine", first_line},
                                                {"startColumn", first_column},
                                                {"endLine", last_line},
                                                {"endColumn", last_column}}},
                                              {"insertedContent", {{"text", edit.text}}}});
    }
    if (by_file.empty()) return std::nullopt;
    return base::Json{{"description", make_sarif_message(hint.text)},
                      {"artifactChanges", base::to_json_array(by_file, [&](const auto& change) {
                         return base::Json{
                             {"artifactLocation", make_artifact(root_ / change.first)},
                             {"replacements", change.second}};
                       })}};
  }

  std::size_t register_rule(const Report::Finding& finding) {
    const auto [entry, is_new] = rule_indices_.emplace(finding.rule, rules_.size());
    if (is_new) {
      const std::string& full_description =
          finding.explanation.empty() ? finding.title : finding.explanation;
      rules_.push_back(base::Json{{"id", finding.rule},
                                  {"shortDescription", make_sarif_message(finding.title)},
                                  {"fullDescription", make_sarif_message(full_description)},
                                  {"help", make_sarif_message(full_description)},
                                  {"properties", {{"tags", base::Json::array({"performance"})}}}});
    }
    return entry->second;
  }

  std::string describe_finding(const Report::Finding& finding) const {
    std::string text =
        fmt::format("{}: {}. {}.", finding.title, format_loss(report_, finding.lost_s),
                    format_finding_site(finding));
    for (const Report::Cause& cause : get_main_causes(finding, 1)) {
      text += " Caused by " + format_code_site(cause.call_path, cause.source, cause.ranks) + ".";
    }
    for (const Report::Hint& hint : finding.hints) {
      text += "\n" + hint.text;
      if (hint.predicted_gain_s) {
        text += " (" + format_gain(report_, hint.predicted_gain_s, hint.is_upper_bound) + ")";
      }
    }
    return text;
  }

  base::Json make_result(const Report::Finding& finding) {
    base::Json related = base::Json::array();
    for (const LineMark& mark : collect_line_marks(finding)) {
      if (mark.role == LineMark::Role::waits) continue;
      related.push_back(
          base::Json{{"id", related.size()},
                     {"physicalLocation", make_physical_location(root_ / mark.file, mark.line)},
                     {"message", make_sarif_message(mark.text)}});
    }
    base::Json json{
        {"ruleId", finding.rule},
        {"ruleIndex", register_rule(finding)},
        {"level",
         compute_fraction(finding.lost_s, get_total_time(report_)) >= 0.05 ? "warning" : "note"},
        {"message", make_sarif_message(describe_finding(finding))},
        {"locations", base::Json::array({make_primary_location(finding)})},
        {"relatedLocations", related},
        {"partialFingerprints",
         {{"ruleAndCallPath/v1", finding.rule + " " + get_stable_name(finding.call_path)}}},
        {"suppressions", base::Json::array()},
        {"properties", {{"lost_s", finding.lost_s}}}};
    if (finding.acceptance_reason) {
      json["suppressions"].push_back(
          base::Json{{"kind", "external"}, {"justification", *finding.acceptance_reason}});
    }
    for (const Report::Hint& hint : finding.hints) {
      if (const auto patch = make_fix(hint)) json["fixes"].push_back(*patch);
    }
    return json;
  }

  const Report& report_;
  std::filesystem::path root_;
  base::Json rules_ = base::Json::array();
  std::map<std::string, std::size_t> rule_indices_;
};

}  // namespace

std::string format_sarif_report(const Report& report, const std::string& source_root) {
  return base::format_json(
      {{"$schema",
        "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/"
        "sarif-schema-2.1.0.json"},
       {"version", "2.1.0"},
       {"runs", base::Json::array({SarifWriter{report, source_root}.make_run()})}});
}

}  // namespace kappa::reports
