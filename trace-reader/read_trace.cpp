#include "trace-reader/read_trace.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "base/input_error.h"
#include "base/parallel.h"
#include "base/progress.h"
#include "base/temporary_directory.h"
#include "trace-reader/coverage.h"
#include "trace-reader/events/location_reader.h"
#include "trace-reader/events/task_waits.h"

namespace kappa::trace_reader {

namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t max_location_events = 2'000'000'000;  // a step number has 32 bits

class TraceReader {
 public:
  TraceReader(const fs::path& path, model::Trace& trace)
      : trace_{trace},
        archive_{path},
        callbacks_{OTF2_EvtReaderCallbacks_New(), OTF2_EvtReaderCallbacks_Delete} {
    trace.anchor_path = archive_.get_anchor_path();
    trace.creator = archive_.creator;
    trace.properties = archive_.properties;
    definitions_ = read_definitions(archive_, trace);
    import_states_.resize(trace.locations.size());
    LocationReader::register_callbacks(callbacks_.get());
  }

  void read_archive() {
    read_locations();
    model::measure_span(trace_);
    if (trace_.event_count == 0) {
      throw base::InputError{fmt::format(
          "{}: the trace holds no events. Its event files are missing or empty; copy the trace's "
          "whole directory, or record it again.",
          trace_.anchor_path)};
    }
    shift_outlier_clocks();
    model::for_each_rank(trace_, [&](std::uint32_t rank) {
      find_taskgroup_waits(trace_, trace_.ranks[rank], import_states_);
      link_task_dependences(trace_, trace_.ranks[rank], import_states_);
      attach_workers(trace_, trace_.ranks[rank], import_states_);
    });
    merge_paths(trace_, import_states_);
    merge_import_states();
    note_coverage_gaps(trace_, definitions_, archive_);
  }

 private:
  void read_locations() {
    std::vector<model::LocationId> local_ids;
    for (std::size_t location_index = 0; location_index < trace_.locations.size();
         ++location_index) {
      if (trace_.is_local(base::to_id<model::LocationId>(location_index)))
        local_ids.push_back(base::to_id<model::LocationId>(location_index));
    }
    // libotf2 finds a reader's locations by linear search, so each reader takes only a few.
    const std::size_t batch_size = std::clamp<std::size_t>(local_ids.size() / 256, 1, 64);
    base::Progress progress{"reading", local_ids.size()};
    base::for_each_index(
        (local_ids.size() + batch_size - 1) / batch_size, [&](std::size_t batch_index) {
          const std::span<const model::LocationId> ids = std::span{local_ids}.subspan(
              batch_index * batch_size,
              std::min(batch_size, local_ids.size() - batch_index * batch_size));
          const Reader reader = archive_.open_archive();
          select_locations(reader, ids);
          for (const model::LocationId id : ids) read_location(reader, id, progress);
        });
  }

  void select_locations(const Reader& reader, std::span<const model::LocationId> ids) const {
    for (const model::LocationId id : ids)
      OTF2_Reader_SelectLocation(reader.get(), definitions_.location_refs[id]);
    OTF2_Reader_OpenDefFiles(reader.get());
    OTF2_Reader_OpenEvtFiles(reader.get());
  }

  void read_location(const Reader& reader, model::LocationId id, base::Progress& progress) {
    const OTF2_LocationRef ref = definitions_.location_refs[id];
    const fs::path file = archive_.get_location_file(ref, "evt");
    const FileState state = archive_.has_containers() ? FileState::complete : get_file_state(file);
    const std::string name = (file.parent_path().filename() / file.filename()).string();
    model::Notes& notes = import_states_[id].notes;
    if (state == FileState::missing) {
      if (definitions_.raw.locations.at(ref).declared_events != 0 ||
          trace_.locations[id].thread == 0) {
        notes.add_anomaly(model::TraceAnomaly::missing_location, 1, name);
      }
      return progress.add_progress(1);
    }
    // Every record takes a byte at least.
    const std::uint64_t max_event_count =
        archive_.has_containers() ? max_location_events : fs::file_size(file);
    if (state == FileState::complete) {
      if (!read_events(reader, id, max_event_count, progress))
        notes.add_anomaly(model::TraceAnomaly::truncated_location, 1, name);
      return;
    }
    notes.add_anomaly(model::TraceAnomaly::truncated_location, 1, name);
    const base::TemporaryDirectory directory;
    if (const Reader repaired_reader = archive_.open_repaired_copy(ref, directory)) {
      select_locations(repaired_reader, {&id, 1});
      read_events(
          repaired_reader, id,
          std::max<std::uint64_t>(count_events(repaired_reader, ref, max_event_count), 1) - 1,
          progress);
    }
  }

