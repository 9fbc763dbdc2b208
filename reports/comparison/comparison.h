// What changed between two runs, and how a series of runs scales.
#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/text/text_layout.h"
#include "reports/comparison/statistics.h"
#include "reports/report.h"

namespace kappa::reports {

/// Reads what a comparison needs of a saved JSON report. Throws InputError.
Report read_json_report(const std::filesystem::path& file);

/// Formats `path` without line numbers, as in "!$omp for @grid.c:12", since edits shift them.
std::string get_stable_name(const CallPathNames& path);
/// Identifies a call path in both of two runs. It also leaves out what depends on the directory of
/// the build or on a loop's schedule: gcc's static loops have no frame, and other loops have one.
std::string get_comparison_key(const CallPathNames& path);

struct PathSeconds {
  CallPathNames call_path;
  double seconds = 0;
};
/// Returns exclusive times as means over CPU locations, by comparison key. Omits MPI initialisation
/// and finalisation.
std::map<std::string, PathSeconds> compute_mean_profile(const Report& report);

/// Returns a statement for each gap in the coverage of `runs`, and one if their focus differs.
std::vector<std::string> describe_comparison_problems(std::span<const Report* const> runs);
/// Whether the working times of `runs` measure the same thing: all are whole, with the same focus.
bool are_times_comparable(std::span<const Report* const> runs);

/// The comparison of two sets of runs. It points into their reports, which must outlive it. Its
/// times are means over CPU locations, so that runs of different sizes are comparable.
struct Difference {
  enum class Change : char { appeared, grew, shrank, disappeared, unchanged };
  struct Finding {
    Change change;
    const Report::Finding* before;  // one of the two may be null
    const Report::Finding* after;
    double before_s;
    double after_s;

    /// Returns the finding to display. For one that disappeared this is `before`, since a minor
    /// finding is not looked up in the source.
    const Report::Finding& get_subject() const {
      return after == nullptr || change == Change::disappeared ? *before : *after;
    }
  };
  struct Path {
    CallPathNames call_path;
    double before_s = 0;
    double after_s = 0;
  };

  /// The runs of one version of the program.
  struct Side {
    const Report& median;  // by working time; its findings are the ones compared
    std::vector<double> working_s;
  };

  Side before;
  Side after;
  std::vector<std::string> problems;  // see describe_comparison_problems()
  /// The growth of the mean working time; negative where it shrank. None if the times of the runs
  /// are not comparable.
  std::optional<double> slowdown_percent;
  std::optional<Interval> slowdown_interval_percent;  // 95%; none from one run a side
  std::optional<double> max_slowdown_percent;
  std::vector<Finding> findings;  // those that are not minor in both, the largest growth first
  std::vector<Path> paths;        // those that changed, the largest growth first

  /// Returns why `max_slowdown_percent` cannot be judged, or "" if it can or there is none.
  std::string get_unjudged_reason() const;
  bool is_exceeded() const {
    return max_slowdown_percent && get_unjudged_reason().empty() &&
           slowdown_percent > max_slowdown_percent;
  }
};

/// Returns the value of "change" in the output.
std::string_view get_change_name(Difference::Change change);
/// Compares the repeated runs `before` with `after`. Neither may be empty.
Difference compare_runs(std::span<const Report> before, std::span<const Report> after);

/// The POP scaling table. It points into the reports, which must outlive it.
struct Scaling {
  struct Run {
    const Report* report;
    double time_s;  // without start-up and shut-down
    double speedup;
    double computation_scalability;
    double global_efficiency;
  };
  struct Path {
    CallPathNames call_path;
    std::vector<double> seconds;  // in each run, as a mean over its CPU locations
    double excess_s = 0;          // in the largest run, over perfect scaling
  };

  bool is_weak = false;
  std::vector<Run> runs;              // the smallest first; it is the base
  std::vector<Path> worst_paths;      // the largest excess first
  std::vector<std::string> problems;  // see describe_comparison_problems()
  bool is_comparable = true;          // if not, the speed-ups and scalabilities mean nothing
};

/// Compares `reports`, which must not be empty, with the one that has the fewest CPU locations.
/// `is_weak` means that the problem size grows with the location count.
Scaling compute_scaling(const std::vector<Report>& reports, bool is_weak);

/// The output of `kappa diff` and `kappa scaling`, as text or Markdown and as JSON.
std::string format_comparison_text(const Difference& difference, base::PageStyle style);
std::string format_comparison_text(const Scaling& scaling, base::PageStyle style);
std::string format_comparison_json(const Difference& difference);
std::string format_comparison_json(const Scaling& scaling);

}  // namespace kappa::reports
