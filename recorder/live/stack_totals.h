// Computes a thread's current stack, with the totals of each frame, from its call tree.
#pragma once

#include "recorder/archive/symbols.h"
#include "recorder/live/live_sample.h"

namespace kappa::recorder {

/// Caches the symbolized nodes of one thread between samples.
class StackTotals {
 public:
  /// Returns the current stack of `thread`, outermost frame first.
  std::vector<LiveFrame> compute_stack(const ProcessImage& process, const ThreadImage& thread,
                                       Symbolizer& symbolizer);

 private:
  /// A symbolized call path. It merges the nodes for all addresses of a function.
  struct CallPath {
    std::uint32_t parent = 0;
    PathStep step;
    std::set<std::uint32_t> callers;        // nodes whose visits are calls of it
    std::set<std::uint32_t> inlined_nodes;  // for an inlined function, the nodes inside it
    std::set<std::uint32_t> exact_nodes;    // nodes that count its calls exactly
  };
  struct NodeAttribution {
    std::uint32_t anchor = 0;  // the node of the region or task that its path starts from
    std::vector<std::uint32_t> frames;
    std::uint32_t call_index = 0;  // the call or construct, if any
    std::uint32_t owner = 0;       // the call path that gets the node's time
    const SourceLine* last_line = nullptr;
  };
  struct Totals {
    double inclusive = 0;  // in ticks
    double exclusive = 0;
    std::array<Word, max_counters> counts{};
  };
  /// The index of a call path, and its current line.
  using StackEntry = std::pair<std::uint32_t, const SourceLine*>;

  void symbolize_new_nodes(const ProcessImage& process, const ThreadImage& thread,
                           Symbolizer& symbolizer);
  std::uint32_t get_child_path(std::uint32_t parent, const PathStep& step);
  std::vector<Totals> compute_totals(const ProcessImage& process, const ThreadImage& thread) const;
  std::vector<StackEntry> get_open_path(const ThreadImage& thread) const;
  Word count_calls(const CallPath& call_path, const ThreadImage& thread) const;

  std::vector<CallPath> call_paths_{1};
  std::vector<NodeAttribution> attributions_{1};  // by node
  std::map<std::tuple<std::uint32_t, const Function*, Call, const SourceLine*>, std::uint32_t>
      children_;
};

}  // namespace kappa::recorder
