#include "analysis/structure/structure_shapes.h"

#include <algorithm>
#include <map>

namespace kappa::analysis {
namespace {

using Endpoints = std::pair<std::uint32_t, std::uint32_t>;  // the sender and the receiver
using Grid = std::vector<std::uint32_t>;

/// A directed graph with an edge from each sender to each of its receivers. Nodes are indices into
/// `ranks`.
struct CommunicationGraph {
  struct Edge {
    Volume send_volume;
    Volume receive_volume;
  };
  std::vector<std::uint32_t> ranks;
  std::vector<std::pair<Endpoints, Edge>> edges;  // ascending

  std::uint32_t size() const { return static_cast<std::uint32_t>(ranks.size()); }
  bool has_edge(std::uint32_t from, std::uint32_t to) const {
    return std::ranges::binary_search(edges, Endpoints{from, to}, {},
                                      &std::pair<Endpoints, Edge>::first);
  }
  bool are_adjacent(std::uint32_t lhs, std::uint32_t rhs) const {
    return has_edge(lhs, rhs) || has_edge(rhs, lhs);
  }
  bool is_symmetric() const {
    return std::ranges::all_of(
        edges, [&](const auto& edge) { return has_edge(edge.first.second, edge.first.first); });
  }
  bool is_complete() const { return edges.size() == ranks.size() * (ranks.size() - 1); }
};

Endpoints get_endpoints(const Flow& flow) {
  return flow.kind == Flow::Kind::send ? Endpoints{flow.rank, flow.peer}
                                       : Endpoints{flow.peer, flow.rank};
}

void merge_by_edge(std::vector<Flow>& flows) {
  const auto get_key = [](const Flow& flow) { return std::pair{get_endpoints(flow), flow.kind}; };
  std::ranges::sort(flows, {}, get_key);
  std::size_t merged_count = 0;
  for (const Flow& flow : flows) {
    if (merged_count > 0 && get_key(flows[merged_count - 1]) == get_key(flow)) {
      flows[merged_count - 1].volume += flow.volume;
    } else {
      flows[merged_count++] = flow;
    }
  }
  flows.resize(merged_count);
}

/// `flows` must have been merged by `merge_by_edge`.
CommunicationGraph build_graph(const std::vector<Flow>& flows) {
  CommunicationGraph graph;
  absl::flat_hash_map<std::uint32_t, std::uint32_t> nodes;
  for (const Flow& flow : flows) {
    nodes.try_emplace(flow.rank);
    nodes.try_emplace(flow.peer);
  }
  for (const auto& entry : nodes) graph.ranks.push_back(entry.first);
  std::ranges::sort(graph.ranks);
  for (std::uint32_t node = 0; node < graph.size(); ++node) nodes[graph.ranks[node]] = node;
  for (const Flow& flow : flows) {
    const Endpoints ends{nodes.at(get_endpoints(flow).first), nodes.at(get_endpoints(flow).second)};
    if (graph.edges.empty() || graph.edges.back().first != ends)
      graph.edges.emplace_back(ends, CommunicationGraph::Edge{});
    CommunicationGraph::Edge& edge = graph.edges.back().second;
    (flow.kind == Flow::Kind::send ? edge.send_volume : edge.receive_volume) = flow.volume;
  }
  return graph;
}

/// Allows a difference of 1 plus 1%, for a run that ends in the middle of an iteration.
bool is_nearly_equal(std::uint64_t lhs, std::uint64_t rhs) {
  return std::max(lhs, rhs) <= std::min(lhs, rhs) + 1 + std::min(lhs, rhs) / 100;
}

/// Returns whether each edge has about as many receives as sends. Otherwise the flows are only part
/// of a phase.
bool is_closed(const CommunicationGraph& graph) {
  return std::ranges::all_of(graph.edges, [](const auto& entry) {
    const CommunicationGraph::Edge& edge = entry.second;
    return edge.send_volume.count > 0 && edge.receive_volume.count > 0 &&
           is_nearly_equal(edge.send_volume.count, edge.receive_volume.count);
  });
}

/// Returns whether all edges with the same `classify_edge(from, to)` carry about the same number of
/// messages, and at least 2.
template <class Classifier>
bool is_regular(const CommunicationGraph& graph, Classifier classify_edge) {
  std::map<std::uint32_t, std::uint64_t> counts;
  return std::ranges::all_of(graph.edges, [&](const auto& entry) {
    const std::uint64_t count = entry.second.send_volume.count;
    const auto [from, to] = entry.first;
    return count >= 2 &&
           is_nearly_equal(count, counts.try_emplace(classify_edge(from, to), count).first->second);
  });
}

/// Returns the direction from cell `from` to cell `to` as one base-3 digit for each axis, or `none`
/// if they are not neighbours on the periodic `grid`.
std::uint32_t get_direction(const Grid& grid, std::uint32_t from, std::uint32_t to) {
  std::uint32_t code = 0;
  for (auto extent = grid.rbegin(); extent != grid.rend();
       from /= *extent, to /= *extent, ++extent) {
    const std::uint32_t distance = (to % *extent + *extent - from % *extent) % *extent;
    if (distance > 1 && distance != *extent - 1) return base::none<std::uint32_t>;
    code = code * 3 + std::min(distance, 2U);
  }
  return code;
}

/// On a small grid all cells are neighbours, so only message sizes distinguish a halo exchange from
/// an all-to-all. Returns whether diagonal neighbours exchange under half the bytes of face
/// neighbours.
bool has_small_corners(const CommunicationGraph& graph, const Grid& grid) {
  std::uint64_t min_face_bytes = std::numeric_limits<std::uint64_t>::max();
  std::uint64_t max_corner_bytes = 0;
  for (const auto& [ends, edge] : graph.edges) {
    int axis_count = 0;
    for (std::uint32_t code = get_direction(grid, ends.first, ends.second); code > 0; code /= 3)
      axis_count += code % 3 != 0 ? 1 : 0;
    if (axis_count == 1) min_face_bytes = std::min(min_face_bytes, edge.send_volume.bytes);
    if (axis_count > 1) max_corner_bytes = std::max(max_corner_bytes, edge.send_volume.bytes);
  }
  return max_corner_bytes < min_face_bytes / 2;
}

bool matches_grid(const CommunicationGraph& graph, const Grid& grid) {
  const auto get_edge_direction = [&](std::uint32_t from, std::uint32_t to) {
    return get_direction(grid, from, to);
  };
  for (const auto& entry : graph.edges) {
    if (get_edge_direction(entry.first.first, entry.first.second) == base::none<std::uint32_t>)
      return false;
  }
  std::uint32_t stride = graph.size();
  for (const std::uint32_t extent : grid) {
    stride /= extent;
    for (std::uint32_t node = 0; node < graph.size(); ++node) {
      if (node / stride % extent + 1 < extent && !graph.are_adjacent(node, node + stride))
        return false;
    }
  }
  return is_regular(graph, get_edge_direction) &&
         (!graph.is_complete() || graph.size() <= 3 || has_small_corners(graph, grid));
}

/// Appends `axis_count` extents whose product is `cell_count`, such that `grid` matches `graph`.
/// Returns whether that is possible.
bool extend_grid(const CommunicationGraph& graph, Grid& grid, std::uint32_t cell_count,
                 int axis_count) {
  if (axis_count == 0) return cell_count == 1 && matches_grid(graph, grid);
  for (std::uint32_t extent = axis_count == 1 ? std::max(cell_count, 2U) : 2; extent <= cell_count;
       ++extent) {
    if (cell_count % extent != 0) continue;
    grid.push_back(extent);
    if (extend_grid(graph, grid, cell_count / extent, axis_count - 1)) return true;
    grid.pop_back();
  }
  return false;
}

/// Returns the row-major grid with the fewest axes on which all messages go between neighbours, or
/// an empty one.
Grid find_grid(const CommunicationGraph& graph) {
  constexpr int max_axes = 4;
  Grid grid;
  for (int axis_count = 1;
       axis_count <= max_axes && !extend_grid(graph, grid, graph.size(), axis_count);
       ++axis_count) {
  }
  return grid;
}

/// Returns whether all senders but one receive, compute, and only then send. In an exchange or a
/// shift, sending does not depend on receiving.
bool has_relay_pattern(const CommunicationGraph& graph, const Volume& total_volume) {
  std::vector<CommunicationGraph::Edge> ends(graph.size());
  for (const auto& [pair, edge] : graph.edges) {
    ends[pair.first].send_volume += edge.send_volume;
    ends[pair.second].receive_volume += edge.receive_volume;
  }
  std::uint32_t source_count = 0;
  std::uint32_t relay_count = 0;
  double relay_time = 0;  // extrapolated from each rank's first message
  for (const auto& [send_volume, receive_volume] : ends) {
    if (send_volume.count == 0) continue;
    if (receive_volume.count == 0 || send_volume.first < receive_volume.first) {
      ++source_count;
      continue;
    }
    ++relay_count;
    relay_time += static_cast<double>(send_volume.first - receive_volume.first) *
                  static_cast<double>(send_volume.count);
  }
  return source_count == 1 && relay_count > 0 &&
         relay_time >
             0.05 * relay_count * static_cast<double>(total_volume.last - total_volume.first);
}

/// Returns whether the graph is a single directed path, in any order of ranks.
bool is_chain(const CommunicationGraph& graph) {
  if (graph.edges.size() + 1 != graph.size()) return false;
  std::vector<std::uint32_t> next(graph.size(), base::none<std::uint32_t>);
  std::vector<char> has_predecessor(graph.size());
  for (const auto& entry : graph.edges) {
    next[entry.first.first] = entry.first.second;
    has_predecessor[entry.first.second] = 1;
  }
  std::uint32_t length = 0;
  auto node =
      static_cast<std::uint32_t>(std::ranges::find(has_predecessor, 0) - has_predecessor.begin());
  for (; node != base::none<std::uint32_t> && length <= graph.size(); node = next[node]) ++length;
  return length == graph.size() && is_regular(graph, [](auto from, auto) { return from; });
}

/// Returns the centre of the graph if it is a star with edges in both directions.
std::optional<std::uint32_t> find_hub(const CommunicationGraph& graph) {
  if (graph.size() < 3 || graph.edges.size() != 2 * (graph.ranks.size() - 1) ||
      !graph.is_symmetric()) {
    return std::nullopt;
  }
  const auto [lhs, rhs] = graph.edges.begin()->first;
  for (const std::uint32_t hub : {lhs, rhs}) {
    const auto is_incident = [&](const auto& edge) {
      return edge.first.first == hub || edge.first.second == hub;
    };
    if (std::ranges::all_of(graph.edges, is_incident)) return hub;
  }
  return std::nullopt;
}

/// Returns whether all neighbours exchange messages in every iteration, as on an unstructured mesh.
bool is_mesh(const CommunicationGraph& graph) {
  return graph.is_symmetric() && !graph.is_complete() &&
         graph.edges.begin()->second.send_volume.count >= 5 &&
         is_regular(graph, [](auto, auto) { return 0U; });
}

}  // namespace

std::optional<Phase> recognise_shape(std::vector<Flow>& flows) {
  std::array<std::uint64_t, 2> counts{};
  for (const Flow& flow : flows) counts[flow.kind == Flow::Kind::send ? 0 : 1] += flow.volume.count;
  if (counts[0] == 0 || counts[1] == 0) return std::nullopt;
  merge_by_edge(flows);
  const CommunicationGraph graph = build_graph(flows);
  if (graph.edges.empty() || !is_closed(graph)) return std::nullopt;
  Phase phase{.ranks = graph.ranks, .grid = find_grid(graph)};
  for (const auto& entry : graph.edges) phase.volume += entry.second.send_volume;

  const bool has_grid = !phase.grid.empty();
  const auto hub = find_hub(graph);
  const bool is_relayed = graph.size() >= 3 && has_relay_pattern(graph, phase.volume);
  if (hub && !has_grid) {
    if (phase.volume.count <= graph.edges.size()) return std::nullopt;
    phase.kind = Phase::Kind::master_worker;
    phase.master = graph.ranks[*hub];
  } else if (is_relayed && (has_grid || is_chain(graph))) {
    if (!has_grid) phase.grid = {graph.size()};
    phase.kind = phase.grid.size() == 1 ? Phase::Kind::pipeline : Phase::Kind::wavefront;
  } else if (!is_relayed && graph.is_symmetric() && (has_grid || is_mesh(graph))) {
    phase.kind = Phase::Kind::halo_exchange;
  } else {
    return std::nullopt;
  }
  return phase;
}

}  // namespace kappa::analysis
