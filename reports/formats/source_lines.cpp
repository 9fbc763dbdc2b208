#include "reports/formats/source_lines.h"

#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include <algorithm>

#include "base/text/plain_text.h"
#include "reports/formatting.h"
#include "reports/summary.h"

namespace kappa::reports {

namespace {

std::string expand_tabs(const std::string& line) {
  std::string expanded;
  for (const char c : line) {
    expanded.append(c == '\t' ? 8 - expanded.size() % 8 : 1, c == '\t' ? ' ' : c);
  }
  return expanded;
}

}  // namespace

SourceLines split_source_lines(const Report& report) {
  SourceLines files;
  for (const auto& [file, raw] : report.sources) {
    const std::string text =
        absl::StrReplaceAll(absl::StripPrefix(raw, "\uFEFF"), {{"\r\n", "\n"}, {"\r", "\n"}});
    std::vector<std::string>& lines = files[file];
    lines = absl::StrSplit(absl::StripSuffix(text, "\n"), '\n');
    for (std::string& line : lines) line = base::to_printable(expand_tabs(line));
  }
  return files;
}

std::vector<LineMark> collect_line_marks(const Report::Finding& finding) {
  std::vector<LineMark> marks;
  const auto add_mark = [&](LineMark mark) {
    const auto is_duplicate = [&](const LineMark& other) {
      return other.line == mark.line && other.file == mark.file && other.text == mark.text;
    };
    if (mark.line > 0 && std::ranges::none_of(marks, is_duplicate))
      marks.push_back(std::move(mark));
  };
  const auto add_source_mark = [&](LineMark::Role role,
                                   const std::optional<source_mapper::SourceLocation>& source,
                                   const std::string& text) {
    if (!source) return;
    const char* certainty_suffix =
        source->certainty == source_mapper::Certainty::function    ? " (somewhere in this function)"
        : source->certainty == source_mapper::Certainty::candidate ? " (or at a similar call)"
                                                                   : "";
    add_mark({role, source->file, source->line, text + certainty_suffix});
  };

  add_source_mark(
      LineMark::Role::waits, finding.source,
      base::format_duration(finding.lost_s) + " lost here on " + base::format_ranks(finding.ranks));
  const auto& partner = finding.partner;
  if (partner && partner->source && finding.source &&
      (partner->source->line != finding.source->line ||
       partner->source->file != finding.source->file)) {
    add_source_mark(LineMark::Role::partner, partner->source,
                    "the call waited for, on " + base::format_ranks(partner->ranks));
  }
  for (const Report::Cause& cause : get_main_causes(finding, 2)) {
    add_source_mark(LineMark::Role::cause, cause.source,
                    "causes " + base::format_duration(cause.cost_s) + " of it, on " +
                        base::format_ranks(cause.ranks));
  }
  for (const Report::Hint& hint : finding.hints) {
    for (const recommender::Remark& remark : hint.remarks) {
      add_mark({LineMark::Role::remark, remark.file, remark.line, remark.text});
    }
  }
  return marks;
}

}  // namespace kappa::reports
