#include "analysis/what-if/motion_range_finder.h"

#include <map>

#include "base/text/function_names.h"

namespace kappa::analysis {

namespace {

/// Returns the key by which a callee is matched to the regions of the same function or directive.
std::string make_callee_key(const std::string& name, const model::OpenMpConstruct& construct) {
  return construct.is_directive() ? "!$" + construct.title : base::get_plain_name(name);
}

}  // namespace

MotionRangeFinder::MotionRangeFinder(const model::Trace& trace, const CrossedCode& crossing)
    : trace_{&trace}, crossing_{&crossing} {
  std::map<std::string, std::uint32_t> index_by_name;
  for (const std::string& callee : crossing.callees) {
    const auto [entry, is_inserted] = index_by_name.try_emplace(
        make_callee_key(callee, model::parse_openmp_construct(callee)), callee_counts_.size());
    if (is_inserted) callee_counts_.push_back(0);
    ++callee_counts_[entry->second];
  }
  for (const model::Region& region : trace.regions) {
    const auto name_entry = index_by_name.empty()
                                ? index_by_name.end()
                                : index_by_name.find(make_callee_key(region.name, region.openmp));
    callee_indices_.push_back(name_entry == index_by_name.end() ? base::none<std::uint32_t>
                                                                : name_entry->second);
  }
}

bool MotionRangeFinder::consume_callee(model::CallPathId callee) {
  const model::CallPath& node = trace_->paths[callee];
  const model::Region& region = trace_->regions[node.region];
  if (region.role == model::Role::measurement) return true;
  const bool has_call_site = node.site != base::none<std::uint32_t>;
  if (crossing_->first_line > 0 && (has_call_site || model::is_openmp(region.role))) {
    const int line = has_call_site ? trace_->sites[node.site].line : region.line;
    return line >= crossing_->first_line && line <= crossing_->last_line;
  }
  const std::uint32_t callee_index = callee_indices_[node.region];
  if (callee_index == base::none<std::uint32_t> ||
      (remaining_counts_[callee_index] == 0 && !crossing_->has_repeated_call))
    return false;
  remaining_counts_[callee_index] -= remaining_counts_[callee_index] > 0 ? 1 : 0;
  return true;
}

MotionRange MotionRangeFinder::find_range(const model::Timeline& timeline, model::Step call,
                                          bool is_hoist) {
  const model::CallTree& paths = trace_->paths;
  const model::CallPathId moved_path = timeline.get_path(call);
  const model::CallPathId caller = paths[moved_path].parent;
  while (is_hoist && call > 0 && !timeline.is_entry(call) &&
         timeline.get_path(call - 1) == moved_path)
    --call;
  remaining_counts_ = callee_counts_;
  const model::Step start = is_hoist ? call : call + 1;
  model::Step certain_boundary = start;  // the far end of the last crossed call
  model::Step outer_boundary = start;    // the far end of the caller's own time after it
  model::Step progress_step = base::none<model::Step>;
  model::CallPathId current_callee = base::none<model::CallPathId>;
  constexpr int max_iterations = 64;  // keeps the cost of a call constant
  int iteration_count = 0;
  while (is_hoist ? outer_boundary > 0 : outer_boundary + 1 < timeline.size()) {
    const model::Step step = is_hoist ? outer_boundary - 1 : outer_boundary;
    const model::CallPathId path = timeline.get_path(step);
    const model::Role role = trace_->get_region(path).role;
    const bool is_communication = model::is_mpi(role) && role != model::Role::mpi_other;
    model::CallPathId direct_callee = path;
    while (paths[direct_callee].depth > paths[caller].depth + 1)
      direct_callee = paths[direct_callee].parent;
    const bool begins_visit = direct_callee == path && timeline.is_entry(step);
    if (crossing_->is_unbounded) {
      if (is_communication) break;
    } else if (direct_callee == caller) {
      if (begins_visit && !is_hoist) break;
      current_callee = base::none<model::CallPathId>;
    } else {
      const bool is_same_visit = direct_callee == current_callee && !(begins_visit && !is_hoist);
      // A loop without computation has ended if its next call does not follow within 50 us.
      const auto is_next_iteration = [&] {
        return crossing_->includes_own_loop && ++iteration_count <= max_iterations &&
               (crossing_->has_computation ||
                timeline.get_time(step) - timeline.get_time(certain_boundary) <
                    trace_->to_ticks(50e-6));
      };
      if (direct_callee == model::root_call_path || paths[direct_callee].parent != caller ||
          (!is_same_visit &&
           !(direct_callee == moved_path ? is_next_iteration() : consume_callee(direct_callee))))
        break;
      current_callee = begins_visit && is_hoist ? base::none<model::CallPathId> : direct_callee;
      certain_boundary = is_hoist ? step : step + 1;
      if (is_communication && (is_hoist || progress_step == base::none<model::Step>))
        progress_step = step;
    }
    outer_boundary = is_hoist ? step : step + 1;
    if (direct_callee == caller && begins_visit && !crossing_->is_unbounded) break;
  }
  // If the trace shows none of the crossed calls, their time is part of the caller's own.
  const bool includes_caller_time = crossing_->is_unbounded || crossing_->has_computation ||
                                    (certain_boundary == start && !callee_counts_.empty());
  const model::Step end = includes_caller_time ? outer_boundary : certain_boundary;
  return {end,
          progress_step != base::none<model::Step> ? progress_step
          : is_hoist                               ? call
                                                   : end,
          std::abs(timeline.get_time(end) - timeline.get_time(certain_boundary))};
}

}  // namespace kappa::analysis
