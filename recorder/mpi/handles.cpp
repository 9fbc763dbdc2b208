#include "recorder/mpi/handles.h"

#include <numeric>

namespace kappa::recorder {

Handles& handles = *new Handles;

// The symbol is weak because an MPI older than 4.0 lacks it.
[[gnu::weak, gnu::visibility("default")]] int create_group_from_pset(
    SessionHandle session, const char* name, MPI_Group* group) asm("PMPI_Group_from_session_pset");

namespace {

std::vector<std::uint32_t> get_world_ranks(MPI_Group group) {
  int size = 0;
  PMPI_Group_size(group, &size);
  std::vector<int> ranks(size);
  std::vector<int> translated_ranks(size);
  std::iota(ranks.begin(), ranks.end(), 0);
  MPI_Group world = create_world_group();
  if (world == MPI_GROUP_NULL) return {static_cast<std::uint32_t>(MPI_UNDEFINED)};
  if (size > 0)
    PMPI_Group_translate_ranks(group, size, ranks.data(), world, translated_ranks.data());
  PMPI_Group_free(&world);
  return {translated_ranks.begin(), translated_ranks.end()};
}

std::uint32_t define_ranks(const std::vector<std::uint32_t>& ranks) {
  if (std::ranges::contains(ranks, static_cast<std::uint32_t>(MPI_UNDEFINED))) return 0;
  const HandlesLock lock;
  std::uint32_t& ref = handles.groups[ranks];
  if (ref == 0) ref = process.define_numbers(DefinitionKind::numbers, ranks);
  return ref;
}

struct GroupInfo {
  std::uint32_t ref = 0;
  int size = 0;
  Word hash = 0;
};

GroupInfo get_group_info(MPI_Comm handle, int (*get_group)(MPI_Comm, MPI_Group*)) {
  MPI_Group group = MPI_GROUP_NULL;
  get_group(handle, &group);
  const std::vector<std::uint32_t> ranks = get_world_ranks(group);
  PMPI_Group_free(&group);
  return {define_ranks(ranks), static_cast<int>(ranks.size()),
          std::accumulate(ranks.begin(), ranks.end(), Word{1}, combine_hashes)};
}

/// Returns null for a communicator with no topology.
std::shared_ptr<const Neighbors> find_neighbors(MPI_Comm handle, int rank) {
  int topology = MPI_UNDEFINED;
  PMPI_Topo_test(handle, &topology);
  if (topology == MPI_UNDEFINED) return nullptr;
  const auto neighbors = std::make_shared<Neighbors>();
  auto& [sources, destinations] = *neighbors;
  int count = 0;
  if (topology == MPI_DIST_GRAPH) {
    int destination_count = 0;
    int weighted = 0;
    PMPI_Dist_graph_neighbors_count(handle, &count, &destination_count, &weighted);
    // MPI rejects a null array even where its length is 0, hence the extra element.
    sources.resize(count + 1);
    destinations.resize(destination_count + 1);
    std::vector<int> weights(count + destination_count + 1);
    PMPI_Dist_graph_neighbors(handle, count, sources.data(), weights.data(), destination_count,
                              destinations.data(), weights.data() + count);
    sources.pop_back();
    destinations.pop_back();
    return neighbors;
  }
  if (topology == MPI_CART) {
    PMPI_Cartdim_get(handle, &count);
    for (int dimension = 0; dimension < count; ++dimension) {
      int previous = 0;
      int next = 0;
      PMPI_Cart_shift(handle, dimension, 1, &previous, &next);
      sources.insert(sources.end(), {previous, next});
    }
  } else if (topology == MPI_GRAPH) {
    PMPI_Graph_neighbors_count(handle, rank, &count);
    sources.resize(count);
    if (count > 0) PMPI_Graph_neighbors(handle, rank, count, sources.data());
  }
  destinations = sources;
  return neighbors;
}

}  // namespace

Word combine_hashes(Word seed, Word value) {
  const Word mixed = hash_word(seed ^ hash_word(value + 1));
  return mixed ^ mixed >> 29;
}

Word count_occurrence(Word key) {
  const HandlesLock lock;
  return ++handles.occurrences[key];
}

MPI_Group create_world_group() {
  MPI_Group world = MPI_GROUP_NULL;
  const HandlesLock lock;  // no other thread may finalize the session meanwhile
  if (handles.has_world) {
    PMPI_Comm_group(MPI_COMM_WORLD, &world);
  } else if (!handles.sessions.empty()) {
    create_group_from_pset(handles.sessions.front(), "mpi://WORLD", &world);
  }
  return world;
}

void remove_communicator(MPI_Comm handle) {
  const HandlesLock lock;
  handles.communicators.erase(to_handle_key(handle));
  handles.topologies.erase(to_handle_key(handle));
}

std::uint32_t define_channel(std::uint32_t communicator, Word key) {
  auto definition = process.get_definition<CommunicatorDefinition>(communicator);
  if (definition.type == CommunicatorDefinition::self) return communicator;
  definition.identity = combine_hashes(~definition.identity, key);
  definition.collective_count = 0;
  definition.type = CommunicatorDefinition::ordinary;
  const HandlesLock lock;
  std::uint32_t& ref = handles.channels[definition.identity];
  if (ref == 0) ref = process.add_definition(DefinitionKind::communicator, definition);
  return ref;
}

std::uint32_t define_group(MPI_Group group) { return define_ranks(get_world_ranks(group)); }

Communicator add_communicator(MPI_Comm handle, MPI_Comm prototype, Word parent,
                              CommunicatorDefinition::Type type) {
  int inter = 0;
  PMPI_Comm_test_inter(prototype, &inter);
  const GroupInfo local = get_group_info(prototype, PMPI_Comm_group);
  const GroupInfo remote =
      inter != 0 ? get_group_info(prototype, PMPI_Comm_remote_group) : GroupInfo{};
  Communicator result{.peer_count = inter != 0 ? remote.size : local.size, .is_inter = inter != 0};
  PMPI_Comm_rank(prototype, &result.rank);
  std::shared_ptr<const Neighbors> neighbors =
      inter != 0 ? nullptr : find_neighbors(prototype, result.rank);

  const HandlesLock lock;
  if (neighbors != nullptr) handles.topologies[to_handle_key(handle)] = std::move(neighbors);
  if (local.ref != 0 && (inter == 0 || remote.ref != 0)) {
    const Word origin = combine_hashes(parent + type, local.hash + remote.hash);
    const Word identity = combine_hashes(origin, ++handles.occurrences[origin]);
    result.ref =
        process.add_definition(DefinitionKind::communicator,
                               CommunicatorDefinition{identity, 0, local.ref, remote.ref, type});
  } else if (!std::exchange(handles.reaches_other_job, true)) {
    process.report_not_observed("MPI communication with spawned or connected jobs");
  }
  return handles.communicators[to_handle_key(handle)] = result;
}

Word enter_collective(Thread& thread, const Communicator& communicator) {
  if (communicator.ref == 0) return 0;
  const Word number = ++communicator.get_definition().collective_count;
  thread.add_wait_target(
      {WaitTarget::collective, communicator.ref, 0, static_cast<std::int32_t>(number)});
  return number;
}

}  // namespace kappa::recorder
