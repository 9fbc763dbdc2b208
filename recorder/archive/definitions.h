// The archive's global definitions, collected while its locations are written.
#pragma once

#include <otf2/otf2.h>

#include <unordered_map>

#include "model/parameters.h"
#include "recorder/archive/job.h"
#include "recorder/archive/symbols.h"

namespace kappa::recorder {

inline constexpr OTF2_AttributeRef site_attribute = 0, calls_attribute = 1,
                                   interleaved_attribute = 2;
inline constexpr OTF2_MetricRef counter_metric = 0;

constexpr OTF2_LocationRef make_location_id(std::size_t rank, std::size_t thread) {
  return rank | thread << 32;
}

/// Assigns consecutive ids to keys in the order of their first use.
template <class Key>
class InternTable {
 public:
  std::uint32_t operator()(const Key& key) {
    const auto [entry, is_new] =
        numbers_.try_emplace(key, static_cast<std::uint32_t>(keys_.size()));
    if (is_new) keys_.push_back(&entry->first);
    return entry->second;
  }
  std::uint32_t size() const { return static_cast<std::uint32_t>(keys_.size()); }
  const Key& operator[](std::uint32_t number) const { return *keys_[number]; }

 private:
  std::map<Key, std::uint32_t> numbers_;
  std::vector<const Key*> keys_;
};

/// The event count and time range of a location that has been written.
struct LocationSummary {
  Word event_count = 0;
  Word begin_ns = ~Word{0};  // on the clock of rank 0
  Word end_ns = 0;
  Word blocked_ns = 0;  // see Location::blocked_ns
};

/// Each `define_` function returns the id of a definition, and adds it on first use. All public
/// functions but `write_definitions` are thread-safe.
class Definitions {
 public:
  explicit Definitions(const Job& job);

  OTF2_StringRef define_string(const std::string& text);
  OTF2_RegionRef define_region(const PathStep& step);
  OTF2_SourceCodeLocationRef define_site(const SourceLine* line);
  /// Parameters are defined only on use, so that the analysis need not search for unused ones.
  OTF2_ParameterRef define_parameter(model::Parameter parameter);

  /// Returns the archive's id for the communicator, team, window or file `ref` of process `rank`.
  std::uint32_t get_archive_id(std::size_t rank, std::uint32_t ref) const;
  /// `ref` is a `numbers` definition of process `rank` that holds world ranks.
  OTF2_GroupRef define_rank_group(std::size_t rank, std::uint32_t ref);
  /// Returns the communicator of the POSIX threads of process `rank`.
  OTF2_CommRef get_thread_contingent(std::size_t rank) const { return contingents_[rank]; }

  /// Call it after all events are written. `locations` is indexed by rank and thread.
  void write_definitions(OTF2_GlobalDefWriter* writer,
                         const std::vector<std::vector<LocationSummary>>& locations);

 private:
  struct Group {
    OTF2_GroupType type;
    OTF2_Paradigm paradigm;
    std::vector<std::uint64_t> members;
    auto operator<=>(const Group&) const = default;
  };
  struct Communicator {
    std::string name;
    OTF2_GroupRef group;
    OTF2_GroupRef remote_group = OTF2_UNDEFINED_GROUP;
  };
  struct File {
    std::string name;
    OTF2_CommRef communicator;
  };

  void add_process(std::size_t rank);
  OTF2_CommRef add_communicator(const ProcessImage& process, std::uint32_t ref);
  OTF2_CommRef add_threads(std::size_t rank, OTF2_Paradigm paradigm,
                           std::span<const std::uint32_t> threads);
  OTF2_GroupRef intern_group(std::span<const std::uint32_t> ranks);
  void write_system(OTF2_GlobalDefWriter* writer,
                    const std::vector<std::vector<LocationSummary>>& locations);
  void write_regions(OTF2_GlobalDefWriter* writer);
  void write_communication(OTF2_GlobalDefWriter* writer);
  void write_files(OTF2_GlobalDefWriter* writer);
  void write_counters(OTF2_GlobalDefWriter* writer);
  /// Returns the id of `text`, after writing all strings that have not been written yet.
  OTF2_StringRef write_string(OTF2_GlobalDefWriter* writer, const std::string& text);

  const Job& job_;
  std::mutex mutex_;
  InternTable<std::string> strings_;
  std::uint32_t written_string_count_ = 0;
  InternTable<std::pair<const Function*, Call>> regions_;
  InternTable<const SourceLine*> sites_;
  InternTable<model::Parameter> parameters_;
  InternTable<Group> groups_;
  std::vector<Communicator> communicators_;
  std::vector<OTF2_CommRef> windows_;
  std::vector<File> files_;
  std::map<std::pair<DefinitionKind, Word>, std::uint32_t> by_identity_;
  std::vector<std::unordered_map<std::uint32_t, std::uint32_t>> ids_;
  std::vector<OTF2_CommRef> contingents_;
  std::vector<std::uint64_t> all_locations_;
  std::vector<std::size_t> first_location_;
};

}  // namespace kappa::recorder
