#include "recorder/archive/region_stack.h"

#include <algorithm>
#include <utility>

#include "model/sleep_markers.h"

namespace kappa::recorder {
namespace {

constexpr std::uint32_t entered_flag = 1U << 31;
constexpr Word min_attributed_ns = 10'000;

}  // namespace

RegionStack::RegionStack(LocationWriter& location, Symbolizer& symbolizer)
    : location_{location},
      symbolizer_{symbolizer},
      mappings_{symbolizer.get_mappings(location.process)},
      attributes_{OTF2_AttributeList_New(), OTF2_AttributeList_Delete},
      paths_(location.process.threads[location.thread].nodes.size()) {
  paths_[0] = std::make_unique<Path>(Path{.scope_kind = ScopeKind::root});
  scopes_.push_back({paths_[0].get(), 0});
}

const RegionStack::Path& RegionStack::get_path(std::uint32_t node) {
  if (node >= paths_.size()) return *paths_[0];
  if (paths_[node]) return *paths_[node];
  const ThreadImage& thread = location_.process.threads[location_.thread];
  const SymbolizedPath named_path =
      symbolizer_.symbolize_path(location_.process, mappings_, thread, node);
  const auto make_visit = [this](const PathStep& step) {
    return Visit{location_.definitions.define_region(step),
                 location_.definitions.define_site(step.site)};
  };
  Path& path = *(paths_[node] = std::make_unique<Path>());
  for (const PathStep& frame : named_path.frames) path.frames.push_back(make_visit(frame));
  if (named_path.call_step) path.call_visit = make_visit(*named_path.call_step);
  path.is_call_last_frame = named_path.is_call_last_frame;
  path.last_line = named_path.last_line;
  path.scope_kind = get_call_info(thread.nodes[node].call).scope_kind;
  return path;
}

std::span<const RegionStack::Visit> RegionStack::get_frames_in_scope(const Path& path) const {
  const Path& scope = *scopes_.back().path;
  const auto end = path.frames.end() - (path.is_call_last_frame ? 1 : 0);
  if (scope.scope_kind == ScopeKind::root) return {path.frames.begin(), end};
  return {std::mismatch(path.frames.begin(), end, scope.frames.begin(), scope.frames.end()).first,
          end};
}

void RegionStack::leave_stale_frames(std::span<const Visit> frames, Word time) {
  const auto base = stack_.begin() + static_cast<std::ptrdiff_t>(scopes_.back().base);
  const auto common_depth =
      std::mismatch(base, stack_.end(), frames.begin(), frames.end()).first - stack_.begin();
  for (; std::ssize(stack_) > common_depth; stack_.pop_back()) {
    location_.write_record(OTF2_EvtWriter_Leave, time, stack_.back().region);
  }
}

void RegionStack::move_to_frames(std::span<const Visit> frames, Word time) {
  leave_stale_frames(frames, time);
  for (const Visit& frame : frames.subspan(stack_.size() - scopes_.back().base))
    push_visit(frame, time);
}

void RegionStack::push_visit(Visit visit, Word time) {
  if (visit.site != OTF2_UNDEFINED_SOURCE_CODE_LOCATION) {
    OTF2_AttributeList_AddSourceCodeLocationRef(attributes_.get(), site_attribute, visit.site);
  }
  location_.write_record_with_attributes(attributes_.get(), OTF2_EvtWriter_Enter, time,
                                         visit.region);
  stack_.push_back(visit);
}

// The caller of a blocking call without a wrapper is unknown. Only the frames that are on the stack
// both before and after it are certain to hold it.
void RegionStack::write_blocked_time(std::span<const Visit> next_frames, Word end) {
  if (blocked_ns_ == 0) return;
  static const Function blocked{"(blocked)", "(blocked)"};
  const Word begin = end - std::min(end, std::exchange(blocked_ns_, 0));
  if (location_.last_ns >= end) return;
  leave_stale_frames(next_frames, begin);
  push_visit({location_.definitions.define_region({&blocked}), OTF2_UNDEFINED_SOURCE_CODE_LOCATION},
             begin);
}

// A sample covers the interval from the previous call to the next, or half of the way to a
// neighbouring sample. Most short intervals have no sample, and reuse the last one that fell
// between the same two calls.
void RegionStack::add_sample(std::uint32_t node, Word time) {
  const std::span<const Visit> frames = get_frames_in_scope(get_path(node));
  const Word begin = std::min(time, sample_ != 0 ? sample_time_ / 2 + time / 2 + blocked_ns_ / 2
                                                 : location_.last_ns + blocked_ns_);
  write_blocked_time(frames, begin);
  move_to_frames(frames, begin);
  sample_ = node;
  sample_time_ = time;
}

void RegionStack::enter_caller_frames(std::uint32_t node, Word time) {
  const std::span<const Visit> frames = get_frames_in_scope(get_path(node));
  const Word interval_begin = location_.last_ns != 0 ? location_.last_ns : time;
  if (sample_ != 0) {
    last_samples_[pack_halves(previous_call_, node)] = std::exchange(sample_, 0);
  } else if (const auto similar_sample = time > interval_begin + blocked_ns_ + min_attributed_ns
                                             ? last_samples_.find(pack_halves(previous_call_, node))
                                             : last_samples_.end();
             similar_sample != last_samples_.end()) {
    move_to_frames(get_frames_in_scope(get_path(similar_sample->second)), interval_begin);
  } else {
    leave_stale_frames(frames, interval_begin);
  }
  write_blocked_time(frames, time);
  move_to_frames(frames, time);
}

void RegionStack::enter_node(std::uint32_t node, Word time) {
  enter_caller_frames(node, time);
  const Path& path = get_path(node);
  write_counters(time);
  if (path.call_visit) push_visit(*path.call_visit, time);
  scopes_.push_back({&path, stack_.size(), node});
  previous_call_ = node | entered_flag;
}

void RegionStack::leave_node(Word time, Word call_count, bool is_interleaved) {
  if (scopes_.size() == 1) return;
  const Path& path = *scopes_.back().path;
  if (path.scope_kind != ScopeKind::leaf) leave_frames(time);
  write_counters(time);
  if (path.call_visit) {
    if (call_count != 0)
      OTF2_AttributeList_AddUint64(attributes_.get(), calls_attribute, call_count);
    if (is_interleaved) OTF2_AttributeList_AddUint8(attributes_.get(), interleaved_attribute, 1);
    location_.write_record_with_attributes(attributes_.get(), OTF2_EvtWriter_Leave, time,
                                           stack_.back().region);
    stack_.pop_back();
  }
  location_.last_ns = std::max(location_.last_ns, time);  // a sleep has no event of its own
  previous_call_ = scopes_.back().node;
  scopes_.pop_back();
}

void RegionStack::write_polling_sleep(Word begin, Word end) {
  static const Function sleep{model::polling_sleep_region, model::polling_sleep_region};
  push_visit({location_.definitions.define_region({&sleep}),
              location_.definitions.define_site(scopes_.back().path->last_line)},
             begin);
  location_.write_record(OTF2_EvtWriter_Leave, end, stack_.back().region);
  stack_.pop_back();
}

void RegionStack::set_counters(Event event) {
  counters_.emplace();
  for (std::size_t index = 0; index < max_counters; ++index)
    (*counters_)[index].unsigned_int = event[index];
}

void RegionStack::write_counters(Word time) {
  if (!counters_) return;
  std::array<OTF2_Type, max_counters> types{};
  types.fill(OTF2_TYPE_UINT64);
  location_.write_record(OTF2_EvtWriter_Metric, time, counter_metric,
                         location_.process.state.counter_count, types.data(), counters_->data());
  counters_.reset();
}

}  // namespace kappa::recorder
