// Formats the parts of a Report that several output formats print.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "base/text/number_formatting.h"
#include "base/text/plain_text.h"
#include "base/text/rank_list.h"
#include "reports/report.h"

namespace kappa::reports {

/// Returns CPU location count times working time: the denominator of every loss percentage.
double get_total_time(const Report& report);
/// Returns the lost seconds of all findings.
double get_lost_time(const Report& report);
/// Returns `part / whole`, or 0 if `whole` is not positive.
double compute_fraction(double part, double whole);

/// Reduces a long C++ signature to its scoped function name. Returns any other `name` unchanged.
std::string shorten_region_name(std::string_view name);
/// Formats a region name for a sentence: "smooth()", "MPI_Recv" or "!$omp for".
std::string format_region(std::string_view name);
/// Formats the innermost region of `path` and its caller: "MPI_Recv in consume()".
std::string format_call(const CallPathNames& path);
/// Formats the innermost `max_frame_count` regions of `path`: "main > consume > MPI_Recv".
std::string format_call_path(const CallPathNames& path, std::size_t max_frame_count = 4);

/// Returns the value of "certainty" in JSON and CSV.
std::string_view get_certainty_name(source_mapper::Certainty certainty);
/// Returns "ring.c:22", or only the file if the line is unknown.
std::string format_file_and_line(const source_mapper::SourceLocation& source);
/// Like `format_file_and_line`, but states where the line is uncertain and lists the alternatives.
std::string format_source_location(const source_mapper::SourceLocation& source);
/// Returns, for example, "smooth() at ring.c:15 on rank 0", or "MPI_Send in produce() (ring.c:12)
/// on rank 0" if only the function is known. `ranks` may be empty.
std::string format_code_site(const CallPathNames& path,
                             const std::optional<source_mapper::SourceLocation>& source,
                             std::span<const std::uint32_t> ranks);
/// Returns, for example, "MPI_Recv in consume(), rank 1, 10 times".
std::string format_finding_site(const Report::Finding& finding);
/// Returns, for example, "200 ms lost, 24% of working time".
std::string format_loss(const Report& report, double lost_s);
/// Returns, for example, "predicted gain 190 ms (46% of the run)", or "" if `gain_s` is empty.
std::string format_gain(const Report& report, std::optional<double> gain_s,
                        bool is_upper_bound = false);
/// Returns, for example, "2 ranks, 410 ms, 412 events".
std::string format_run_summary(const Report& report);
/// States whether `budget` is met, is exceeded or cannot be judged.
std::string format_budget(const Report::Budget& budget);
/// Formats the predicted gain of a --what-if question.
std::string format_what_if_result(const Report& report, const Report::WhatIf& what_if);
/// Returns the distinct descriptions of `report.structures`.
std::vector<std::string> get_structure_descriptions(const Report& report);
/// Formats the iteration count and the function of `loop`.
std::string format_main_loop(const Report::MainLoop& loop);
/// Returns a sentence that lists `report.rules_checked`.
std::string format_checked_rules(const Report& report);

}  // namespace kappa::reports
