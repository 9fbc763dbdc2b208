#include "tests/support/archive_writer.h"

#include <algorithm>
#include <numeric>
#include <stdexcept>
#include <utility>

namespace kappa {
namespace {

constexpr std::pair<std::string_view, OTF2_RegionRole> roles_by_prefix[] = {
    {"MPI_Barrier", OTF2_REGION_ROLE_BARRIER},
    {"MPI_All", OTF2_REGION_ROLE_COLL_ALL2ALL},
    {"MPI_Bcast", OTF2_REGION_ROLE_COLL_ONE2ALL},
    {"MPI_Scatter", OTF2_REGION_ROLE_COLL_ONE2ALL},
    {"MPI_Reduce", OTF2_REGION_ROLE_COLL_ALL2ONE},
    {"MPI_Gather", OTF2_REGION_ROLE_COLL_ALL2ONE},
    {"MPI_Scan", OTF2_REGION_ROLE_COLL_OTHER},
    {"MPI_Send", OTF2_REGION_ROLE_POINT2POINT},
    {"MPI_Ssend", OTF2_REGION_ROLE_POINT2POINT},
    {"MPI_Recv", OTF2_REGION_ROLE_POINT2POINT},
    {"MPI_Isend", OTF2_REGION_ROLE_POINT2POINT},
    {"MPI_Irecv", OTF2_REGION_ROLE_POINT2POINT},
    {"MPI_Win", OTF2_REGION_ROLE_RMA},
    {"MPI_File", OTF2_REGION_ROLE_FILE_IO},
    {"!$omp parallel", OTF2_REGION_ROLE_PARALLEL},
    {"!$omp for", OTF2_REGION_ROLE_LOOP},
    {"!$omp implicit barrier", OTF2_REGION_ROLE_IMPLICIT_BARRIER},
    {"!$omp barrier", OTF2_REGION_ROLE_BARRIER},
    {"!$omp critical sblock", OTF2_REGION_ROLE_CRITICAL_SBLOCK},
    {"!$omp critical", OTF2_REGION_ROLE_CRITICAL},
    {"!$omp ordered sblock", OTF2_REGION_ROLE_ORDERED_SBLOCK},
    {"!$omp ordered", OTF2_REGION_ROLE_ORDERED},
    {"!$omp single sblock", OTF2_REGION_ROLE_SINGLE_SBLOCK},
    {"!$omp single", OTF2_REGION_ROLE_SINGLE},
    {"!$omp master", OTF2_REGION_ROLE_MASTER},
    {"!$omp create task", OTF2_REGION_ROLE_TASK_CREATE},
    {"!$omp taskwait", OTF2_REGION_ROLE_TASK_WAIT},
    {"!$omp task", OTF2_REGION_ROLE_TASK},
    {"omp_", OTF2_REGION_ROLE_WRAPPER},
    {"pthread_", OTF2_REGION_ROLE_WRAPPER},
};

ArchiveWriter::Region make_region(const std::string& name) {
  ArchiveWriter::Region region{.name = name, .file = "/src/main.c", .line = 1};
  for (const auto& [prefix, role] : roles_by_prefix) {
    if (name.starts_with(prefix)) {
      region.role = role;
      break;
    }
  }
  if (name.starts_with("MPI_")) return {name, region.role, OTF2_PARADIGM_MPI, "MPI"};
  if (name.starts_with("omp_")) return {name, region.role, OTF2_PARADIGM_OPENMP, "OMP"};
  if (name.starts_with("pthread_")) return {name, region.role, OTF2_PARADIGM_PTHREAD, "PTHREAD"};
  if (name.starts_with("!$omp")) region.paradigm = OTF2_PARADIGM_OPENMP;
  if (const auto at_sign = name.find(" @"); at_sign != std::string::npos) {
    const auto colon = name.rfind(':');
    region.file = "/src/" + name.substr(at_sign + 2, colon - at_sign - 2);
    region.line = std::stoul(name.substr(colon + 1));
  }
  return region;
}

void check_status(OTF2_ErrorCode status) {
  if (status != OTF2_SUCCESS) throw std::runtime_error{OTF2_Error_GetDescription(status)};
}

constexpr OTF2_FlushCallbacks always_flush{[](void*, OTF2_FileType, OTF2_LocationRef, void*,
                                              bool) -> OTF2_FlushType { return OTF2_FLUSH; },
                                           nullptr};

}  // namespace

ArchiveWriter::ArchiveWriter(const std::filesystem::path& directory, std::uint32_t rank_count)
    : rank_count_{rank_count} {
  // A chunk must hold the largest group, and libotf2 clears a whole one for each location.
  const std::uint64_t definition_chunk =
      std::max<std::uint64_t>(OTF2_CHUNK_SIZE_MIN, rank_count * 10);
  archive_ = OTF2_Archive_Open(directory.c_str(), "traces", OTF2_FILEMODE_WRITE, 1 << 20,
                               definition_chunk, OTF2_SUBSTRATE_POSIX, OTF2_COMPRESSION_NONE);
  if (archive_ == nullptr) throw std::runtime_error{"cannot write to " + directory.string()};
  check_status(OTF2_Archive_SetFlushCallbacks(archive_, &always_flush, nullptr));
  check_status(OTF2_Archive_SetSerialCollectiveCallbacks(archive_));
  check_status(OTF2_Archive_OpenEvtFiles(archive_));
  OTF2_Archive_SetCreator(archive_, "Kappa's generator");
  for (const char* property :
       {"OTF2::MPI_COMMUNICATION_COMPLETE", "OTF2::THREAD_LOCK_EVENT_COMPLETE",
        "OTF2::THREAD_FORK_JOIN_EVENT_COMPLETE", "OTF2::THREAD_CREATE_WAIT_EVENT_COMPLETE"}) {
    OTF2_Archive_SetBoolProperty(archive_, property, true, false);
  }
  intern_string("");
  std::vector<std::uint64_t> all_ranks(rank_count);
  std::iota(all_ranks.begin(), all_ranks.end(), 0);
  add_communicator(all_ranks);
  add_communicator({});
}

ArchiveWriter::~ArchiveWriter() { OTF2_Archive_Close(archive_); }

OTF2_StringRef ArchiveWriter::intern_string(const std::string& text) {
  const auto [entry, is_new] = string_ids_.try_emplace(text, strings_.size());
  if (is_new) strings_.push_back(&entry->first);
  return entry->second;
}

OTF2_RegionRef ArchiveWriter::intern_region(const std::string& name) {
  const auto iterator = region_ids_.find(name);
  return iterator != region_ids_.end() ? iterator->second : add_region(make_region(name));
}

OTF2_RegionRef ArchiveWriter::add_region(Region region) {
  region_ids_[region.name] = regions.size();
  regions.push_back(std::move(region));
  return regions.size() - 1;
}

OTF2_CommRef ArchiveWriter::add_communicator(std::vector<std::uint64_t> ranks,
                                             std::vector<std::uint64_t> other_side) {
  communicators_.push_back({OTF2_PARADIGM_MPI, std::move(ranks), std::move(other_side)});
  return communicators_.size() - 1;
}

OTF2_CommRef ArchiveWriter::intern_team(const std::vector<OTF2_LocationRef>& threads) {
  const auto [entry, is_new] = teams_.try_emplace(threads, communicators_.size());
  if (is_new) communicators_.push_back({OTF2_PARADIGM_OPENMP, threads});
  return entry->second;
}

OTF2_EvtWriter* ArchiveWriter::open_location(OTF2_LocationRef location, OTF2_LocationType type) {
  locations_.try_emplace(location, Location{type, 0});
  return OTF2_Archive_GetEvtWriter(archive_, location);
}

void ArchiveWriter::close_location(OTF2_LocationRef location) {
  OTF2_EvtWriter* events = open_location(location);
  check_status(OTF2_EvtWriter_GetNumberOfEvents(events, &locations_.at(location).events));
  check_status(OTF2_Archive_CloseEvtWriter(archive_, events));
}

// A string must be defined before its first use, and in the order of the ids.
OTF2_StringRef ArchiveWriter::write_string(OTF2_GlobalDefWriter* writer, const std::string& text) {
  const OTF2_StringRef id = intern_string(text);
  for (; strings_written_ < strings_.size(); ++strings_written_) {
    OTF2_GlobalDefWriter_WriteString(writer, strings_written_, strings_[strings_written_]->c_str());
  }
  return id;
}

void ArchiveWriter::write_locations(OTF2_GlobalDefWriter* writer) {
  OTF2_GlobalDefWriter_WriteSystemTreeNode(writer, 0, write_string(writer, "Linux"),
                                           write_string(writer, "machine"),
                                           OTF2_UNDEFINED_SYSTEM_TREE_NODE);
  for (std::uint32_t node = 0; node * ranks_per_node < rank_count_; ++node) {
    OTF2_GlobalDefWriter_WriteSystemTreeNode(writer, node + 1,
                                             write_string(writer, "node" + std::to_string(node)),
                                             write_string(writer, "node"), 0);
  }
  for (std::uint32_t rank = 0; rank < rank_count_; ++rank) {
    OTF2_GlobalDefWriter_WriteLocationGroup(
        writer, rank,
        write_string(writer, has_mpi ? "MPI Rank " + std::to_string(rank) : "Process"),
        OTF2_LOCATION_GROUP_TYPE_PROCESS, 1 + rank / ranks_per_node, OTF2_UNDEFINED_LOCATION_GROUP);
  }
  std::map<std::uint32_t, std::vector<OTF2_LocationRef>> by_rank;
  for (const auto& [id, location_info] : locations_)
    by_rank[static_cast<std::uint32_t>(id)].push_back(id);
  for (const auto& [rank, ids] : by_rank) {
    for (const OTF2_LocationRef id : ids) {
      const Location& location_info = locations_.at(id);
      const std::string name =
          id == rank ? "Master thread" : "OMP thread " + std::to_string(id >> 32);
      OTF2_GlobalDefWriter_WriteLocation(
          writer, id, write_string(writer, name), location_info.type,
          declared_events ? declared_events(location_info.events) : location_info.events, rank);
    }
  }
}

void ArchiveWriter::write_communicators(OTF2_GlobalDefWriter* writer) {
  OTF2_GroupRef group_count = 0;
  const auto write_group = [&](OTF2_GroupType type, OTF2_Paradigm paradigm,
                               const std::vector<std::uint64_t>& members) {
    check_status(OTF2_GlobalDefWriter_WriteGroup(writer, group_count, 0, type, paradigm,
                                                 OTF2_GROUP_FLAG_NONE, members.size(),
                                                 members.data()));
    return group_count++;
  };
  if (has_mpi)
    write_group(OTF2_GROUP_TYPE_COMM_LOCATIONS, OTF2_PARADIGM_MPI, communicators_[world].members);
  std::vector<OTF2_LocationRef> threads;
  threads.reserve(locations_.size());
  for (const auto& [id, location_info] : locations_) threads.push_back(id);
  if (!teams_.empty()) write_group(OTF2_GROUP_TYPE_COMM_LOCATIONS, OTF2_PARADIGM_OPENMP, threads);

  for (OTF2_CommRef id = 0; id < communicators_.size(); ++id) {
    auto& [paradigm, members, other_side] = communicators_[id];
    if (paradigm == OTF2_PARADIGM_MPI && !has_mpi) continue;
    if (paradigm == OTF2_PARADIGM_OPENMP) {
      for (auto& member : members)
        member = std::ranges::lower_bound(threads, member) - threads.begin();
    }
    const OTF2_StringRef name = write_string(writer, id == world  ? "MPI_COMM_WORLD"
                                                     : id == self ? "MPI_COMM_SELF"
                                                                  : "");
    const OTF2_GroupRef first = write_group(
        id == self ? OTF2_GROUP_TYPE_COMM_SELF : OTF2_GROUP_TYPE_COMM_GROUP, paradigm, members);
    if (other_side.empty()) {
      OTF2_GlobalDefWriter_WriteComm(writer, id, name, first, OTF2_UNDEFINED_COMM,
                                     OTF2_COMM_FLAG_NONE);
    } else {
      OTF2_GlobalDefWriter_WriteInterComm(
          writer, id, name, first, write_group(OTF2_GROUP_TYPE_COMM_GROUP, paradigm, other_side),
          world, OTF2_COMM_FLAG_NONE);
    }
  }
}

std::uint64_t ArchiveWriter::finish_archive(OTF2_TimeStamp begin, OTF2_TimeStamp end) {
  check_status(OTF2_Archive_CloseEvtFiles(archive_));
  check_status(OTF2_Archive_OpenDefFiles(archive_));
  std::uint64_t events = 0;
  for (const auto& [id, location_info] : locations_) {
    events += location_info.events;
    OTF2_DefWriter* local_writer = OTF2_Archive_GetDefWriter(archive_, id);
    if (local_definitions) local_definitions(id, local_writer);
    check_status(OTF2_Archive_CloseDefWriter(archive_, local_writer));
  }
  check_status(OTF2_Archive_CloseDefFiles(archive_));

  OTF2_GlobalDefWriter* writer = OTF2_Archive_GetGlobalDefWriter(archive_);
  OTF2_GlobalDefWriter_WriteClockProperties(writer, 1'000'000'000, begin, end - begin,
                                            OTF2_UNDEFINED_TIMESTAMP);
  write_locations(writer);
  for (OTF2_RegionRef id = 0; id < regions.size(); ++id) {
    const Region& region = regions[id];
    const OTF2_StringRef name = write_string(writer, region.name);
    OTF2_GlobalDefWriter_WriteRegion(writer, id, name, name, 0, region.role, region.paradigm,
                                     OTF2_REGION_FLAG_NONE, write_string(writer, region.file),
                                     region.line, 0);
  }
  write_communicators(writer);
  for (const auto& write_definitions : extra_definitions) write_definitions(writer);
  check_status(OTF2_Archive_Close(std::exchange(archive_, nullptr)));
  return events;
}

}  // namespace kappa
