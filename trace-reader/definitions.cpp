#include "trace-reader/definitions.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <tuple>

#include "trace-reader/region_roles.h"

namespace kappa::trace_reader {

namespace {

using Raw = RawDefinitions;
using Ref = Raw::Ref;

int to_line_number(std::uint32_t line) {
  return line > static_cast<std::uint32_t>(std::numeric_limits<int>::max())
             ? 0
             : static_cast<int>(line);
}

class DefinitionResolver {
 public:
  DefinitionResolver(Definitions& definitions, model::Trace& trace)
      : definitions_{definitions}, raw_{definitions.raw}, trace_{trace} {}

  void resolve_definitions() {
    trace_.ticks_per_second = static_cast<double>(raw_.ticks_per_second);
    add_regions();
    add_sites();
    add_recorder_extensions();
    add_locations();
    add_groups();
    add_counters();
  }

 private:
  // Some producers define a region again for each rank.
  void add_regions() {
    for (const auto& [name, role] : {std::pair{"(outside main)", model::Role::user},
                                     {"(undefined region)", model::Role::user},
                                     {"TASKS", model::Role::tasks},
                                     {"(trace buffer flush)", model::Role::measurement},
                                     {"(measurement off)", model::Role::unrecorded},
                                     {"(idle threads)", model::Role::omp_idle},
                                     {"!$omp taskgroup wait", model::Role::omp_taskwait}}) {
      trace_.regions.add_row(
          {.name = name, .role = role, .openmp = model::parse_openmp_construct(name)});
    }
    absl::flat_hash_map<std::tuple<std::string, std::string, int, model::Role, bool>,
                        model::RegionId>
        region_ids;
    for (const auto& [ref, raw] : raw_.regions) {
      model::Region region{raw_.get_string(raw.name), raw_.get_string(raw.symbol),
                           raw_.get_string(raw.file), to_line_number(raw.line),
                           to_line_number(raw.end_line)};
      classify_region(region, raw.paradigm, raw.role);
      const auto [entry, is_new] = region_ids.try_emplace(
          {region.name, region.file, region.line, region.role, region.is_sampled});
      if (is_new) entry->second = trace_.regions.add_row(region);
      definitions_.regions[ref] = entry->second;
      definitions_.has_tasks |= region.role == model::Role::omp_task;
      definitions_.has_sleep_regions |= region.is_sleep;
      if (is_new && region.role == model::Role::omp_parallel) {
        region.name = "(idle before " + region.name + ")";
        region.role = model::Role::omp_idle;
        region.openmp = {};
        definitions_.idle_regions[entry->second] = trace_.regions.add_row(region);
      }
    }
  }

  void add_sites() {
    absl::flat_hash_map<std::pair<std::string, int>, std::uint32_t> site_indices;
    for (const auto& [ref, source_location] : raw_.source_locations) {
      const model::RecordedSite site{raw_.get_string(source_location.file),
                                     to_line_number(source_location.line)};
      if (site.line == 0) continue;
      const auto [entry, is_new] =
          site_indices.try_emplace({site.file, site.line}, trace_.sites.size());
      if (is_new) trace_.sites.push_back(site);
      definitions_.sites[ref] = entry->second;
    }
  }

  void add_recorder_extensions() {
    for (const auto& [ref, name] : raw_.attribute_names) {
      if (raw_.get_string(name) == "kappa::calls") definitions_.calls_attribute = ref;
      if (raw_.get_string(name) == "kappa::interleaved") definitions_.interleaved_attribute = ref;
    }
    for (const auto& [ref, name] : raw_.parameter_names) {
      const auto* const name_entry =
          std::ranges::find(model::parameter_names, raw_.get_string(name));
      if (name_entry == model::parameter_names.end()) continue;
      const auto parameter =
          static_cast<model::Parameter>(name_entry - model::parameter_names.begin());
      definitions_.parameters[ref] = parameter;
      definitions_.has_task_dependences |= parameter <= model::Parameter::depend_mutexinoutset;
    }
  }

  static model::Location::Kind get_location_kind(const Raw::Location& location) {
    if (location.type == OTF2_LOCATION_TYPE_METRIC) return model::Location::Kind::metric;
    return location.type == OTF2_LOCATION_TYPE_ACCELERATOR_STREAM
               ? model::Location::Kind::accelerator
               : model::Location::Kind::cpu;
  }

