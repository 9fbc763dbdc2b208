#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include "base/text/plain_text.h"
#include "reports/formats/formats.h"
#include "reports/formatting.h"

namespace kappa::reports {

namespace {

/// Quotes `raw` according to RFC 4180. A leading apostrophe keeps spreadsheets from evaluating it
/// as a formula.
std::string format_csv_cell(std::string_view raw) {
  const std::string text = base::to_printable(raw);
  if (text.empty()) return "";
  const std::size_t first = text.find_first_not_of(' ');
  const bool is_formula = first != std::string::npos && text.find_first_of("=+-@") == first;
  return fmt::format("\"{}{}\"", is_formula ? "'" : "",
                     absl::StrReplaceAll(text, {{"\"", "\"\""}}));
}

std::string format_code_cells(const CallPathNames& path,
                              const std::optional<source_mapper::SourceLocation>& source) {
  const std::string names = format_csv_cell(absl::StrJoin(path, " > "));
  if (!source) return names + ",,,";
  return fmt::format("{},{},{},{}", names, format_csv_cell(source->file), source->line,
                     get_certainty_name(source->certainty));
}

std::string format_cause_cells(const Report::Finding& finding) {
  if (finding.causes.empty()) return ",,,,";
  const Report::Cause& cause = finding.causes.front();
  return fmt::format("{},{:.9f}", format_code_cells(cause.call_path, cause.source), cause.cost_s);
}

std::string format_hint_cells(const Report::Finding& finding) {
  if (finding.hints.empty()) return ",,";
  const Report::Hint& hint = finding.hints.front();
  return fmt::format("{},{},{}", format_csv_cell(hint.id), format_csv_cell(hint.text),
                     hint.predicted_gain_s ? fmt::format("{:.9f}", *hint.predicted_gain_s) : "");
}

}  // namespace

std::string format_csv_report(const Report& report) {
  std::string text =
      "rule,kind,title,lost_s,lost_percent,count,ranks,call_path,file,line,certainty,"
      "cause_call_path,cause_file,cause_line,cause_certainty,cause_cost_s,"
      "hint_id,hint,predicted_gain_s,accepted\r\n";
  for (const Report::Finding& finding : report.findings) {
    text += fmt::format(
        "{},{},{},{:.9f},{:.4f},{},{},{},{},{},{}\r\n", format_csv_cell(finding.rule),
        format_csv_cell(finding.kind), format_csv_cell(finding.title), finding.lost_s,
        100 * compute_fraction(finding.lost_s, get_total_time(report)), finding.count,
        format_csv_cell(base::format_ranks(finding.ranks)),
        format_code_cells(finding.call_path, finding.source), format_cause_cells(finding),
        format_hint_cells(finding), format_csv_cell(finding.acceptance_reason.value_or("")));
  }
  return text;
}

}  // namespace kappa::reports
