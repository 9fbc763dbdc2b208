#pragma once

#include <span>

#include "base/containers/direct_mapped_cache.h"
#include "trace-reader/events/local_paths.h"

namespace kappa::trace_reader {

/// The state that the trackers of one location share, and the operations that append to its tables.
/// The trackers take it as a parameter, so that inlined calls reach it without loading a pointer.
class EventContext {
 public:
  using Ref = Definitions::Ref;
  using u32 = std::uint32_t;
  using u64 = std::uint64_t;

  EventContext(const model::Trace& trace, const Definitions& definitions, model::Location& location,
               LocationImportState& import_state)
      : trace{trace},
        definitions{definitions},
        location{location},
        import_state{import_state},
        timeline{location.timeline},
        paths{import_state.paths},
        min_idle_duration{trace.to_ticks(2e-6)} {}

  model::Step get_current_step() const { return timeline.size() - 1; }
  /// These two describe the innermost open region.
  model::Role get_role() const { return paths[path].role; }
  const model::Region& get_region() const { return trace.regions[paths[path].region]; }

  /// Begins a step in `path` at `now`. `is_entry` marks it as the start of a visit.
  model::Step add_step(bool is_entry = false) { return timeline.append_step(now, path, is_entry); }
  /// Returns a step that begins at `now`, and adds one if the current step began earlier.
  model::Step split_step() {
    return timeline.get_time(get_current_step()) == now ? get_current_step() : add_step();
  }

  /// Returns the row of `envelope` in `location.envelopes`. A cache miss appends a row.
  u32 intern_envelope(const model::Envelope& envelope) {
    const u64 key = (envelope.bytes * 31 + envelope.tag) * 1'000'003 + envelope.peer * u64{8191} +
                    base::to_index(envelope.group) * 131 + base::to_index(envelope.kind);
    u32& row = envelope_rows_.get_slot(key);
    if (row >= location.envelopes.size() || location.envelopes[row] != envelope) {
      row = static_cast<u32>(location.envelopes.size());
      location.envelopes.push_back(envelope);
    }
    return row;
  }
  /// Appends a link, and returns its row. Either step can be `none`.
  u32 add_link(model::Step post_step, model::Step completion_step, const model::Envelope& envelope,
               u32 match_key = base::none<u32>) {
    location.links.push_back({.post_step = post_step,
                              .completion_step = completion_step,
                              .attributes = {.envelope = intern_envelope(envelope)},
                              .target = match_key});
    return static_cast<u32>(location.links.size() - 1);
  }

  /// Adds folded calls and bytes of file I/O to the current step.
  void add_amount(u32 call_count, u64 byte_count);
  /// Whether the current record has `attribute`, which may be `none`.
  bool has_attribute(Definitions::Ref attribute) const;
  /// Returns the number of calls that the visit ending at the current record stands for, and adds
  /// those beyond the first to its amounts.
  u64 add_merged_calls();
  /// Appends one reading at `now` for each member of the metric class `metric`.
  void add_counter_readings(Ref metric, std::span<const OTF2_Type> types,
                            const OTF2_MetricValue* values);
  /// Interrupts the current step with a buffer flush from `flush_begin` to `flush_end`, and moves
  /// the step's links to the step that resumes it.
  void insert_flush(model::Ticks flush_begin, model::Ticks flush_end);

  const model::Trace& trace;
  const Definitions& definitions;
  model::Location& location;
  LocationImportState& import_state;
  model::Timeline& timeline;
  LocalPaths& paths;
  const model::Ticks min_idle_duration;  // a shorter step is taken for overhead, not for a wait

  OTF2_AttributeList* attributes = nullptr;  // of the current record
  model::Ticks now = 0;                      // the current record's timestamp
  model::CallPathId path = model::root_call_path;
  bool is_in_library_call = false;  // regions entered inside it are folded into it
  bool call_has_record = false;     // a record has said what that call does

 private:
  base::DirectMappedCache<u32, 10> envelope_rows_;
};

}  // namespace kappa::trace_reader
