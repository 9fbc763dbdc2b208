// How Kappa's recorder marks the time in which a thread sleeps or is blocked.
#pragma once

namespace kappa::model {

/// The region of a sleep in a loop that polls through one-sided calls.
inline constexpr const char* polling_sleep_region = "(sleep between polls)";

/// The nanoseconds, summed over all threads, of the sleeps and blocking calls whose time the events
/// give to the caller.
inline constexpr const char* blocked_time_property = "KAPPA::BLOCKED_NS";

/// The time that a process may spend in its libraries' constructors and destructors, which is
/// neither working time nor blocked time.
inline constexpr double process_overhead_s = 0.02;

}  // namespace kappa::model
