#include "model/notes.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace kappa::model {

namespace {

struct AnomalyDescription {
  std::string_view name;
  std::string_view message;  // {0} is the count, {1} the detail
  CoverageGap gap = CoverageGap::none;
};

// In the order of TraceAnomaly.
constexpr auto anomaly_descriptions = std::to_array<AnomalyDescription>({
    {"unmatched-send", "Sends with no receive in the trace: {0}. Any wait in them is not counted."},
    {"unmatched-receive",
     "Receives with no send in the trace: {0}. Their time is unexplained, not counted as a wait."},
    {"incomplete-collective",
     "Collective calls that some member never made: {0}. Their waits count only the members that "
     "did."},
    {"region-never-left",
     "Regions that were entered and never left: {0}, such as {1}. They end with their caller, or "
     "at the location's last event."},
    {"leave-out-of-order",
     "Leave records that do not match the innermost open region: {0}, such as {1}. Call paths "
     "near them may be wrong."},
    {"undefined-reference",
     "Records that name an undefined region, communicator or rank: {0}. No wait is found in them.",
     CoverageGap::damaged},
    {"time-runs-backwards",
     "Events whose time runs backwards or leaps out of the run: {0}. Each is given the time of "
     "the event before it.",
     CoverageGap::damaged},
    {"truncated-location",
     "Event files that are cut short or damaged: {0}, such as {1}. Their events are used up to "
     "that point, and later waits for them are not seen.",
     CoverageGap::damaged},
    {"missing-location",
     "Event files that are missing or empty: {0}, such as {1}. Waits on and for those locations "
     "are not seen.",
     CoverageGap::damaged},
    {"measurement-off",
     "Times that measurement was switched off: {0}. Nothing is counted while it is off.",
     CoverageGap::incomplete},
    {"buffer-flush",
     "Times that the tracer stopped to write its buffer: {0}. That time, and the waits that it "
     "causes, are booked to measurement."},
    {"inferred-completion",
     "Requests with no completion record: {0}. Each is taken to end in the next wait call without "
     "records, and a receive is paired with a send that has no other receive."},
    {"unexplained-time",
     "{1} The trace does not say what those calls waited for, so no wait is counted there."},
    {"clock-correction",
     "The clocks of {0} ranks disagreed with the others and were corrected by up to {1}. Waits "
     "between ranks are as exact as that correction."},
    {"clock-violation",
     "Calls that end before the call that they depend on begins: {0}. Each is counted as waiting "
     "for its whole length at most."},
    {"sampled-only",
     "The trace holds samples and no calls, so it gives a profile and imbalance but no waits.",
     CoverageGap::not_observed},
    {"interrupted-run", "The run did not end normally ({1}). The trace covers it up to then.",
     CoverageGap::incomplete},
    {"stuck", "{1}"},
    {"other-locations",
     "Accelerator and metric locations: {0}. Their events are counted, but not their time."},
    {"tiny-functions", "{1}"},
    {"missing-binary",
     "Functions and lines are unknown in binaries that were deleted or replaced before the trace "
     "was written: {1}. Record again with --binary PATH, where PATH is a copy."},
    {"not-observed", "Not observed: {1}. Time spent waiting there is not counted as lost.",
     CoverageGap::not_observed},
    {"unfinished-rank",
     "Ranks whose events end before MPI_Finalize: {0}. The rest of their run is not in the trace.",
     CoverageGap::incomplete},
    {"missing-local-definitions",
     "Local definition files that are missing: {0}, such as {1}. Region names and clocks of those "
     "locations may be wrong.",
     CoverageGap::damaged},
});
static_assert(anomaly_descriptions.size() ==
              static_cast<std::size_t>(TraceAnomaly::missing_local_definitions) + 1);

}  // namespace

void Notes::add_anomaly(TraceAnomaly anomaly, std::uint64_t count, std::string_view detail) {
  if (count == 0) return;
  Entry& entry = entries[anomaly];
  if (entry.count == 0) {
    entry.detail = detail;
  } else if (anomaly == TraceAnomaly::not_observed && !entry.detail.contains(detail)) {
    entry.detail.append("; ").append(detail);
  }
  entry.count += count;
}

void Notes::add_notes(const Notes& other) {
  for (const auto& [anomaly, entry] : other.entries)
    add_anomaly(anomaly, entry.count, entry.detail);
}

void Notes::merge_across_processes(const base::ProcessGroup& process_group) {
  base::Bytes batch;
  for (const auto& [anomaly, entry] : entries) {
    base::pack_record(batch, anomaly);
    base::pack_record(batch, entry.count);
    base::pack_record(batch, entry.detail.size());
    batch += entry.detail;
  }
  entries.clear();
  for (const base::Bytes& received : process_group.gather_batches(batch)) {
    for (std::string_view remaining = received; !remaining.empty();) {
      const auto anomaly = base::unpack_record<TraceAnomaly>(remaining);
      const auto count = base::unpack_record<std::uint64_t>(remaining);
      const auto length = base::unpack_record<std::size_t>(remaining);
      add_anomaly(anomaly, count, remaining.substr(0, length));
      remaining.remove_prefix(length);
    }
  }
}

std::uint64_t Notes::get_count(TraceAnomaly anomaly) const {
  const auto entry = entries.find(anomaly);
  return entry == entries.end() ? 0 : entry->second.count;
}

std::string_view get_anomaly_name(TraceAnomaly anomaly) {
  return anomaly_descriptions.at(static_cast<std::size_t>(anomaly)).name;
}

CoverageGap get_coverage_gap(std::string_view note_kind) {
  const auto* description =
      std::ranges::find(anomaly_descriptions, note_kind, &AnomalyDescription::name);
  return description == anomaly_descriptions.end() ? CoverageGap::none : description->gap;
}

std::string format_anomaly(TraceAnomaly anomaly, const Notes::Entry& entry) {
  return fmt::format(
      fmt::runtime(anomaly_descriptions.at(static_cast<std::size_t>(anomaly)).message), entry.count,
      entry.detail);
}

}  // namespace kappa::model