  static std::uint64_t count_events(const Reader& reader, OTF2_LocationRef ref,
                                    std::uint64_t max_event_count) {
    std::uint64_t count = 0;
    if (OTF2_EvtReader* events = OTF2_Reader_GetEvtReader(reader.get(), ref)) {
      OTF2_Reader_ReadLocalEvents(reader.get(), events, max_event_count, &count);
      OTF2_Reader_CloseEvtReader(reader.get(), events);
    }
    return count;
  }

  /// Reads the location's mapping tables and clock offsets. Returns false if their file is damaged.
  bool read_local_definitions(const Reader& reader, model::LocationId id) {
    const OTF2_LocationRef ref = definitions_.location_refs[id];
    const fs::path file = archive_.get_location_file(ref, "def");
    const FileState state = archive_.has_containers() ? FileState::complete : get_file_state(file);
    if (state != FileState::complete) return state == FileState::missing;
    OTF2_DefReader* definition_reader = OTF2_Reader_GetDefReader(reader.get(), ref);
    if (definition_reader == nullptr) return archive_.has_containers();
    const std::unique_ptr<OTF2_DefReaderCallbacks, decltype(&OTF2_DefReaderCallbacks_Delete)>
        callbacks{OTF2_DefReaderCallbacks_New(), OTF2_DefReaderCallbacks_Delete};
    OTF2_DefReaderCallbacks_SetClockOffsetCallback(
        callbacks.get(), [](void* import_state, OTF2_TimeStamp, std::int64_t, double) {
          static_cast<LocationImportState*>(import_state)->has_clock_offsets = true;
          return OTF2_CALLBACK_SUCCESS;
        });
    OTF2_DefReaderCallbacks_SetMappingTableCallback(
        callbacks.get(), [](void* import_state, OTF2_MappingType, const OTF2_IdMap*) {
          static_cast<LocationImportState*>(import_state)->has_mappings = true;
          return OTF2_CALLBACK_SUCCESS;
        });
    OTF2_Reader_RegisterDefCallbacks(reader.get(), definition_reader, callbacks.get(),
                                     &import_states_[id]);
    std::uint64_t count = 0;
    const OTF2_ErrorCode code = OTF2_Reader_ReadLocalDefinitions(
        reader.get(), definition_reader,
        archive_.has_containers() ? max_location_events : fs::file_size(file), &count);
    OTF2_Reader_CloseDefReader(reader.get(), definition_reader);
    return code == OTF2_SUCCESS;
  }

  /// Returns whether the file was read to its end.
  bool read_events(const Reader& reader, model::LocationId id, std::uint64_t max_event_count,
                   base::Progress& progress) {
    const OTF2_LocationRef ref = definitions_.location_refs[id];
    // Without its mappings, a location's records would name the wrong regions and communicators.
    OTF2_EvtReader* events =
        read_local_definitions(reader, id) ? OTF2_Reader_GetEvtReader(reader.get(), ref) : nullptr;
    if (events == nullptr) return false;
    // Unless these are switched off, libotf2 looks for them at every record.
    OTF2_EvtReader_ApplyMappingTables(events, import_states_[id].has_mappings);
    OTF2_EvtReader_ApplyClockOffsets(events, import_states_[id].has_clock_offsets);
    model::Location& location = trace_.locations[id];
    LocationReader location_reader{trace_, definitions_, location, import_states_[id]};
    OTF2_Reader_RegisterEvtCallbacks(reader.get(), events, callbacks_.get(), &location_reader);
    const auto expected_count =
        static_cast<double>(definitions_.raw.locations.at(ref).declared_events);
    double reported_fraction = 0;
    OTF2_ErrorCode code = OTF2_SUCCESS;
    bool is_at_end = false;
    while (code == OTF2_SUCCESS && !is_at_end && location.event_count < max_event_count) {
      if (location.event_count >= max_location_events) {
        throw base::InputError{
            fmt::format("{}: a location holds more than {} events, which is Kappa's limit.",
                        trace_.anchor_path, max_location_events)};
      }
      const std::uint64_t requested_count =
          std::min<std::uint64_t>(max_event_count - location.event_count, 1 << 22);
      std::uint64_t count = 0;
      code = OTF2_Reader_ReadLocalEvents(reader.get(), events, requested_count, &count);
      location.event_count += count;
      is_at_end = count < requested_count;
      const double fraction =
          is_at_end
              ? 1
              : std::min(1.0, static_cast<double>(location.event_count) / (expected_count + 1));
      progress.add_progress(fraction - std::exchange(reported_fraction, fraction));
    }
    location_reader.finish_location();
    OTF2_Reader_CloseEvtReader(reader.get(), events);
    if (location.timeline.empty()) location.event_count = 0;
    return code == OTF2_SUCCESS && is_at_end;
  }

