// The global definitions, resolved: maps from the references in event records to the trace's ids.
#pragma once

#include "model/parameters.h"
#include "model/trace.h"
#include "trace-reader/raw_definitions.h"

namespace kappa::trace_reader {

// The regions that Kappa adds. Region 0 is that of the root call path.
inline constexpr model::RegionId undefined_region{1};
inline constexpr model::RegionId tasks_region{2};
inline constexpr model::RegionId flush_region{3};
inline constexpr model::RegionId unrecorded_region{4};
inline constexpr model::RegionId idle_region{5};
inline constexpr model::RegionId taskgroup_wait_region{6};

struct Definitions {
  using Ref = std::uint32_t;
  struct Communicator {
    model::GroupId group = base::none<model::GroupId>;
    bool uses_world_ranks = false;  // its events name world ranks
  };

  RawDefinitions raw;
  base::Table<model::LocationId, OTF2_LocationRef> location_refs;
  absl::flat_hash_map<Ref, model::RegionId> regions;
  /// For each parallel region, the one in which workers idle before it.
  absl::flat_hash_map<model::RegionId, model::RegionId> idle_regions;
  absl::flat_hash_map<Ref, std::uint32_t> sites;
  absl::flat_hash_map<Ref, Communicator> communicators;
  absl::flat_hash_map<Ref, model::GroupId> teams;
  absl::flat_hash_map<Ref, model::GroupId> windows;
  absl::flat_hash_map<Ref, model::GroupId> files;
  absl::flat_hash_map<Ref, std::vector<std::uint32_t>> rank_groups;
  struct MetricMember {
    std::uint32_t counter;
    double scale;
    bool is_difference;  // each value counts from the one before
  };
  absl::flat_hash_map<Ref, std::vector<MetricMember>> metrics;
  bool has_tasks = false;
  bool has_task_dependences = false;
  bool has_sleep_regions = false;
  absl::flat_hash_map<Ref, model::Parameter> parameters;
  Ref calls_attribute = base::none<Ref>;
  Ref interleaved_attribute = base::none<Ref>;
  /// A group of all ranks, used only for MPI_Finalize.
  model::GroupId all_ranks = base::none<model::GroupId>;
};

/// Fills in the regions, ranks, locations, groups and counters of `trace`. Throws InputError.
Definitions read_definitions(const Archive& archive, model::Trace& trace);

}  // namespace kappa::trace_reader
