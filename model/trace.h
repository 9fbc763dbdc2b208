// A run as compact tables, independent of the tool that recorded it.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "base/containers/column.h"
#include "base/distributed/process_group.h"
#include "model/call_tree.h"
#include "model/link.h"
#include "model/notes.h"
#include "model/region.h"
#include "model/timeline.h"

namespace kappa::model {

/// A communicator, window, file or thread team.
struct Group {
  enum class Kind : std::uint8_t { world, self, communicator, window, file, team };
  Kind kind = Kind::communicator;
  std::string name;
  /// World ranks in the group's own order; for a team, location numbers. Empty for `self`.
  std::vector<std::uint32_t> members;
  /// For an inter-communicator, how many of the members form its first side; otherwise 0.
  std::uint32_t first_side_size = 0;
};

struct Counter {
  std::string name;
  std::string unit;
  bool is_accumulating = false;  // readings are running totals
};

struct CounterReading {
  Ticks time;
  double value;
};

/// Calls that were folded into their neighbours' steps, and bytes of file I/O, by step.
struct StepAmount {
  Step step;
  std::uint32_t call_count;
  std::uint64_t bytes;
};

struct Location {
  enum class Kind : std::uint8_t { cpu, accelerator, metric };
  Kind kind = Kind::cpu;
  std::string name;
  std::uint32_t rank = 0;    // the world rank of its process
  std::uint32_t thread = 0;  // 0 for the process's first thread
  std::uint64_t event_count = 0;
  Ticks begin = 0;  // of the first event
  Ticks end = 0;    // of the last

  /// The tables below are empty if another process owns the location.
  Timeline timeline;
  base::Column<Link> links;
  base::Column<Envelope> envelopes;
  base::Column<StepAmount> amounts;
  std::map<std::uint32_t, base::Column<CounterReading>> counters;  // by number in Trace::counters

  /// The rows of the deferred links, sorted by completion step.
  base::Column<std::uint32_t> completions;
  base::Column<Signal> signals;  // in step order

  /// A probe or a run of failed polls, with the link that it was waiting for.
  struct Poll {
    Step step;
    std::uint32_t link;
  };
  base::Column<Poll> polls;

  /// A lock release. These and the other marks are what one-way dependencies of the rank's other
  /// threads are matched to.
  struct Release {
    std::uint32_t lock;
    std::uint32_t order;
    Step step;
  };
  struct ThreadMarks {
    base::Column<Release> releases;
    base::Column<Step> task_creations;
    base::Column<Step> task_ends;
    base::Column<Step> ordered_posts;
    base::Column<std::uint32_t> ordered_keys;  // of each of those
    base::Column<Step> wakeups;                // calls that signal a condition or enter a barrier
    std::map<std::uint32_t, Step> thread_creations;
    std::map<std::uint32_t, Step> thread_ends;
  };
  ThreadMarks marks;

  /// Time in calls that can wait but hold no record of what for, by call path.
  std::map<CallPathId, Ticks> unexplained_time;

  /// Rebuilds `completions` after completion steps have changed.
  void sort_completions();
  /// Replaces each time by `correct_time(time)`, which must be monotonic.
  template <class Correction>
  void transform_times(Correction correct_time) {
    timeline.transform_times([&](Step, Ticks time) { return correct_time(time); });
    for (auto& [counter, readings] : counters) {
      for (CounterReading& reading : readings) reading.time = correct_time(reading.time);
    }
    begin = correct_time(begin);
    end = correct_time(end);
  }
  const Envelope& get_envelope(const Link& link) const {
    return envelopes[link.attributes.envelope];
  }
};

/// A process of the run.
struct Rank {
  LocationId first_location{};  // its main thread; the others follow it
  std::uint32_t location_count = 0;
  std::string node;     // the host's name
  std::string program;  // the executable's name, where recorded
};

/// The largest standard-mode send, in bytes, that completes without its receiver.
struct EagerLimits {
  std::uint64_t within_node = 0;
  std::uint64_t across_nodes = 0;
};

struct Trace {
  std::string anchor_path;  // the path that was opened
  std::string creator;
  double ticks_per_second = 1e9;
  Ticks begin = 0;  // of the first event
  Ticks end = 0;    // of the last
  std::uint64_t event_count = 0;
  bool has_clock_offsets = false;

  base::Table<RegionId, Region> regions;
  std::vector<RecordedSite> sites;
  CallTree paths;
  base::Table<GroupId, Group> groups;
  std::vector<Counter> counters;
  std::vector<Rank> ranks;
  base::Table<LocationId, Location> locations;
  /// The archive's properties, by name.
  std::map<std::string, std::string> properties;
  Notes notes;

  /// By collective index. Filled when the waits are found.
  struct ParticipantCounts {
    std::uint32_t signaller_count;     // on all processes of the analysis
    std::uint32_t local_waiter_count;  // blocking dependencies on this process
  };
  base::Column<ParticipantCounts> collective_instances;

  /// Known once messages are matched.
  EagerLimits eager_limits;
  /// Whether the two ranks ran on different nodes. True for a `peer` of `none`, as in a collective.
  bool crosses_nodes(std::uint32_t rank, std::uint32_t peer) const {
    return peer >= ranks.size() || ranks[rank].node != ranks[peer].node;
  }
  /// Whether the data of `envelope`, a link of `rank`, moves only while its receiver is inside MPI.
  bool exceeds_eager_limit(std::uint32_t rank, const Envelope& envelope) const {
    const bool within_node = envelope.bytes > eager_limits.within_node;
    const bool across_nodes = envelope.bytes > eager_limits.across_nodes;
    return within_node == across_nodes || !crosses_nodes(rank, envelope.peer) ? within_node
                                                                              : across_nodes;
  }

  base::ProcessGroup process_group;
  /// Returns the process of the analysis that has the tables of `location`.
  unsigned get_owner(LocationId location) const {
    return process_group.get_owner(locations[location].rank, ranks.size());
  }
  bool is_local(LocationId location) const {
    return process_group.is_single_process() || get_owner(location) == process_group.get_rank();
  }

  double to_seconds(Ticks ticks) const { return static_cast<double>(ticks) / ticks_per_second; }
  Ticks to_ticks(double seconds) const { return static_cast<Ticks>(seconds * ticks_per_second); }
  /// Returns the innermost region of `path`. That of the root is named "(outside main)".
  const Region& get_region(CallPathId path) const {
    return regions[path == root_call_path ? RegionId{0} : paths[path].region];
  }
  /// Returns the region names of `path`, outermost first. All but the innermost 128 become one
  /// entry.
  std::vector<std::string> get_region_names(CallPathId path) const;
};

/// Calls `work` concurrently for each location, or each rank, that this process owns.
void for_each_location(const Trace& trace, const std::function<void(LocationId)>& work);
void for_each_rank(const Trace& trace, const std::function<void(std::uint32_t)>& work);

/// Sets the event count, begin and end of the trace, and of the locations that other processes own.
/// Collective.
void measure_span(Trace& trace);

}  // namespace kappa::model
