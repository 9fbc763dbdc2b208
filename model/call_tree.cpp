#include "model/call_tree.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/input_error.h"

namespace kappa::model {

CallPathId CallTree::find_or_add_child(CallPathId parent, RegionId region, std::uint32_t site,
                                       std::uint32_t variant) {
  const auto [entry, is_new] =
      children_.try_emplace({parent, region, site, variant}, base::to_id<CallPathId>(size()));
  if (is_new) {
    if (size() == Timeline::max_path_count) {
      throw base::InputError{
          fmt::format("the trace has more than {} call paths. Record it again with small functions "
                      "filtered out.",
                      Timeline::max_path_count)};
    }
    nodes_.add_row({parent, region, site, variant, nodes_[parent].depth + 1});
  }
  return entry->second;
}

std::vector<CallPathId> CallTree::merge_trees(const CallTree& local_tree,
                                              const base::ProcessGroup& process_group) {
  const std::size_t shared_count = size();
  base::Bytes batch;
  for (std::size_t node = shared_count; node < local_tree.size(); ++node) {
    base::pack_record(batch, local_tree[base::to_id<CallPathId>(node)]);
  }
  std::vector<CallPathId> local_ids;
  unsigned process = 0;
  for (const base::Bytes& received : process_group.gather_batches(batch)) {
    std::vector<CallPathId> ids(shared_count);
    for (std::size_t node = 0; node < shared_count; ++node)
      ids[node] = base::to_id<CallPathId>(node);
    for (std::string_view remaining = received; !remaining.empty();) {
      const auto node = base::unpack_record<CallPath>(remaining);
      ids.push_back(find_or_add_child(ids[base::to_index(node.parent)], node.region, node.site,
                                      node.variant));
    }
    if (process++ == process_group.get_rank()) local_ids = std::move(ids);
  }
  return local_ids;
}

bool CallTree::is_within(CallPathId path, CallPathId ancestor) const {
  while (nodes_[path].depth > nodes_[ancestor].depth) path = nodes_[path].parent;
  return path == ancestor;
}

std::vector<CallPathId> CallTree::get_path_nodes(CallPathId path) const {
  std::vector<CallPathId> nodes;
  for (; path != root_call_path; path = nodes_[path].parent) nodes.push_back(path);
  std::ranges::reverse(nodes);
  return nodes;
}

}  // namespace kappa::model
