#include "trace-reader/raw_definitions.h"

#include <fmt/format.h>

#include <cmath>

#include "base/input_error.h"

namespace kappa::trace_reader {

namespace {

using Raw = RawDefinitions;
using Ref = Raw::Ref;
using u8 = std::uint8_t;
using u32 = std::uint32_t;
using u64 = std::uint64_t;

constexpr u64 max_definitions = 50'000'000;

/// Makes a libotf2 callback of a lambda that takes the tables and the record's fields.
template <class Store, class... Fields>
void set_definition_handler(OTF2_GlobalDefReaderCallbacks* callbacks,
                            OTF2_ErrorCode (*set)(OTF2_GlobalDefReaderCallbacks*,
                                                  OTF2_CallbackCode (*)(void*, Fields...)),
                            Store) {
  set(callbacks, [](void* raw, Fields... fields) {
    Store{}(*static_cast<Raw*>(raw), fields...);
    return OTF2_CALLBACK_SUCCESS;
  });
}

void store_group(Raw& raw, Ref self, Raw::Group group) {
  if (group.type == OTF2_GROUP_TYPE_COMM_LOCATIONS) {
    std::vector<u64>& locations = raw.paradigm_locations[group.paradigm];
    if (group.members.size() > locations.size()) locations = group.members;
    raw.groups.try_emplace(self, std::move(group));
  } else if (group.type == OTF2_GROUP_TYPE_COMM_GROUP || group.type == OTF2_GROUP_TYPE_COMM_SELF) {
    raw.groups[self] = std::move(group);
  }
}

void register_definition_callbacks(OTF2_GlobalDefReaderCallbacks* callbacks) {
#define ON(record, ...)                                                                  \
  set_definition_handler(callbacks, OTF2_GlobalDefReaderCallbacks_Set##record##Callback, \
                         __VA_ARGS__)
  ON(ClockProperties, [](Raw& raw, u64 resolution, auto...) { raw.ticks_per_second = resolution; });
  ON(String, [](Raw& raw, Ref self, const char* text) { raw.strings[self] = text; });
  ON(Attribute, [](Raw& raw, Ref self, Ref name, auto...) { raw.attribute_names[self] = name; });
  ON(Parameter, [](Raw& raw, Ref self, Ref name, auto...) { raw.parameter_names[self] = name; });
  ON(SystemTreeNode, [](Raw& raw, Ref self, Ref name, Ref kind, Ref parent) {
    raw.nodes[self] = {name, kind, parent};
  });
  ON(LocationGroup, [](Raw& raw, Ref self, Ref, u8 type, Ref node, Ref creator) {
    raw.processes[self] = {node, creator, type};
  });
  ON(Location, [](Raw& raw, u64 self, Ref name, u8 type, u64 events, Ref process) {
    raw.locations[self] = {name, process, type, events};
  });
  ON(Region, [](Raw& raw, Ref self, Ref name, Ref symbol, Ref, u8 role, u8 paradigm, u32, Ref file,
                u32 line, u32 end_line) {
    raw.regions[self] = {name, symbol, file, line, end_line, role, paradigm};
  });
  ON(Group,
     [](Raw& raw, Ref self, Ref, u8 type, u8 paradigm, u32 flags, u32 count, const u64* members) {
       store_group(raw, self, {type, paradigm, flags, {members, members + count}});
     });
  ON(Comm, [](Raw& raw, Ref self, Ref name, Ref group, auto...) {
    raw.communicators[self] = {name, group, OTF2_UNDEFINED_GROUP};
  });
  ON(InterComm, [](Raw& raw, Ref self, Ref name, Ref group, Ref other, auto...) {
    raw.communicators[self] = {name, group, other};
  });
  ON(RmaWin, [](Raw& raw, Ref self, Ref name, Ref communicator, auto...) {
    raw.windows[self] = {name, communicator};
  });
  ON(IoHandle, [](Raw& raw, Ref self, Ref, Ref, u8, u32, Ref communicator, Ref) {
    raw.file_communicators[self] = communicator;
  });
  ON(SourceCodeLocation,
     [](Raw& raw, Ref self, Ref file, u32 line) { raw.source_locations[self] = {file, line}; });
  ON(CallingContext, [](Raw& raw, Ref self, Ref region, Ref source_location, Ref parent) {
    raw.calling_contexts[self] = {region, source_location, parent};
  });
  ON(MetricMember, [](Raw& raw, Ref self, Ref name, Ref, u8, u8 mode, u8, u8 base,
                      std::int64_t exponent, Ref unit) {
    const double scale = std::pow(base == OTF2_BASE_BINARY ? 2 : 10, static_cast<double>(exponent));
    raw.metrics[self] = {name, unit, mode, scale};
  });
  ON(MetricClass, [](Raw& raw, Ref self, u8 count, const Ref* members, auto...) {
    raw.metric_classes[self].assign(members, members + count);
  });
  ON(MetricInstance, [](Raw& raw, Ref self, Ref metric_class, auto...) {
    raw.metric_instances[self] = metric_class;
  });
#undef ON
}

}  // namespace

const std::string& RawDefinitions::get_string(Ref string) const {
  static const std::string empty_string;
  const std::string* value = find_value(strings, string);
  return value != nullptr ? *value : empty_string;
}

RawDefinitions read_raw_definitions(const Archive& archive) {
  const std::filesystem::path file = archive.get_global_definitions_path();
  const auto make_error = [&](std::string_view cause) {
    return base::InputError{
        fmt::format("{}: {}. Without its definitions a trace cannot be read; copy or "
                    "record it again.",
                    file.string(), cause)};
  };
  if (const FileState state = get_file_state(file); state != FileState::complete) {
    throw make_error(state == FileState::truncated ? "the file is cut short"
                                                   : "the file is empty or unreadable");
  }
  const Reader reader = archive.open_archive();
  OTF2_GlobalDefReader* definitions = OTF2_Reader_GetGlobalDefReader(reader.get());
  if (definitions == nullptr) throw make_error("the file is damaged");

  RawDefinitions raw;
  const std::unique_ptr<OTF2_GlobalDefReaderCallbacks,
                        decltype(&OTF2_GlobalDefReaderCallbacks_Delete)>
      callbacks{OTF2_GlobalDefReaderCallbacks_New(), OTF2_GlobalDefReaderCallbacks_Delete};
  register_definition_callbacks(callbacks.get());
  OTF2_Reader_RegisterGlobalDefCallbacks(reader.get(), definitions, callbacks.get(), &raw);
  const u64 max_count = std::min<u64>(std::filesystem::file_size(file), max_definitions);
  u64 read_count = 0;
  const OTF2_ErrorCode code =
      OTF2_Reader_ReadGlobalDefinitions(reader.get(), definitions, max_count, &read_count);
  if (read_count == max_definitions) {
    throw base::InputError{
        fmt::format("{}: it holds more than {} definitions, which is Kappa's limit.", file.string(),
                    max_definitions)};
  }
  if (code != OTF2_SUCCESS || read_count == max_count) throw make_error("the file is damaged");
  if (raw.locations.empty()) throw make_error("it defines no locations");
  if (raw.ticks_per_second == 0) throw make_error("it does not give the clock's resolution");
  return raw;
}

}  // namespace kappa::trace_reader
