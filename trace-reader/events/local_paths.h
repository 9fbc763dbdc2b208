// One location's call paths while it is being read, so that threads share nothing.
#pragma once

#include <algorithm>
#include <limits>
#include <tuple>
#include <vector>

#include "base/containers/recurring_map.h"
#include "trace-reader/definitions.h"

namespace kappa::trace_reader {

/// A placeholder for the call path of the fork, which is known only once the master has been read.
inline constexpr model::CallPathId fork_point{1};

class LocalPaths {
 public:
  struct Node {
    model::CallPathId parent{};
    model::RegionId region{};
    std::uint32_t site = base::none<std::uint32_t>;
    std::uint32_t depth = 0;
    model::Role role = model::Role::user;
    bool is_below_fork = false;
    /// The OTF2 references by which the region and the call site were last entered.
    Definitions::Ref region_ref = base::none<Definitions::Ref>;
    Definitions::Ref source_location_ref = base::none<Definitions::Ref>;
    model::CallPathId idle_path =
        base::none<model::CallPathId>;  // of a parallel region, once a worker has entered it
  };

  LocalPaths() : nodes_(2) {
    nodes_[fork_point].is_below_fork = true;
    nodes_[model::root_call_path].parent = nodes_[fork_point].parent =
        base::none<model::CallPathId>;
  }

  /// `site` is an index in `trace.sites`. Throws InputError if paths are too deep or too many.
  model::CallPathId find_or_add_child(const model::Trace& trace, model::CallPathId parent,
                                      model::RegionId region,
                                      std::uint32_t site = base::none<std::uint32_t>);
  Node& operator[](model::CallPathId path) { return nodes_[path]; }
  const Node& operator[](model::CallPathId path) const { return nodes_[path]; }
  std::size_t size() const { return nodes_.size(); }
  bool has_role(model::Role role) const { return std::ranges::contains(nodes_, role, &Node::role); }

 private:
  base::Table<model::CallPathId, Node> nodes_;
  base::RecurringMap<std::tuple<model::CallPathId, model::RegionId, std::uint32_t>,
                     model::CallPathId, 3>
      children_;
};

/// The temporary results of reading one location, which later stages of the reader consume.
struct LocationImportState {
  /// A parallel region that this thread began.
  struct Fork {
    model::GroupId team;
    std::uint32_t instance_number;  // among the team's forks and barriers
    model::CallPathId path;
    std::uint32_t visit;  // the row in `visits` that contains the fork, or none
    model::Ticks join_time = std::numeric_limits<model::Ticks>::max();
  };
  /// A parallel region that this thread worked in, from the idle step before it.
  struct Visit {
    model::GroupId team;
    std::uint32_t instance_number;
    model::Step begin;
  };
  /// One list item in the depend clauses of a task that this thread created.
  struct Dependence {
    std::uint64_t address;
    std::uint64_t parent;  // equal for sibling tasks
    std::uint32_t generation;
    model::Step creation;
    model::Parameter type;
  };
  struct TaskEvent {
    model::LocationId creator;
    std::uint32_t generation;
    model::Step step;
  };

  LocalPaths paths;
  base::Column<Fork> forks;
  base::Column<Visit> visits;
  base::Column<model::Step> unexplained_steps;
  /// These three are filled only in a trace that has task dependences.
  base::Column<Dependence> dependences;
  base::Column<TaskEvent> task_starts;  // with the step in the runtime that precedes each
  base::Column<TaskEvent> task_ends;
  base::Column<std::uint32_t>
      taskgroup_links;  // of the last step of each `Role::omp_taskgroup` visit
  std::string program;
  model::Notes notes;
  bool has_mappings = false;
  bool has_clock_offsets = false;
  bool has_samples = false;
  bool has_calls = false;
};

/// Grafts the call paths of the workers of `rank` onto those of their forks, and extends their
/// timelines with idle time to the master's. Different ranks can be processed concurrently.
void attach_workers(model::Trace& trace, const model::Rank& rank,
                    base::Table<model::LocationId, LocationImportState>& import_states);

/// Builds `trace.paths` from the local call paths, and renumbers all timelines. Collective.
void merge_paths(model::Trace& trace,
                 base::Table<model::LocationId, LocationImportState>& import_states);

}  // namespace kappa::trace_reader
