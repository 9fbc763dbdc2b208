// What the text report and the annotated listing have in common.
#pragma once

#include "base/text/text_layout.h"
#include "reports/formats/source_lines.h"
#include "reports/report.h"

namespace kappa::reports {

/// Writes the size of the run, the summary sentences and the budgets.
void write_summary(base::Page& page, const Report& report);
/// Writes the "Notes" section, if there are any.
void write_notes(base::Page& page, const Report& report);
/// Writes `hint` with its gain and its patch status. Every line starts with `margin`.
void write_hint(base::Page& page, const Report& report, const Report::Hint& hint,
                const std::string& margin);
/// Writes `mark` after `margin`, with a caret under the start of the source line `code`.
void write_mark(base::Page& page, const LineMark& mark, const std::string& code,
                const std::string& margin);

}  // namespace kappa::reports
