#pragma once

#include <ctime>

namespace kappa::recorder {

/// Whether a timed lock accepts these arguments. Only then may a try-lock stand in for it, since
/// glibc may return EINVAL even for a free lock.
constexpr bool is_valid_deadline() { return true; }
constexpr bool is_valid_deadline(const timespec* deadline) {
  return deadline != nullptr && deadline->tv_nsec >= 0 && deadline->tv_nsec < 1'000'000'000;
}
constexpr bool is_valid_deadline(clockid_t clock, const timespec* deadline) {
  return (clock == CLOCK_REALTIME || clock == CLOCK_MONOTONIC) && is_valid_deadline(deadline);
}

}  // namespace kappa::recorder
