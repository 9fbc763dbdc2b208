#pragma once

#include <string>
#include <tuple>
#include <vector>

#include "base/containers/hash_tables.h"
#include "base/distributed/process_group.h"
#include "model/ids.h"
#include "model/timeline.h"

namespace kappa::model {

/// A file and line that the trace recorded for a call.
struct RecordedSite {
  std::string file;
  int line = 0;
};

/// A node of the call-path tree. Calls to one region from different lines are different nodes.
struct CallPath {
  CallPathId parent = base::none<CallPathId>;
  RegionId region = base::none<RegionId>;
  std::uint32_t site =
      base::none<std::uint32_t>;  // in Trace::sites: where the parent made this call
  std::uint32_t variant = 0;      // separates call sites that the source mapper found
  std::uint32_t depth = 0;        // 0 for the root, 1 for main
};

/// A parent always has a smaller id than its children.
class CallTree {
 public:
  CallTree() { nodes_.add_row({}); }

  /// Throws InputError past `Timeline::max_path_count` nodes. Not thread-safe.
  CallPathId find_or_add_child(CallPathId parent, RegionId region,
                               std::uint32_t site = base::none<std::uint32_t>,
                               std::uint32_t variant = 0);

  /// Adds the new nodes of each process's `local_tree`, which began as a copy of this tree, so that
  /// all processes get the same ids. Returns the id in this tree of each node of `local_tree`.
  /// Collective.
  std::vector<CallPathId> merge_trees(const CallTree& local_tree,
                                      const base::ProcessGroup& process_group);

  const CallPath& operator[](CallPathId path) const { return nodes_[path]; }
  std::size_t size() const { return nodes_.size(); }
  /// Whether `path` is `ancestor` or lies below it.
  bool is_within(CallPathId path, CallPathId ancestor) const;
  /// Returns the nodes from the outermost region down to `path`.
  std::vector<CallPathId> get_path_nodes(CallPathId path) const;

 private:
  base::Table<CallPathId, CallPath> nodes_;
  absl::flat_hash_map<std::tuple<CallPathId, RegionId, std::uint32_t, std::uint32_t>, CallPathId>
      children_;
};

}  // namespace kappa::model
