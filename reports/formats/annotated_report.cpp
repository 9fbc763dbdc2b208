#include <fmt/format.h>

#include "reports/formats/formats.h"
#include "reports/formats/text_parts.h"
#include "reports/formatting.h"

namespace kappa::reports {

namespace {

struct Annotation {
  double lost_s = 0;
  double caused_s = 0;
  std::vector<LineMark> marks;
  std::vector<const Report::Finding*> findings;  // those that are not minor
};

using Annotations = std::map<std::string, std::map<int, Annotation>>;

bool has_source_line(const SourceLines& sources,
                     const std::optional<source_mapper::SourceLocation>& source) {
  if (!source) return false;
  const auto file = sources.find(source->file);
  return file != sources.end() && source->line > 0 && source->line <= std::ssize(file->second);
}

Annotations collect_annotations(const Report& report, const SourceLines& sources) {
  Annotations files;
  for (std::size_t finding_index = 0; finding_index < report.findings.size(); ++finding_index) {
    const Report::Finding& finding = report.findings[finding_index];
    if (has_source_line(sources, finding.source)) {
      Annotation& line = files[finding.source->file][finding.source->line];
      line.lost_s += finding.lost_s;
      if (!finding.is_minor) line.findings.push_back(&finding);
    }
    for (const Report::Cause& cause : finding.causes) {
      if (!has_source_line(sources, cause.source)) continue;
      files[cause.source->file][cause.source->line].caused_s += cause.cost_s;
    }
    if (finding.is_minor) continue;
    for (LineMark& mark : collect_line_marks(finding)) {
      if (!sources.contains(mark.file)) continue;
      mark.text = fmt::format("{}. {}: {}", finding_index + 1, finding.title, mark.text);
      files[mark.file][mark.line].marks.push_back(mark);
    }
  }
  return files;
}

void write_finding_hints(base::Page& page, const Report& report, const Report::Finding& finding,
                         const std::string& margin) {
  if (finding.acceptance_reason)
    return page.add_paragraph("Accepted: " + *finding.acceptance_reason, margin);
  for (const Report::Hint& hint : finding.hints) write_hint(page, report, hint, margin);
}

void write_listing(base::Page& page, const Report& report, const std::vector<std::string>& lines,
                   const std::map<int, Annotation>& annotations) {
  const auto format_time_cell = [&](double seconds) {
    return fmt::format(
        "{:>8} ", seconds > 1e-4 * get_total_time(report) ? base::format_duration(seconds) : "");
  };
  const std::string margin = fmt::format("{:23} | ", "");
  page.append_text(fmt::format("{:>8} {:>8} {:>5}", "lost", "caused", "line"), base::TextStyle::dim)
      .end_line();
  const Annotation empty_annotation;
  for (int line_number = 1; line_number <= std::ssize(lines); ++line_number) {
    const auto annotation_it = annotations.find(line_number);
    const Annotation& line =
        annotation_it == annotations.end() ? empty_annotation : annotation_it->second;
    page.append_text(format_time_cell(line.lost_s), base::TextStyle::loss)
        .append_text(format_time_cell(line.caused_s), base::TextStyle::cause);
    page.append_text(fmt::format("{:5} | ", line_number), base::TextStyle::dim)
        .append_text(lines[line_number - 1])
        .end_line();
    for (const LineMark& mark : line.marks) write_mark(page, mark, lines[line_number - 1], margin);
    for (const Report::Finding* finding : line.findings) {
      write_finding_hints(page, report, *finding, margin);
    }
  }
}

}  // namespace

std::string format_annotated_report(const Report& report, base::PageStyle style) {
  base::Page page{style};
  write_summary(page, report);
  const SourceLines sources = split_source_lines(report);
  for (const auto& [file, annotations] : collect_annotations(report, sources)) {
    page.add_heading(file);
    write_listing(page, report, sources.at(file), annotations);
  }
  for (std::size_t finding_index = 0; finding_index < report.findings.size(); ++finding_index) {
    const Report::Finding& finding = report.findings[finding_index];
    if (finding.is_minor || has_source_line(sources, finding.source)) continue;
    page.add_heading(
        fmt::format("{}. {} (its source was not found)", finding_index + 1, finding.title));
    page.add_paragraph(format_code_site(finding.call_path, finding.source, finding.ranks) + ": " +
                           format_loss(report, finding.lost_s),
                       "   ");
    write_finding_hints(page, report, finding, "   ");
  }
  write_notes(page, report);
  return page.take_text();
}

}  // namespace kappa::reports