  /// Shifts a location that begins over `max_run_duration` from the median to the median, so that
  /// no sum of times overflows.
  void shift_outlier_clocks() {
    std::vector<model::Ticks> begins;
    for (const model::Location& location : trace_.locations) {
      if (location.event_count != 0) begins.push_back(location.begin);
    }
    std::ranges::nth_element(begins, begins.begin() + std::ssize(begins) / 2);
    const model::Ticks median_begin = begins[begins.size() / 2];
    model::for_each_location(trace_, [&](model::LocationId id) {
      model::Location& location = trace_.locations[id];
      const model::Ticks begin = location.begin;
      if (location.event_count == 0 ||
          (begin > median_begin - max_run_duration && begin < median_begin + max_run_duration))
        return;
      location.transform_times([&](model::Ticks time) { return time - begin + median_begin; });
      import_states_[id].notes.add_anomaly(model::TraceAnomaly::time_runs_backwards);
    });
    model::measure_span(trace_);
  }

  void merge_import_states() {
    struct RecordKinds {
      bool has_offsets, has_samples, has_calls;
    } record_kinds{};
    base::Bytes programs;
    for (std::size_t location_index = 0; location_index < import_states_.size(); ++location_index) {
      const LocationImportState& import_state =
          import_states_[base::to_id<model::LocationId>(location_index)];
      const model::Location& location =
          trace_.locations[base::to_id<model::LocationId>(location_index)];
      if (!trace_.is_local(base::to_id<model::LocationId>(location_index))) continue;
      trace_.notes.add_notes(import_state.notes);
      if (location.kind != model::Location::Kind::cpu)
        trace_.notes.add_anomaly(model::TraceAnomaly::other_locations);
      record_kinds = {record_kinds.has_offsets || import_state.has_clock_offsets,
                      record_kinds.has_samples || import_state.has_samples,
                      record_kinds.has_calls || import_state.has_calls};
      if (location.thread == 0) programs.append(import_state.program).push_back('\0');
    }
    record_kinds = trace_.process_group.reduce_value(record_kinds, [](RecordKinds left,
                                                                      RecordKinds right) {
      return RecordKinds{left.has_offsets || right.has_offsets,
                         left.has_samples || right.has_samples, left.has_calls || right.has_calls};
    });
    trace_.has_clock_offsets = record_kinds.has_offsets;
    const std::vector<char> names =
        trace_.process_group.gather_records(std::vector<char>{programs.begin(), programs.end()});
    const char* name = names.data();
    for (model::Rank& rank : trace_.ranks) {
      rank.program = name;
      name += rank.program.size() + 1;
    }
    trace_.notes.merge_across_processes(trace_.process_group);
    if (record_kinds.has_samples && !record_kinds.has_calls)
      trace_.notes.add_anomaly(model::TraceAnomaly::sampled_only);
    for (const auto& [key, anomaly] :
         {std::pair{"KAPPA::INTERRUPTED", model::TraceAnomaly::interrupted_run},
          {"KAPPA::STUCK", model::TraceAnomaly::stuck_run},
          {"KAPPA::MISSING_BINARIES", model::TraceAnomaly::missing_binary},
          {"KAPPA::NOT_OBSERVED", model::TraceAnomaly::not_observed}}) {
      if (const std::string* text = find_value(trace_.properties, key))
        trace_.notes.add_anomaly(anomaly, 1, *text);
    }
  }

  model::Trace& trace_;
  Archive archive_;
  Definitions definitions_;
  base::Table<model::LocationId, LocationImportState> import_states_;
  std::unique_ptr<OTF2_EvtReaderCallbacks, decltype(&OTF2_EvtReaderCallbacks_Delete)> callbacks_;
};

}  // namespace

model::Trace read_trace(const fs::path& path, const base::ProcessGroup& process_group) {
  model::Trace trace;
  trace.process_group = process_group;
  TraceReader{path, trace}.read_archive();
  return trace;
}

}  // namespace kappa::trace_reader
