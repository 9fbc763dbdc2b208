#include "trace-reader/coverage.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <ranges>
#include <set>

namespace kappa::trace_reader {

namespace {

namespace fs = std::filesystem;

constexpr std::string_view gpu_activity = "work on a GPU or another accelerator";

/// For producers that give every library's regions the user paradigm.
bool has_gpu_api_name(const model::Region& region) {
  const std::string_view name = region.name;
  if (region.openmp.directive == model::OpenMpDirective::target || name.starts_with("!$acc"))
    return true;
  return region.line == 0 &&
         std::ranges::any_of(
             std::array<std::string_view, 5>{"cuda", "cuLaunch", "cuMemcpy", "hip", "clEnqueue"},
             [&](std::string_view prefix) {
               return name.starts_with(prefix) && name.size() > prefix.size() &&
                      absl::ascii_isupper(name[prefix.size()]);
             });
}

/// Returns the activity that a call of `region` stands for, or "" if Kappa analyses it.
std::string_view get_unobserved_activity(const model::Region& region, OTF2_Paradigm paradigm) {
  switch (paradigm) {
    case OTF2_PARADIGM_CUDA:
    case OTF2_PARADIGM_HIP:
    case OTF2_PARADIGM_HMPP:
    case OTF2_PARADIGM_OPENACC:
    case OTF2_PARADIGM_OPENCL:
      return gpu_activity;
    case OTF2_PARADIGM_GASPI:
    case OTF2_PARADIGM_SHMEM:
    case OTF2_PARADIGM_UPC:
      return "communication through OpenSHMEM, GASPI or UPC";
    default:
      return has_gpu_api_name(region) ? gpu_activity : "";
  }
}

void note_unobserved_models(model::Trace& trace, const Definitions& definitions) {
  // Score-P defines all of a library's regions, so only those that were entered count.
  std::vector<char> is_entered(trace.regions.size());
  for (std::size_t path_index = 1; path_index < trace.paths.size(); ++path_index) {
    is_entered[base::to_index(trace.paths[base::to_id<model::CallPathId>(path_index)].region)] = 1;
  }
  std::set<std::string_view> activities;
  for (const auto& [ref, raw] : definitions.raw.regions) {
    const model::RegionId id = definitions.regions.at(ref);
    if (is_entered[base::to_index(id)] != 0) {
      activities.insert(get_unobserved_activity(trace.regions[id], raw.paradigm));
    }
  }
  for (const model::Location& location : trace.locations) {
    if (location.kind == model::Location::Kind::accelerator && location.event_count != 0) {
      activities.insert(gpu_activity);
    }
  }
  activities.erase("");
  for (const std::string_view activity : activities) {
    trace.notes.add_anomaly(model::TraceAnomaly::not_observed, 1, activity);
  }
}

/// The search ends within a few steps unless the rank is unfinished.
bool calls_finalize(const model::Trace& trace, const model::Rank& rank) {
  for (std::uint32_t thread = 0; thread < rank.location_count; ++thread) {
    const model::Timeline& timeline =
        trace
            .locations[base::to_id<model::LocationId>(base::to_index(rank.first_location) + thread)]
            .timeline;
    for (model::Step step = timeline.size(); step-- > 0;) {
      if (trace.get_region(timeline.get_path(step)).role == model::Role::mpi_finalize) return true;
    }
  }
  return false;
}

void note_unfinished_ranks(model::Trace& trace) {
  const bool starts_or_ends_mpi = std::ranges::any_of(
      std::views::iota(std::size_t{0}, trace.paths.size()), [&](std::size_t path_index) {
        const model::Role role = trace.get_region(base::to_id<model::CallPathId>(path_index)).role;
        return role == model::Role::mpi_init || role == model::Role::mpi_finalize;
      });
  if (!starts_or_ends_mpi) return;
  const auto unfinished_count = std::ranges::count_if(trace.ranks, [&](const model::Rank& rank) {
    return trace.is_local(rank.first_location) && !calls_finalize(trace, rank);
  });
  trace.notes.add_anomaly(model::TraceAnomaly::unfinished_rank,
                          trace.process_group.reduce_value(unfinished_count, std::plus{}));
}

/// A producer writes local definitions for all its locations with events, or for none.
void note_missing_local_definitions(model::Trace& trace, const Definitions& definitions,
                                    const Archive& archive, bool all_expected) {
  model::Notes notes;
  for (std::size_t location_index = 0; location_index < trace.locations.size(); ++location_index) {
    const auto id = base::to_id<model::LocationId>(location_index);
    if (!trace.is_local(id) || trace.locations[id].event_count == 0) continue;
    const fs::path file = archive.get_location_file(definitions.location_refs[id], "def");
    std::error_code error;
    if (fs::file_size(file, error) != 0 && !error) {
      all_expected = true;
    } else {
      notes.add_anomaly(model::TraceAnomaly::missing_local_definitions, 1,
                        (file.parent_path().filename() / file.filename()).string());
    }
  }
  notes.merge_across_processes(trace.process_group);
  if (trace.process_group.reduce_value(all_expected, std::logical_or{}))
    trace.notes.add_notes(notes);
}

/// Finds event files that end properly but are not the ones that the archive was written with.
void note_wrong_event_counts(model::Trace& trace, const Definitions& definitions,
                             const Archive& archive) {
  for (std::size_t location_index = 0; location_index < trace.locations.size(); ++location_index) {
    const auto id = base::to_id<model::LocationId>(location_index);
    const OTF2_LocationRef ref = definitions.location_refs[id];
    const std::uint64_t event_count = trace.locations[id].event_count;
    if (event_count != 0 && event_count != definitions.raw.locations.at(ref).declared_events) {
      const fs::path file = archive.get_location_file(ref, "evt");
      trace.notes.add_anomaly(model::TraceAnomaly::truncated_location, 1,
                              (file.parent_path().filename() / file.filename()).string());
    }
  }
}

}  // namespace

void note_coverage_gaps(model::Trace& trace, const Definitions& definitions,
                        const Archive& archive) {
  // Kappa's recorder declares exact event counts, and states how the run ended.
  const bool is_own_archive = trace.creator == "Kappa";
  note_unobserved_models(trace, definitions);
  if (!archive.has_containers()) {
    note_missing_local_definitions(trace, definitions, archive, is_own_archive);
  }
  if (trace.notes.get_count(model::TraceAnomaly::truncated_location) +
          trace.notes.get_count(model::TraceAnomaly::missing_location) !=
      0) {
    return;
  }
  if (is_own_archive) {
    note_wrong_event_counts(trace, definitions, archive);
  } else {
    note_unfinished_ranks(trace);
  }
}

}  // namespace kappa::trace_reader
