#include "recorder/archive/definitions.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

namespace kappa::recorder {
namespace {

struct RegionTraits {
  OTF2_Paradigm paradigm;
  OTF2_RegionRole role;
};
constexpr RegionTraits region_traits[] = {
#define KAPPA_CALL(id, name, paradigm, role, scope_kind) \
  {OTF2_PARADIGM_##paradigm, OTF2_REGION_ROLE_##role},
#include "recorder/format/calls.def"
#define KAPPA_MPI(name, role, ...) {OTF2_PARADIGM_MPI, OTF2_REGION_ROLE_##role},
#include "recorder/format/mpi_calls.def"
};

constexpr OTF2_IoParadigmRef posix_io = 0, mpi_io = 1;

}  // namespace

Definitions::Definitions(const Job& job)
    : job_{job},
      ids_(job.processes.size()),
      contingents_(job.processes.size(), OTF2_UNDEFINED_COMM) {
  strings_("");
  std::vector<std::uint64_t> masters;
  for (std::size_t rank = 0; rank < job.processes.size(); ++rank) {
    masters.push_back(make_location_id(rank, 0));
    first_location_.push_back(all_locations_.size());
    const std::size_t threads = std::max<std::size_t>(1, job.processes[rank].threads.size());
    for (std::size_t thread = 0; thread < threads; ++thread)
      all_locations_.push_back(make_location_id(rank, thread));
  }
  if (job.uses_mpi) {
    groups_({OTF2_GROUP_TYPE_COMM_LOCATIONS, OTF2_PARADIGM_MPI, masters});
    communicators_ = {
        {"MPI_COMM_WORLD", groups_({OTF2_GROUP_TYPE_COMM_GROUP, OTF2_PARADIGM_MPI, masters})},
        {"MPI_COMM_SELF", groups_({OTF2_GROUP_TYPE_COMM_SELF, OTF2_PARADIGM_MPI, {}})}};
  }
  for (std::size_t rank = 0; rank < job.processes.size(); ++rank) add_process(rank);
}

OTF2_GroupRef Definitions::intern_group(std::span<const std::uint32_t> ranks) {
  return groups_({OTF2_GROUP_TYPE_COMM_GROUP, OTF2_PARADIGM_MPI, {ranks.begin(), ranks.end()}});
}

OTF2_CommRef Definitions::add_communicator(const ProcessImage& process, std::uint32_t ref) {
  const auto definition = process.get_header<CommunicatorDefinition>(ref);
  if (definition.type != CommunicatorDefinition::ordinary) {
    return definition.type == CommunicatorDefinition::world ? 0 : 1;
  }
  const auto [entry, is_new] = by_identity_.try_emplace(
      {DefinitionKind::communicator, definition.identity}, communicators_.size());
  if (is_new) {
    communicators_.push_back({"", intern_group(process.get_numbers(definition.group))});
    if (definition.remote_group != 0) {
      communicators_.back().remote_group =
          intern_group(process.get_numbers(definition.remote_group));
    }
  }
  return entry->second;
}

OTF2_CommRef Definitions::add_threads(std::size_t rank, OTF2_Paradigm paradigm,
                                      std::span<const std::uint32_t> threads) {
  const auto [entry, is_first_use] = by_identity_.try_emplace({DefinitionKind::team, paradigm});
  if (is_first_use) groups_({OTF2_GROUP_TYPE_COMM_LOCATIONS, paradigm, all_locations_});
  Group group{OTF2_GROUP_TYPE_COMM_GROUP, paradigm};
  for (const std::uint32_t thread : threads)
    group.members.push_back(first_location_[rank] + thread);
  communicators_.push_back({"", groups_(group)});
  return static_cast<OTF2_CommRef>(communicators_.size() - 1);
}

void Definitions::add_process(std::size_t rank) {
  const ProcessImage& process = job_.processes[rank];
  auto& ids = ids_[rank];
  for (const std::uint32_t ref : process.find_refs(DefinitionKind::communicator)) {
    ids[ref] = add_communicator(process, ref);
  }
  for (const std::uint32_t ref : process.find_refs(DefinitionKind::team)) {
    ids[ref] = add_threads(rank, OTF2_PARADIGM_OPENMP, process.get_numbers(ref));
  }
  for (const std::uint32_t ref : process.find_refs(DefinitionKind::window)) {
    const auto window = process.get_header<WindowDefinition>(ref);
    const auto [entry, is_new] =
        by_identity_.try_emplace({DefinitionKind::window, window.identity}, windows_.size());
    if (is_new) windows_.push_back(ids[window.communicator]);
    ids[ref] = entry->second;
  }
  for (const std::uint32_t ref : process.find_refs(DefinitionKind::file)) {
    const auto file = process.get_header<FileDefinition>(ref);
    const bool is_shared = file.communicator != 0;
    const auto [entry, is_new] = by_identity_.try_emplace(
        {DefinitionKind::file, file.identity + (is_shared ? 0 : rank)}, files_.size());
    if (is_new) {
      files_.push_back({process.get_trailing_text<FileDefinition>(ref),
                        is_shared ? ids[file.communicator] : OTF2_UNDEFINED_COMM});
    }
    ids[ref] = entry->second;
  }
  if (std::ranges::any_of(process.threads,
                          [](auto& thread) { return thread.state.role == ThreadRole::posix; })) {
    std::vector<std::uint32_t> threads(process.threads.size());
    std::iota(threads.begin(), threads.end(), 0);
    contingents_[rank] = add_threads(rank, OTF2_PARADIGM_PTHREAD, threads);
  }
}

std::uint32_t Definitions::get_archive_id(std::size_t rank, std::uint32_t ref) const {
  const auto match = ids_[rank].find(ref);
  return match != ids_[rank].end() ? match->second : OTF2_UNDEFINED_UINT32;
}

OTF2_GroupRef Definitions::define_rank_group(std::size_t rank, std::uint32_t ref) {
  const std::scoped_lock lock{mutex_};
  return intern_group(job_.processes[rank].get_numbers(ref));
}

OTF2_StringRef Definitions::define_string(const std::string& text) {
  const std::scoped_lock lock{mutex_};
  return strings_(text);
}

OTF2_RegionRef Definitions::define_region(const PathStep& step) {
  const std::scoped_lock lock{mutex_};
  return regions_({step.function, step.call});
}

OTF2_SourceCodeLocationRef Definitions::define_site(const SourceLine* line) {
  const std::scoped_lock lock{mutex_};
  return line != nullptr ? sites_(line) : OTF2_UNDEFINED_SOURCE_CODE_LOCATION;
}

OTF2_ParameterRef Definitions::define_parameter(model::Parameter parameter) {
  const std::scoped_lock lock{mutex_};
  return parameters_(parameter);
}

OTF2_StringRef Definitions::write_string(OTF2_GlobalDefWriter* writer, const std::string& text) {
  const OTF2_StringRef id = strings_(text.substr(0, 32768));  // a record must fit a chunk
  for (; written_string_count_ < strings_.size(); ++written_string_count_) {
    OTF2_GlobalDefWriter_WriteString(writer, written_string_count_,
                                     strings_[written_string_count_].c_str());
  }
  return id;
}

void Definitions::write_definitions(OTF2_GlobalDefWriter* writer,
                                    const std::vector<std::vector<LocationSummary>>& locations) {
  Word begin = ~Word{0};
  Word end = 0;
  for (const auto& threads : locations) {
    for (const LocationSummary& location : threads) {
      begin = std::min(begin, location.begin_ns);
      end = std::max(end, location.end_ns);
    }
  }
  begin = std::min(begin, end);
  OTF2_GlobalDefWriter_WriteClockProperties(writer, 1'000'000'000, begin, end - begin,
                                            OTF2_UNDEFINED_TIMESTAMP);
  const auto write_paradigm = [&](OTF2_Paradigm id, const char* name, OTF2_ParadigmClass kind) {
    if (id == OTF2_PARADIGM_MPI ? job_.uses_mpi
                                : by_identity_.contains({DefinitionKind::team, id})) {
      OTF2_GlobalDefWriter_WriteParadigm(writer, id, write_string(writer, name), kind);
    }
  };
  write_paradigm(OTF2_PARADIGM_MPI, "MPI", OTF2_PARADIGM_CLASS_PROCESS);
  write_paradigm(OTF2_PARADIGM_OPENMP, "OpenMP", OTF2_PARADIGM_CLASS_THREAD_FORK_JOIN);
  write_paradigm(OTF2_PARADIGM_PTHREAD, "Pthread", OTF2_PARADIGM_CLASS_THREAD_CREATE_WAIT);
  write_system(writer, locations);
  write_regions(writer);
  write_communication(writer);
  write_files(writer);
  write_counters(writer);
}

void Definitions::write_system(OTF2_GlobalDefWriter* writer,
                               const std::vector<std::vector<LocationSummary>>& locations) {
  const OTF2_StringRef machine = write_string(writer, "machine");
  OTF2_GlobalDefWriter_WriteSystemTreeNode(writer, 0, machine, machine,
                                           OTF2_UNDEFINED_SYSTEM_TREE_NODE);
  OTF2_GlobalDefWriter_WriteSystemTreeNodeDomain(writer, 0, OTF2_SYSTEM_TREE_DOMAIN_MACHINE);
  InternTable<std::string> hosts;
  for (const ProcessImage& process : job_.processes) hosts(process.state.host.data());
  for (std::uint32_t host = 0; host < hosts.size(); ++host) {
    OTF2_GlobalDefWriter_WriteSystemTreeNode(writer, host + 1, write_string(writer, hosts[host]),
                                             write_string(writer, "node"), 0);
    OTF2_GlobalDefWriter_WriteSystemTreeNodeDomain(writer, host + 1,
                                                   OTF2_SYSTEM_TREE_DOMAIN_SHARED_MEMORY);
  }
  for (std::uint32_t rank = 0; rank < locations.size(); ++rank) {
    const std::string name = fmt::format("{} {}", job_.uses_mpi ? "MPI Rank" : "Process", rank);
    OTF2_GlobalDefWriter_WriteLocationGroup(
        writer, rank, write_string(writer, name), OTF2_LOCATION_GROUP_TYPE_PROCESS,
        hosts(job_.processes[rank].state.host.data()) + 1, OTF2_UNDEFINED_LOCATION_GROUP);
  }
  for (std::uint32_t rank = 0; rank < locations.size(); ++rank) {
    for (std::size_t thread = 0; thread < locations[rank].size(); ++thread) {
      const bool is_worker =
          thread != 0 && job_.processes[rank].threads[thread].state.role == ThreadRole::openmp;
      const std::string name =
          thread == 0 ? "Master thread"
                      : fmt::format("{} {}", is_worker ? "OMP thread" : "Pthread thread", thread);
      OTF2_GlobalDefWriter_WriteLocation(writer, make_location_id(rank, thread),
                                         write_string(writer, name), OTF2_LOCATION_TYPE_CPU_THREAD,
                                         locations[rank][thread].event_count, rank);
    }
  }
}

void Definitions::write_regions(OTF2_GlobalDefWriter* writer) {
  for (std::uint32_t id = 0; id < regions_.size(); ++id) {
    const auto& [function, call] = regions_[id];
    const RegionTraits kind = region_traits[static_cast<std::size_t>(call)];
    const std::string& file = is_mpi(call) ? "MPI" : function->start.file;
    OTF2_GlobalDefWriter_WriteRegion(
        writer, id, write_string(writer, function->name),
        write_string(writer, function->symbol.empty() ? function->name : function->symbol), 0,
        kind.role, kind.paradigm, OTF2_REGION_FLAG_NONE,
        file.empty() ? OTF2_UNDEFINED_STRING : write_string(writer, file), function->start.number,
        0);
  }
  // Scalasca looks for a region that stands for each program.
  InternTable<std::string> programs;
  for (const ProcessImage& process : job_.processes) programs(process.state.program.data());
  for (std::uint32_t id = 0; id < programs.size(); ++id) {
    OTF2_GlobalDefWriter_WriteRegion(
        writer, regions_.size() + id,
        write_string(writer, std::filesystem::path{programs[id]}.filename()),
        write_string(writer, programs[id]), 0, OTF2_REGION_ROLE_ARTIFICIAL,
        OTF2_PARADIGM_MEASUREMENT_SYSTEM, OTF2_REGION_FLAG_NONE, OTF2_UNDEFINED_STRING, 0, 0);
  }
  for (std::uint32_t id = 0; id < sites_.size(); ++id) {
    OTF2_GlobalDefWriter_WriteSourceCodeLocation(writer, id, write_string(writer, sites_[id]->file),
                                                 sites_[id]->number);
  }
  OTF2_GlobalDefWriter_WriteAttribute(
      writer, site_attribute, write_string(writer, "SOURCE_CODE_LOCATION"),
      write_string(writer, "Where the region was called from"), OTF2_TYPE_SOURCE_CODE_LOCATION);
  OTF2_GlobalDefWriter_WriteAttribute(
      writer, calls_attribute, write_string(writer, "kappa::calls"),
      write_string(writer, "The failed polls that this visit stands for"), OTF2_TYPE_UINT64);
  OTF2_GlobalDefWriter_WriteAttribute(
      writer, interleaved_attribute, write_string(writer, "kappa::interleaved"),
      write_string(writer, "Those polls alternated with the computation before this visit"),
      OTF2_TYPE_UINT8);
  for (std::uint32_t id = 0; id < parameters_.size(); ++id) {
    const char* name = model::parameter_names[static_cast<std::size_t>(parameters_[id])];
    OTF2_GlobalDefWriter_WriteParameter(writer, id, write_string(writer, name),
                                        OTF2_PARAMETER_TYPE_UINT64);
  }
}

void Definitions::write_communication(OTF2_GlobalDefWriter* writer) {
  for (std::uint32_t id = 0; id < groups_.size(); ++id) {
    const Group& group = groups_[id];
    OTF2_GlobalDefWriter_WriteGroup(writer, id, 0, group.type, group.paradigm, OTF2_GROUP_FLAG_NONE,
                                    static_cast<std::uint32_t>(group.members.size()),
                                    group.members.data());
  }
  for (std::uint32_t id = 0; id < communicators_.size(); ++id) {
    const auto& [name, group, remote_group] = communicators_[id];
    if (remote_group == OTF2_UNDEFINED_GROUP) {
      OTF2_GlobalDefWriter_WriteComm(writer, id, write_string(writer, name), group,
                                     OTF2_UNDEFINED_COMM, OTF2_COMM_FLAG_NONE);
    } else {
      OTF2_GlobalDefWriter_WriteInterComm(writer, id, 0, group, remote_group, OTF2_UNDEFINED_COMM,
                                          OTF2_COMM_FLAG_NONE);
    }
  }
  for (std::uint32_t id = 0; id < windows_.size(); ++id) {
    OTF2_GlobalDefWriter_WriteRmaWin(writer, id, write_string(writer, fmt::format("Window {}", id)),
                                     windows_[id], OTF2_RMA_WIN_FLAG_CREATE_DESTROY_EVENTS);
  }
}

void Definitions::write_files(OTF2_GlobalDefWriter* writer) {
  if (files_.empty()) return;
  const auto write_paradigm = [&](OTF2_IoParadigmRef id, const char* name,
                                  OTF2_IoParadigmClass kind) {
    OTF2_GlobalDefWriter_WriteIoParadigm(
        writer, id, write_string(writer, name), write_string(writer, name), kind,
        id == posix_io ? OTF2_IO_PARADIGM_FLAG_OS : OTF2_IO_PARADIGM_FLAG_NONE, 0, nullptr, nullptr,
        nullptr);
  };
  write_paradigm(posix_io, "POSIX", OTF2_IO_PARADIGM_CLASS_SERIAL);
  write_paradigm(mpi_io, "MPI-IO", OTF2_IO_PARADIGM_CLASS_PARALLEL);
  InternTable<std::string> names;
  for (const File& file : files_) names(file.name);
  for (std::uint32_t id = 0; id < names.size(); ++id) {
    OTF2_GlobalDefWriter_WriteIoRegularFile(writer, id, write_string(writer, names[id]), 0);
  }
  for (std::uint32_t id = 0; id < files_.size(); ++id) {
    const auto& [name, communicator] = files_[id];
    const bool is_posix = communicator == OTF2_UNDEFINED_COMM;
    OTF2_GlobalDefWriter_WriteIoHandle(
        writer, id, write_string(writer, name), names(name), is_posix ? posix_io : mpi_io,
        is_posix ? OTF2_IO_HANDLE_FLAG_PRE_CREATED : OTF2_IO_HANDLE_FLAG_NONE, communicator,
        OTF2_UNDEFINED_IO_HANDLE);
    if (is_posix) {
      OTF2_GlobalDefWriter_WriteIoPreCreatedHandleState(writer, id, OTF2_IO_ACCESS_MODE_READ_WRITE,
                                                        OTF2_IO_STATUS_FLAG_NONE);
    }
  }
}

void Definitions::write_counters(OTF2_GlobalDefWriter* writer) {
  const ProcessState& state = std::ranges::max_element(job_.processes, {}, [](auto& process) {
                                return process.state.counter_count;
                              })->state;
  if (state.counter_count == 0) return;
  std::vector<OTF2_MetricMemberRef> members;
  for (std::uint32_t id = 0; id < state.counter_count; ++id) {
    const std::string name = state.counters[id].name.data();
    OTF2_GlobalDefWriter_WriteMetricMember(
        writer, id, write_string(writer, name), 0, OTF2_METRIC_TYPE_OTHER,
        OTF2_METRIC_ACCUMULATED_START, OTF2_TYPE_UINT64, OTF2_BASE_DECIMAL, 0,
        write_string(writer, name.ends_with("-clock") ? "ns" : "#"));
    members.push_back(id);
  }
  OTF2_GlobalDefWriter_WriteMetricClass(writer, counter_metric,
                                        static_cast<std::uint8_t>(members.size()), members.data(),
                                        OTF2_METRIC_SYNCHRONOUS, OTF2_RECORDER_KIND_CPU);
}

}  // namespace kappa::recorder
