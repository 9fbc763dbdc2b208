// Counts of the anomalies in a trace.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "base/distributed/process_group.h"

namespace kappa::model {

enum class TraceAnomaly : std::uint8_t {
  unmatched_send,
  unmatched_receive,
  incomplete_collective,
  region_never_left,
  leave_out_of_order,
  undefined_reference,
  time_runs_backwards,
  truncated_location,
  missing_location,
  measurement_off,
  buffer_flush,
  inferred_completion,
  unexplained_time,
  clock_correction,
  clock_violation,
  sampled_only,
  interrupted_run,
  stuck_run,
  other_locations,
  tiny_functions,
  missing_binary,
  not_observed,  // the detail is a noun phrase: the activity that the trace does not show
  unfinished_rank,
  missing_local_definitions,
};

/// What an anomaly means for the trace as a whole. A report starts with any but `none`, and no
/// budget passes on it.
enum class CoverageGap : std::uint8_t {
  none,
  incomplete,    // a part of the run's time is missing; the rest is sound
  damaged,       // records are lost or corrupt
  not_observed,  // the run is whole, but some of its activity looks like computation
};

struct Notes {
  struct Entry {
    std::uint64_t count = 0;
    std::string detail;  // of the first occurrence; for `not_observed`, of all
  };
  std::map<TraceAnomaly, Entry> entries;

  /// Adds `count` occurrences of `anomaly`. `detail` is inserted into the note's message.
  void add_anomaly(TraceAnomaly anomaly, std::uint64_t count = 1, std::string_view detail = {});
  void add_notes(const Notes& other);
  /// Adds the notes of the other processes, so that all hold the same. Collective.
  void merge_across_processes(const base::ProcessGroup& process_group);
  std::uint64_t get_count(TraceAnomaly anomaly) const;
};

/// Returns the `kind` of the report's note, such as "unmatched-send".
std::string_view get_anomaly_name(TraceAnomaly anomaly);
/// Returns the gap that notes of `note_kind` stand for. It takes the name, so that it also serves
/// stored reports.
CoverageGap get_coverage_gap(std::string_view note_kind);
/// Returns the note's message: what happened, and how it affects the results.
std::string format_anomaly(TraceAnomaly anomaly, const Notes::Entry& entry);

}  // namespace kappa::model
