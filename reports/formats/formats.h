// One function, and one file, for each format of `kappa analyze`.
#pragma once

#include <string>

#include "base/text/text_layout.h"
#include "reports/report.h"

namespace kappa::reports {

/// Formats the summary, the `detailed_count` largest findings in full, and the run's other metrics.
std::string format_text_report(const Report& report, base::PageStyle style,
                               std::size_t detailed_count = 5);

/// Lists the sources, with lost time in the margin and hints at their lines.
std::string format_annotated_report(const Report& report, base::PageStyle style);

/// Serialises `report` according to reports/formats/report.schema.json.
std::string format_json_report(const Report& report);

/// Formats one RFC 4180 row for each finding.
std::string format_csv_report(const Report& report);

/// Formats a SARIF 2.1.0 log. `source_root` is prepended to the report's relative file paths.
std::string format_sarif_report(const Report& report, const std::string& source_root = "");

}  // namespace kappa::reports
