// Converts a run to nested slices on tracks, the data model of both Perfetto formats.
#pragma once

#include <span>

#include "timeline/run.h"

namespace kappa::exporters {

/// One end of a message. Both ends have the same id.
struct FlowEnd {
  std::uint64_t id;
  bool is_start;
};

/// Receives the slices. Times are in nanoseconds. All calls after `begin_track` refer to its
/// location.
class SliceWriter {
 public:
  virtual ~SliceWriter() = default;
  virtual void begin_track(model::LocationId location) = 0;
  /// `name` is an index for `get_slice_name`.
  virtual void begin_slice(std::int64_t time, std::size_t name, std::span<const FlowEnd> flows) = 0;
  virtual void end_slice(std::int64_t time) = 0;
  virtual void add_counter_reading(std::int64_t time, std::uint32_t counter, double value) = 0;
};

/// Slice names are numbered: first the regions, then the wait kinds, then "sent" and "received".
std::size_t count_slice_names(const model::Trace& trace);
std::string get_slice_name(const model::Trace& trace, std::size_t name);

/// Passes every location of `run` to `writer`. Each wait is a slice inside its call. Each end of a
/// message is a zero-length slice inside its call, so that flows run from posting to completion.
void write_slices(const timeline::Run& run, SliceWriter& writer);

}  // namespace kappa::exporters
