// A test fixture: a synthetic trace together with its sources.
#pragma once

#include <doctest/doctest.h>
#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "source-mapper/source_map.h"
#include "tests/source-mapper/scratch_directory.h"
#include "tests/support/trace_builder.h"
#include "trace-reader/read_trace.h"

namespace kappa::source_mapper {

inline std::vector<model::CallPathId> get_all_paths(const model::Trace& trace) {
  std::vector<model::CallPathId> paths;
  for (std::size_t path_index = 1; path_index < trace.paths.size(); ++path_index)
    paths.push_back(base::to_id<model::CallPathId>(path_index));
  return paths;
}

struct MappedTrace {
  MappedTrace(TraceBuilder& builder, const Files& files)
      : directory{files},
        trace{trace_reader::read_trace(builder.write_archive())},
        sources{trace, {.source_directory = directory.path}} {
    sources.split_call_sites(trace, get_all_paths(trace));
  }

  /// The paths of one location's visits to a region, in order.
  std::vector<model::CallPathId> get_visits(const std::string& region, std::size_t location) const {
    std::vector<model::CallPathId> paths;
    const model::Timeline& timeline =
        trace.locations[base::to_id<model::LocationId>(location)].timeline;
    for (model::Step step = 0; step + 1 < timeline.size(); ++step) {
      if (timeline.is_entry(step) &&
          trace.get_region(timeline.get_path(step)).name.starts_with(region))
        paths.push_back(timeline.get_path(step));
    }
    return paths;
  }

  /// Returns the source location of each visit, such as "a.c:7 a.c:8|9 a.c:3?" for an exact match,
  /// several candidates and a function.
  std::string format_lines(const std::string& region, std::size_t location = 1) {
    std::string text;
    for (const model::CallPathId path : get_visits(region, location)) {
      const auto source_location = sources.find_source_location(path);
      text += (text.empty() ? "" : " ") +
              (source_location ? fmt::format("{}:{}", source_location->file, source_location->line)
                               : "unmapped");
      for (std::size_t i = 1; source_location && i < source_location->candidates.size(); ++i)
        text += fmt::format("|{}", source_location->candidates[i].line);
      if (source_location && source_location->certainty == Certainty::function) text += "?";
    }
    return text;
  }

  /// The message of the note of this kind, or "".
  std::string find_note(const std::string& kind) const {
    const auto notes = sources.get_notes();
    const auto entry = std::ranges::find(notes, kind, &SourceMap::Note::kind);
    return entry == notes.end() ? "" : entry->message;
  }

  ScratchDirectory directory;
  model::Trace trace;
  SourceMap sources;
};

inline constexpr bool is_clang_disabled = KAPPA_WITH_CLANG == 0;

}  // namespace kappa::source_mapper