  /// Returns each rank's main thread: the MPI paradigm's locations or, without MPI, one per
  /// process.
  std::vector<OTF2_LocationRef> find_first_threads() const {
    std::vector<OTF2_LocationRef> first_locations;
    std::map<OTF2_LocationRef, bool> is_listed;
    if (const auto* mpi_locations = find_value(raw_.paradigm_locations, OTF2_PARADIGM_MPI)) {
      for (const OTF2_LocationRef ref : *mpi_locations) {
        if (raw_.locations.contains(ref) && !std::exchange(is_listed[ref], true))
          first_locations.push_back(ref);
      }
    }
    if (!first_locations.empty()) return first_locations;
    std::map<Ref, OTF2_LocationRef> by_process;
    for (const auto& [ref, location] : raw_.locations) {
      const Raw::Process* process = find_value(raw_.processes, location.process);
      const bool is_device =
          process != nullptr && process->type == OTF2_LOCATION_GROUP_TYPE_ACCELERATOR;
      if (get_location_kind(location) == model::Location::Kind::cpu && !is_device)
        by_process.try_emplace(location.process, ref);
    }
    for (const auto& [process, ref] : by_process) first_locations.push_back(ref);
    if (first_locations.empty()) first_locations.push_back(raw_.locations.begin()->first);
    return first_locations;
  }

  /// The system tree may go below the host, to sockets and cores.
  std::string find_host_name(Ref process_ref) const {
    const Raw::Process* process = find_value(raw_.processes, process_ref);
    const Raw::Node* process_node =
        process != nullptr ? find_value(raw_.nodes, process->node) : nullptr;
    const Raw::Node* node = process_node;
    for (int level = 0; node != nullptr && level < 16; ++level) {
      if (raw_.get_string(node->kind) == "node") return raw_.get_string(node->name);
      node = find_value(raw_.nodes, node->parent);
    }
    return process_node != nullptr ? raw_.get_string(process_node->name) : "";
  }

  void add_locations() {
    const std::vector<OTF2_LocationRef> first_locations = find_first_threads();
    absl::flat_hash_map<OTF2_LocationRef, std::uint32_t> rank_of_first;
    absl::flat_hash_map<Ref, std::uint32_t> rank_of_process;
    for (std::uint32_t rank = 0; rank < first_locations.size(); ++rank) {
      const Ref process = raw_.locations.at(first_locations[rank]).process;
      rank_of_first[first_locations[rank]] = rank;
      rank_of_process.try_emplace(process, rank);
      trace_.ranks.push_back({.node = find_host_name(process)});
    }
    std::vector<std::tuple<std::uint32_t, bool, model::Location::Kind, OTF2_LocationRef>> order;
    for (const auto& [ref, location] : raw_.locations) {
      const std::uint32_t* first = find_value(rank_of_first, ref);
      const std::uint32_t* rank =
          first != nullptr ? first : find_value(rank_of_process, location.process);
      if (const Raw::Process* process = find_value(raw_.processes, location.process);
          rank == nullptr && process != nullptr) {
        rank = find_value(rank_of_process, process->creator);
      }
      order.emplace_back(rank != nullptr ? *rank : 0, first == nullptr, get_location_kind(location),
                         ref);
    }
    std::ranges::sort(order);
    trace_.locations.reserve(order.size());
    for (const auto& [rank, is_secondary, kind, ref] : order) {
      const model::LocationId id =
          trace_.locations.add_row({.kind = kind,
                                    .name = raw_.get_string(raw_.locations.at(ref).name),
                                    .rank = rank,
                                    .thread = trace_.ranks[rank].location_count++});
      if (!is_secondary) trace_.ranks[rank].first_location = id;
      definitions_.location_refs.add_row(ref);
      location_ids_[ref] = id;
    }
  }

  /// Returns the members as world ranks or, for threads, location ids. Empty if any is undefined.
  std::vector<std::uint32_t> resolve_members(const Raw::Group& group) const {
    const bool is_mpi_group = group.paradigm == OTF2_PARADIGM_MPI;
    const auto* paradigm_locations = find_value(raw_.paradigm_locations, group.paradigm);
    std::vector<std::uint32_t> members;
    for (const std::uint64_t member : group.members) {
      const model::LocationId* id = nullptr;
      if (group.type == OTF2_GROUP_TYPE_COMM_LOCATIONS) {
        id = find_value(location_ids_, member);
      } else if (paradigm_locations != nullptr && member < paradigm_locations->size()) {
        id = find_value(location_ids_, (*paradigm_locations)[member]);
      } else if (paradigm_locations == nullptr && is_mpi_group && member < trace_.ranks.size()) {
        id = &trace_.ranks[member].first_location;
      }
      if (id == nullptr) return {};
      members.push_back(is_mpi_group ? trace_.locations[*id].rank
                                     : static_cast<std::uint32_t>(*id));
    }
    return members;
  }

