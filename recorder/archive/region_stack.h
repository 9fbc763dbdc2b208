// Writes a location's Enter and Leave events: those of recorded calls and constructs, and those of
// the frames around them, which are known only at calls and samples.
#pragma once

#include "recorder/archive/location.h"

namespace kappa::recorder {

class RegionStack {
 public:
  RegionStack(LocationWriter& location, Symbolizer& symbolizer);

  /// Enters the frames of the callers of `node`, but not the node itself. All times are in
  /// nanoseconds.
  void enter_caller_frames(std::uint32_t node, Word time);
  void enter_node(std::uint32_t node, Word time);
  /// Leaves the innermost scope. For merged polls, `call_count` is their number, and
  /// `is_interleaved` says whether the program computed between them.
  void leave_node(Word time, Word call_count = 0, bool is_interleaved = false);
  /// Gives the open sleep, from `begin` to `end`, the region of a sleep between polls.
  void write_polling_sleep(Word begin, Word end);
  void add_sample(std::uint32_t node, Word time);
  /// Records that the thread was blocked for `duration_ns` before the next call or sample.
  void add_blocked_time(Word duration_ns) { blocked_ns_ += duration_ns; }
  /// Leaves the frames within the innermost scope.
  void leave_frames(Word time) { enter_caller_frames(0, time); }
  /// Stores the values of a `counters` event for the next call that is entered or left.
  void set_counters(Event event);

 private:
  struct Visit {
    OTF2_RegionRef region;
    OTF2_SourceCodeLocationRef site;
    bool operator==(const Visit&) const = default;
  };
  struct Path {
    std::vector<Visit> frames;
    std::optional<Visit> call_visit;
    bool is_call_last_frame = false;
    ScopeKind scope_kind = ScopeKind::leaf;
    const SourceLine* last_line = nullptr;  // from which the innermost frame makes the call
  };
  struct Scope {
    const Path* path;
    std::size_t base;  // the stack depth, including this scope's region
    std::uint32_t node = 0;
  };

  const Path& get_path(std::uint32_t node);
  /// Returns the frames of `path` that lie inside the innermost scope.
  std::span<const Visit> get_frames_in_scope(const Path& path) const;
  void leave_stale_frames(std::span<const Visit> frames, Word time);
  void move_to_frames(std::span<const Visit> frames, Word time);
  /// Writes the pending blocked time, which ends by `end` and precedes `next_frames`.
  void write_blocked_time(std::span<const Visit> next_frames, Word end);
  void push_visit(Visit visit, Word time);
  void write_counters(Word time);

  LocationWriter& location_;
  Symbolizer& symbolizer_;
  Symbolizer::Mappings mappings_;
  std::unique_ptr<OTF2_AttributeList, OTF2_ErrorCode (*)(OTF2_AttributeList*)> attributes_;
  std::vector<std::unique_ptr<Path>> paths_;
  std::vector<Visit> stack_;
  std::vector<Scope> scopes_;
  std::optional<std::array<OTF2_MetricValue, max_counters>> counters_;

  // The interval of computation since the last call.
  std::uint32_t previous_call_ = 0;  // its node, plus `entered_flag` if still open
  std::uint32_t sample_ = 0;         // the node of the interval's last sample
  Word sample_time_ = 0;
  Word blocked_ns_ = 0;
  std::unordered_map<Word, std::uint32_t> last_samples_;  // by the calls before and after
};

}  // namespace kappa::recorder
