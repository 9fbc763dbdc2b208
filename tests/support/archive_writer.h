// Writes an OTF2 archive with the definitions that Score-P would give it. A tick is a nanosecond.
#pragma once

#include <otf2/otf2.h>

#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <vector>

namespace kappa {

class ArchiveWriter {
 public:
  static constexpr OTF2_CommRef world = 0;
  static constexpr OTF2_CommRef self = 1;
  static constexpr OTF2_LocationRef make_location_ref(std::uint32_t rank,
                                                      std::uint32_t thread = 0) {
    return (OTF2_LocationRef{thread} << 32) | rank;
  }

  struct Region {
    std::string name;
    OTF2_RegionRole role = OTF2_REGION_ROLE_FUNCTION;
    OTF2_Paradigm paradigm = OTF2_PARADIGM_COMPILER;
    std::string file;
    std::uint32_t line = 0;
  };

  /// The anchor file is `directory`/traces.otf2.
  ArchiveWriter(const std::filesystem::path& directory, std::uint32_t rank_count);
  ArchiveWriter(const ArchiveWriter&) = delete;
  ArchiveWriter& operator=(const ArchiveWriter&) = delete;
  ~ArchiveWriter();

  OTF2_StringRef intern_string(const std::string& text);
  /// Finds or defines a region. Its role and paradigm follow from a name like "MPI_Send" or "!$omp
  /// for @main.c:12".
  OTF2_RegionRef intern_region(const std::string& name);
  /// Defines a new region, even if one has the same name.
  OTF2_RegionRef add_region(Region region);
  /// With `other_side` it is an inter-communicator.
  OTF2_CommRef add_communicator(std::vector<std::uint64_t> ranks,
                                std::vector<std::uint64_t> other_side = {});
  OTF2_CommRef intern_team(const std::vector<OTF2_LocationRef>& threads);

  OTF2_EvtWriter* open_location(OTF2_LocationRef location,
                                OTF2_LocationType type = OTF2_LOCATION_TYPE_CPU_THREAD);
  void close_location(OTF2_LocationRef location);
  /// Writes the definitions, once every location is closed. Returns the number of events.
  std::uint64_t finish_archive(OTF2_TimeStamp begin, OTF2_TimeStamp end);

  OTF2_Archive* get_handle() const { return archive_; }

  bool has_mpi = true;
  std::uint32_t ranks_per_node = 64;
  std::vector<Region> regions;
  /// Called after the other global definitions are written. Intern strings beforehand.
  std::vector<std::function<void(OTF2_GlobalDefWriter*)>> extra_definitions;
  std::function<void(OTF2_LocationRef, OTF2_DefWriter*)> local_definitions;
  std::function<std::uint64_t(std::uint64_t)> declared_events;

 private:
  struct Location {
    OTF2_LocationType type;
    std::uint64_t events;
  };
  struct Communicator {
    OTF2_Paradigm paradigm;
    std::vector<std::uint64_t> members, other_side;
  };
  void write_locations(OTF2_GlobalDefWriter* writer);
  void write_communicators(OTF2_GlobalDefWriter* writer);
  OTF2_StringRef write_string(OTF2_GlobalDefWriter* writer, const std::string& text);

  OTF2_Archive* archive_ = nullptr;
  std::uint32_t rank_count_;
  std::map<std::string, OTF2_StringRef> string_ids_;
  std::vector<const std::string*> strings_;
  OTF2_StringRef strings_written_ = 0;
  std::map<std::string, OTF2_RegionRef> region_ids_;
  std::map<OTF2_LocationRef, Location> locations_;
  std::vector<Communicator> communicators_;
  std::map<std::vector<OTF2_LocationRef>, OTF2_CommRef> teams_;
};

}  // namespace kappa
