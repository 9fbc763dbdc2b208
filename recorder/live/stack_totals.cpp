#include "recorder/live/stack_totals.h"

#include <algorithm>

namespace kappa::recorder {
namespace {

bool is_block(Call call) {
  return call != Call::frame && get_call_info(call).scope_kind == ScopeKind::block;
}

}  // namespace

std::uint32_t StackTotals::get_child_path(std::uint32_t parent, const PathStep& step) {
  const auto [entry, is_new] =
      children_.try_emplace({parent, step.function, step.call, step.site}, call_paths_.size());
  if (is_new) call_paths_.push_back({parent, step});
  return entry->second;
}

void StackTotals::symbolize_new_nodes(const ProcessImage& process, const ThreadImage& thread,
                                      Symbolizer& symbolizer) {
  if (attributions_.size() >= thread.nodes.size()) return;
  const Symbolizer::Mappings mappings = symbolizer.get_mappings(process);
  for (auto index = static_cast<std::uint32_t>(attributions_.size()); index < thread.nodes.size();
       ++index) {
    const std::uint32_t parent = thread.nodes[index].parent;
    const SymbolizedPath path = symbolizer.symbolize_path(process, mappings, thread, index);
    NodeAttribution attribution{
        thread.nodes[parent].call == Call::frame ? attributions_[parent].anchor : parent};
    attribution.last_line = path.last_line;
    attribution.owner = attributions_[attribution.anchor].owner;
    std::uint32_t outer_node = 0;
    for (const PathStep& frame : path.frames) {
      attribution.frames.push_back(attribution.owner = get_child_path(attribution.owner, frame));
      if (frame.node != outer_node) {
        call_paths_[attribution.owner].callers.insert(thread.nodes[frame.node].parent);
      } else if (thread.nodes[index].call != Call::frame) {
        call_paths_[attribution.owner].inlined_nodes.insert(frame.node);
      }
      outer_node = frame.node;
    }
    if (path.is_call_last_frame) {
      call_paths_[attribution.owner].exact_nodes.insert(index);
    } else if (path.call_step) {
      attribution.call_index = get_child_path(attribution.owner, *path.call_step);
      call_paths_[attribution.call_index].exact_nodes.insert(index);
      if (!is_block(path.call_step->call)) attribution.owner = attribution.call_index;
    }
    attributions_.push_back(std::move(attribution));
  }
}

std::vector<StackTotals::Totals> StackTotals::compute_totals(const ProcessImage& process,
                                                             const ThreadImage& thread) const {
  std::vector<Totals> totals(call_paths_.size());
  for (std::size_t index = 1; index < thread.nodes.size(); ++index) {
    const Node& node = thread.nodes[index];
    if (is_block(node.call)) continue;
    Totals& owner = totals[attributions_[index].owner];
    owner.exclusive += static_cast<double>(std::max<std::int64_t>(0, node.ticks));
    for (std::size_t counter = 0; counter < max_counters; ++counter)
      owner.counts[counter] += node.counts[counter];
  }
  // Unassigned time is attributed to the most recent function.
  const ThreadPosition& position = thread.state.position;
  const bool in_call =
      position.depth > 0 &&
      get_call_info(thread.nodes[position.scopes[position.depth - 1]].call).scope_kind ==
          ScopeKind::leaf;
  const NodeAttribution& last = attributions_[position.node];
  const bool is_computing = !in_call && thread.state.is_running &&
                            process.state.last_clocks.ticks > position.last_event_ticks;
  totals[last.frames.empty() ? attributions_[last.anchor].owner : last.frames.back()].exclusive +=
      static_cast<double>(
          position.unassigned_ticks +
          (is_computing ? process.state.last_clocks.ticks - position.last_event_ticks : 0));

  for (std::size_t index = totals.size(); index-- > 1;) {
    Totals& parent = totals[call_paths_[index].parent];
    parent.inclusive += totals[index].inclusive += totals[index].exclusive;
    for (std::size_t counter = 0; counter < max_counters; ++counter)
      parent.counts[counter] += totals[index].counts[counter];
  }
  return totals;
}

std::vector<StackTotals::StackEntry> StackTotals::get_open_path(const ThreadImage& thread) const {
  const ThreadPosition& position = thread.state.position;
  std::vector<StackEntry> path;
  const NodeAttribution* block = nullptr;  // the innermost since the last region or task
  std::uint32_t anchor = 0;
  const auto extend_path = [&](const NodeAttribution& attribution) {
    auto frame = attribution.frames.begin();
    if (block != nullptr) frame = std::ranges::mismatch(attribution.frames, block->frames).in1;
    for (; frame != attribution.frames.end(); ++frame) {
      if (!path.empty() && call_paths_[path.back().first].step.call == Call::frame) {
        path.back().second = call_paths_[*frame].step.site;
      }
      path.emplace_back(*frame, nullptr);
    }
    if (!path.empty() && !attribution.frames.empty() &&
        path.back().first == attribution.frames.back()) {
      path.back().second = attribution.last_line;
    }
  };
  ScopeKind innermost = ScopeKind::root;
  for (std::uint32_t level = 0; level < position.depth; ++level) {
    const NodeAttribution& attribution = attributions_[position.scopes[level]];
    innermost = get_call_info(thread.nodes[position.scopes[level]].call).scope_kind;
    extend_path(attribution);
    if (attribution.call_index != 0)
      path.emplace_back(attribution.call_index, call_paths_[attribution.call_index].step.site);
    block = innermost == ScopeKind::block ? &attribution : nullptr;
    if (innermost == ScopeKind::root) anchor = position.scopes[level];
  }
  const NodeAttribution& last = attributions_[position.node];
  if (innermost != ScopeKind::leaf && last.anchor == anchor && thread.state.is_running) {
    extend_path(last);
    // A polling thread is shown inside the call, even between two polls.
    if (position.polling_start_ticks != 0 && last.call_index != 0)
      path.emplace_back(last.call_index, call_paths_[last.call_index].step.site);
  }
  return path;
}

Word StackTotals::count_calls(const CallPath& call_path, const ThreadImage& thread) const {
  if (call_path.parent == 0 && call_path.step.call == Call::frame &&
      thread.state.role == ThreadRole::main)
    return 1;
  Word count = 0;
  const auto get_visit_count = [&thread](std::uint32_t node) {
    return node < thread.nodes.size() ? thread.nodes[node].visits : 0;
  };
  for (const std::uint32_t node :
       call_path.exact_nodes.empty() ? call_path.callers : call_path.exact_nodes)
    count += get_visit_count(node);
  if (call_path.exact_nodes.empty()) {
    for (const std::uint32_t node : call_path.inlined_nodes)
      count = std::max(count, get_visit_count(node));
  }
  return std::max<Word>(1, count);
}

std::vector<LiveFrame> StackTotals::compute_stack(const ProcessImage& process,
                                                  const ThreadImage& thread,
                                                  Symbolizer& symbolizer) {
  symbolize_new_nodes(process, thread, symbolizer);
  const std::vector<Totals> totals = compute_totals(process, thread);
  const std::vector<StackEntry> path = get_open_path(thread);
  std::vector<LiveFrame> frames(path.size());
  for (std::size_t level = path.size(); level-- > 0;) {
    const auto& [index, line] = path[level];
    const CallPath& call_path = call_paths_[index];
    const Totals& frame_totals = totals[index];
    LiveFrame& frame = frames[level];
    frame = {call_path.step.function->name,
             line != nullptr ? line->file : "",
             line != nullptr ? line->number : 0,
             count_calls(call_path, thread),
             process.to_seconds(frame_totals.inclusive),
             process.to_seconds(frame_totals.exclusive),
             {frame_totals.counts.begin(),
              frame_totals.counts.begin() +
                  std::min<std::size_t>(process.state.counter_count, max_counters)}};
    if (!is_block(call_path.step.call)) continue;
    // A block is timed separately, and its frames are attributed to the enclosing function.
    for (const std::uint32_t node : call_path.exact_nodes) {
      if (node < thread.nodes.size())
        frame.inclusive_s +=
            process.to_seconds(std::max(0.0, static_cast<double>(thread.nodes[node].ticks)));
    }
    const double inner = level + 1 < frames.size() ? frames[level + 1].inclusive_s : 0;
    frame.inclusive_s = std::max(
        inner, std::min(frame.inclusive_s, process.to_seconds(totals[call_path.parent].inclusive)));
    frame.exclusive_s = frame.inclusive_s - inner;
  }
  return frames;
}

}  // namespace kappa::recorder
