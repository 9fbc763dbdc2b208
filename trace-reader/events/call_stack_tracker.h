#pragma once

#include "trace-reader/events/event_context.h"

namespace kappa::trace_reader {

/// Maps the regions, calling contexts and samples of one location to call paths.
class CallStackTracker {
 public:
  using Ref = Definitions::Ref;
  using u32 = std::uint32_t;
  using u64 = std::uint64_t;

  /// Returns true, and counts the region, if it is entered inside a library call.
  bool try_fold_enter(const EventContext& context) {
    if (!context.is_in_library_call) return false;
    ++folded_depth_;
    return true;
  }
  /// Returns true if the region that is left was folded.
  bool try_fold_leave() {
    if (folded_depth_ == 0) return false;
    --folded_depth_;
    return true;
  }
  void clear_folded_regions() { folded_depth_ = 0; }

  /// Finds or adds the child of `context.path` for `region`, called at `source_location` (or
  /// `none`).
  model::CallPathId find_callee(EventContext& context, Ref region, Ref source_location) {
    model::CallPathId& callee = callee_cache_.get_slot_by_hash(base::to_index(context.path) * 97 +
                                                               region + source_location * 613);
    if (const LocalPaths::Node& node = context.paths[callee];
        node.parent != context.path || node.region_ref != region ||
        node.source_location_ref != source_location) {
      callee = resolve_callee(context, region, source_location);
    }
    return callee;
  }
  /// Finds or adds the call path of an OTF2 calling context. Returns `outside` if it is undefined.
  model::CallPathId find_calling_context_path(EventContext& context, Ref calling_context);
  /// Moves to the call path of a sample, unless the thread is in a call that can wait.
  void add_sample(EventContext& context, Ref calling_context);

  /// Returns the innermost open call path of `region`, or `none`. The search's depth is bounded.
  static model::CallPathId find_open_path(const EventContext& context, model::RegionId region);
  /// Returns the source location in the current record's attributes, or `none`.
  static Ref find_source_location(const EventContext& context);

 private:
  static model::CallPathId resolve_callee(EventContext& context, Ref region, Ref source_location);
  static u32 find_site(const EventContext& context, Ref source_location);

  u32 folded_depth_ = 0;
  base::DirectMappedCache<model::CallPathId, 10> callee_cache_;
  absl::flat_hash_map<Ref, model::CallPathId> calling_context_paths_;
};

}  // namespace kappa::trace_reader