  void add_communicator(Ref ref, const Raw::Communicator& communicator) {
    const Raw::Group* group = find_value(raw_.groups, communicator.group);
    if (group == nullptr) return;
    model::Group new_group{.name = raw_.get_string(communicator.name),
                           .members = resolve_members(*group)};
    if (group->paradigm != OTF2_PARADIGM_MPI) {
      new_group.kind = model::Group::Kind::team;
      if (!new_group.members.empty())
        definitions_.teams[ref] = trace_.groups.add_row(std::move(new_group));
      return;
    }
    if (const Raw::Group* other_group = find_value(raw_.groups, communicator.other_group)) {
      new_group.first_side_size = static_cast<std::uint32_t>(new_group.members.size());
      std::ranges::copy(resolve_members(*other_group), std::back_inserter(new_group.members));
    } else if (group->type == OTF2_GROUP_TYPE_COMM_SELF) {
      new_group.kind = model::Group::Kind::self;
      new_group.members.clear();
    } else if (new_group.members.size() == trace_.ranks.size() &&
               std::ranges::is_sorted(new_group.members) &&
               (new_group.name == "MPI_COMM_WORLD" || (!has_world_ && !has_named_world_))) {
      new_group.kind = model::Group::Kind::world;
      has_world_ = true;
    }
    definitions_.communicators[ref] = {trace_.groups.add_row(std::move(new_group)),
                                       (group->flags & OTF2_GROUP_FLAG_GLOBAL_MEMBERS) != 0};
  }

  /// A window or file has the members of its communicator, but its own sequence of collective
  /// calls.
  model::GroupId add_derived_group(model::GroupId communicator, model::Group::Kind kind,
                                   const std::string& name) {
    return trace_.groups.add_row({kind, name, trace_.groups[communicator].members});
  }

  void add_groups() {
    has_named_world_ = std::ranges::any_of(raw_.communicators, [&](const auto& entry) {
      return raw_.get_string(entry.second.name) == "MPI_COMM_WORLD";
    });
    for (const auto& [ref, communicator] : raw_.communicators) add_communicator(ref, communicator);
    // One-sided records on any other kind of window are copies to and from a device.
    for (const auto& [ref, window] : raw_.windows) {
      if (const auto* parent = find_value(definitions_.communicators, window.communicator)) {
        definitions_.windows[ref] = add_derived_group(parent->group, model::Group::Kind::window,
                                                      raw_.get_string(window.name));
      }
    }
    absl::flat_hash_map<model::GroupId, model::GroupId> file_groups;
    for (const auto& [ref, communicator] : raw_.file_communicators) {
      if (const auto* parent = find_value(definitions_.communicators, communicator)) {
        const auto [entry, is_new] = file_groups.try_emplace(parent->group);
        if (is_new) entry->second = add_derived_group(parent->group, model::Group::Kind::file, "");
        definitions_.files[ref] = entry->second;
      }
    }
    for (const auto& [ref, group] : raw_.groups) {
      if (!definitions_.windows.empty() && group.paradigm == OTF2_PARADIGM_MPI) {
        definitions_.rank_groups[ref] = resolve_members(group);
      }
    }
    model::Group all_ranks{.members = std::vector<std::uint32_t>(trace_.ranks.size())};
    std::iota(all_ranks.members.begin(), all_ranks.members.end(), 0);
    definitions_.all_ranks = trace_.groups.add_row(std::move(all_ranks));
  }

  void add_counters() {
    absl::flat_hash_map<std::string, std::uint32_t> counter_indices;
    for (const auto& [ref, members] : raw_.metric_classes) {
      for (const Ref member : members) {
        const Raw::Metric* metric = find_value(raw_.metrics, member);
        if (metric == nullptr) break;
        const bool is_accumulating =
            (metric->mode & OTF2_METRIC_VALUE_MASK) == OTF2_METRIC_VALUE_ACCUMULATED;
        const auto [entry, is_new] =
            counter_indices.try_emplace(raw_.get_string(metric->name), trace_.counters.size());
        if (is_new)
          trace_.counters.push_back({entry->first, raw_.get_string(metric->unit), is_accumulating});
        definitions_.metrics[ref].push_back(
            {entry->second, metric->scale, metric->mode == OTF2_METRIC_ACCUMULATED_LAST});
      }
    }
    for (const auto& [ref, metric_class] : raw_.metric_instances) {
      if (const auto* members = find_value(definitions_.metrics, metric_class)) {
        std::vector<Definitions::MetricMember> class_members = *members;
        definitions_.metrics[ref] = std::move(class_members);
      }
    }
  }

  Definitions& definitions_;
  const Raw& raw_;
  model::Trace& trace_;
  absl::flat_hash_map<OTF2_LocationRef, model::LocationId> location_ids_;
  bool has_world_ = false;
  bool has_named_world_ = false;
};

}  // namespace

Definitions read_definitions(const Archive& archive, model::Trace& trace) {
  Definitions definitions{.raw = read_raw_definitions(archive)};
  DefinitionResolver{definitions, trace}.resolve_definitions();
  return definitions;
}

}  // namespace kappa::trace_reader
