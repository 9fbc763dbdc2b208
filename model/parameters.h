// The OTF2 parameters and properties in which Kappa's recorder stores what OTF2 has no record for.
#pragma once

#include <array>
#include <cstdint>

namespace kappa::model {

/// Unfinished records hold these numbers, so new values are appended.
enum class Parameter : std::uint8_t {
  // A dependence of the task that was created last. The value is its address, or `all_memory`.
  depend_in,
  depend_out,
  depend_inoutset,
  depend_mutexinoutset,
  // The value is a 32-bit key that is equal for a wait and the post that ends it, or `no_post_key`.
  ordered_post,
  ordered_wait,
  event_fulfilled,  // a detached task may have completed; the value is unused
  sleep,            // a sleep after a failed poll ends; the value is its duration in ticks
};

inline constexpr std::array parameter_names{"kappa::depend_in",       "kappa::depend_out",
                                            "kappa::depend_inoutset", "kappa::depend_mutexinoutset",
                                            "kappa::ordered_post",    "kappa::ordered_wait",
                                            "kappa::event_fulfilled", "kappa::sleep"};

/// The address of a dependence on `omp_all_memory`.
inline constexpr std::uint64_t all_memory = 0;
/// The key of an `ordered` block, whose wait ends with the team's latest post.
inline constexpr std::uint32_t no_post_key = UINT32_MAX;

/// The largest message, in bytes, whose send completed while the receiver was outside MPI.
inline constexpr const char* eager_limit_within_node_property = "KAPPA::EAGER_LIMIT_WITHIN_NODE";
inline constexpr const char* eager_limit_across_nodes_property = "KAPPA::EAGER_LIMIT_ACROSS_NODES";
/// The upper end of the range in which an eager limit is searched.
inline constexpr std::uint32_t max_eager_bytes = 256 << 10;

}  // namespace kappa::model
