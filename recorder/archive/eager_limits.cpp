#include "recorder/archive/eager_limits.h"

#include "model/parameters.h"

namespace kappa::recorder {

std::map<std::string, std::string> get_eager_limit_properties(const Job& job) {
  std::map<std::string, std::string> properties;
  for (const ProcessImage& process : job.processes) {
    for (const std::uint32_t ref : process.find_refs(DefinitionKind::eager_limit)) {
      const std::span<const std::uint32_t> peer_and_bytes = process.get_numbers(ref);
      if (peer_and_bytes.size() != 2 || peer_and_bytes[0] >= job.processes.size()) continue;
      const bool is_same_host = job.processes[peer_and_bytes[0]].state.host == process.state.host;
      properties[is_same_host ? model::eager_limit_within_node_property
                              : model::eager_limit_across_nodes_property] =
          std::to_string(peer_and_bytes[1]);
    }
  }
  return properties;
}

}  // namespace kappa::recorder
