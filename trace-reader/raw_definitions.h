// The global definitions as the producer wrote them: in any order, sparse, and perhaps twice.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/containers/hash_tables.h"
#include "trace-reader/archive.h"

namespace kappa::trace_reader {

struct RawDefinitions {
  using Ref = std::uint32_t;
  struct Region {
    Ref name, symbol, file;
    std::uint32_t line, end_line;
    OTF2_RegionRole role;
    OTF2_Paradigm paradigm;
  };
  struct Location {
    Ref name, process;
    OTF2_LocationType type;
    std::uint64_t declared_events;
  };
  struct Process {
    Ref node, creator;
    OTF2_LocationGroupType type;
  };
  struct Node {
    Ref name, kind, parent;
  };
  struct Group {
    OTF2_GroupType type;
    OTF2_Paradigm paradigm;
    OTF2_GroupFlag flags;
    std::vector<std::uint64_t> members;
  };
  struct Communicator {
    Ref name, group, other_group;
  };
  struct Window {
    Ref name, communicator;
  };
  struct SourceLocation {
    Ref file;
    std::uint32_t line;
  };
  struct CallingContext {
    Ref region, source_location, parent;
  };
  struct Metric {
    Ref name, unit;
    OTF2_MetricMode mode;
    double scale;
  };

  std::uint64_t ticks_per_second = 0;
  absl::flat_hash_map<Ref, std::string> strings;
  std::map<Ref, Region> regions;
  std::map<OTF2_LocationRef, Location> locations;
  std::map<Ref, Process> processes;
  std::map<Ref, Node> nodes;
  /// For each paradigm, the locations that its groups' members are positions in.
  std::map<OTF2_Paradigm, std::vector<std::uint64_t>> paradigm_locations;
  std::map<Ref, Group> groups;
  std::map<Ref, Communicator> communicators;
  std::map<Ref, Window> windows;
  std::map<Ref, Ref> file_communicators;
  std::map<Ref, SourceLocation> source_locations;
  std::map<Ref, CallingContext> calling_contexts;
  std::map<Ref, Ref> attribute_names;
  std::map<Ref, Ref> parameter_names;
  std::map<Ref, Metric> metrics;
  std::map<Ref, std::vector<Ref>> metric_classes;
  std::map<Ref, Ref> metric_instances;

  /// Returns the text of the reference `string`, or "" if it is undefined.
  const std::string& get_string(Ref string) const;
};

/// Throws InputError if the definitions file is damaged or lacks the locations or the clock.
RawDefinitions read_raw_definitions(const Archive& archive);

/// Returns a pointer to the value of `key` in `map`, or null.
template <class Map>
auto find_value(Map& map, const typename Map::key_type& key) {
  const auto iterator = map.find(key);
  return iterator == map.end() ? nullptr : &iterator->second;
}

}  // namespace kappa::trace_reader
