// OTF2 has no records for neighbourhood collectives or partitioned messages. The recorder writes
// them as point-to-point messages, with tags of 2^31 and above, which no MPI program can use.
#pragma once

#include <cstdint>

namespace kappa::model {

/// The top three bits of the tag. The other bits tell persistent requests apart.
enum class ReservedTag : std::uint32_t {
  partition_data = 4,       // sent when the last partition is ready
  partition_handshake = 5,  // of no bytes, sent when the request starts
  neighborhood = 6,         // one edge of the topology
};

constexpr std::uint32_t make_reserved_tag(ReservedTag kind, std::uint32_t channel) {
  return static_cast<std::uint32_t>(kind) << 29 | channel % (1U << 29);
}
constexpr bool is_reserved_tag(std::uint32_t tag) { return tag >> 31 != 0; }
constexpr bool is_neighborhood_tag(std::uint32_t tag) {
  return tag >> 29 == static_cast<std::uint32_t>(ReservedTag::neighborhood);
}

}  // namespace kappa::model
