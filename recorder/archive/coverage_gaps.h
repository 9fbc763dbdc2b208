// What a job's records do not cover, in the words that the report prints.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "recorder/archive/job.h"

namespace kappa::recorder {

/// How the recorded command ended.
struct CommandExit {
  std::optional<int> status;  // unknown if `kappa record` itself was killed
  int signal = 0;
  int pid = 0;
  std::size_t unreadable_process_count = 0;  // whose records are damaged
};

/// Returns the value of KAPPA::INTERRUPTED: the reasons why the records end early, joined by "; ".
/// Empty for a complete run.
std::string describe_incomplete_run(const Job& job, CommandExit command_exit);

/// Returns the value of KAPPA::NOT_OBSERVED: the activities that the recorder could not see, joined
/// by "; ". Empty if there are none.
std::string describe_unobserved_activity(const Job& job);

/// The values of KAPPA::INTERRUPTED and KAPPA::NOT_OBSERVED for one archive.
struct CoverageGaps {
  std::string interrupted;
  std::string not_observed;
};

/// Returns the gaps of the main archive, which holds `job_set.jobs[0]` and stands for the whole
/// command: those of that job, a failure of any other program, and the time of the other jobs.
/// `directory_names[i]` names the subdirectory of `job_set.jobs[i + 1]`.
CoverageGaps describe_command_gaps(const JobSet& job_set, CommandExit command_exit,
                                   std::span<const std::string> directory_names);

/// Joins the first few of `items` with `separator`, and gives the count of the rest.
std::string join_truncated(std::span<const std::string> items, std::string_view separator);

}  // namespace kappa::recorder
