#include "reports/formats/text_parts.h"

#include <algorithm>

#include "reports/formatting.h"
#include "reports/summary.h"

namespace kappa::reports {

void write_summary(base::Page& page, const Report& report) {
  page.add_paragraph(report.trace.path + ": " + format_run_summary(report), "",
                     base::TextStyle::dim);
  page.add_blank_line();
  for (const std::string& sentence : summarize_report(report))
    page.add_paragraph(sentence, "", base::TextStyle::bold);
  for (const Report::Budget& budget : report.budgets) {
    page.add_paragraph(format_budget(budget) + ".", "Budget: ",
                       budget.is_exceeded() || !budget.is_judged() ? base::TextStyle::loss
                                                                   : base::TextStyle::plain);
  }
  if (!report.notes.empty()) {
    page.add_paragraph("See " + base::format_count(report.notes.size(), "note") +
                       " on the input at the end.");
  }
}

void write_notes(base::Page& page, const Report& report) {
  if (!report.notes.empty()) page.add_heading("Notes");
  for (const Report::Note& note : report.notes) page.add_paragraph(note.message, "   - ");
}

void write_hint(base::Page& page, const Report& report, const Report::Hint& hint,
                const std::string& margin) {
  const std::string continuation_prefix = margin + "   ";
  page.add_paragraph(hint.text, margin + "=> ", base::TextStyle::bold, continuation_prefix);
  if (hint.predicted_gain_s) {
    page.add_paragraph(format_gain(report, hint.predicted_gain_s, hint.is_upper_bound),
                       continuation_prefix, base::TextStyle::gain, continuation_prefix);
  }
  if (hint.patch) {
    page.add_paragraph("`kappa fix` has a patch for this.", continuation_prefix,
                       base::TextStyle::plain, continuation_prefix);
  } else if (!hint.blocker.empty()) {
    page.add_paragraph("No patch. " + hint.blocker, continuation_prefix, base::TextStyle::plain,
                       continuation_prefix);
  }
}

void write_mark(base::Page& page, const LineMark& mark, const std::string& code,
                const std::string& margin) {
  const std::string indent(std::min<std::size_t>(code.find_first_not_of(' '), 32), ' ');
  const base::TextStyle text_style = mark.role == LineMark::Role::waits    ? base::TextStyle::loss
                                     : mark.role == LineMark::Role::remark ? base::TextStyle::gain
                                                                           : base::TextStyle::cause;
  page.add_paragraph(mark.text, margin + indent + "^ ", text_style, margin + indent + "  ");
}

}  // namespace kappa::reports
