// Detects parallel work that has no record: that of threads which the recorder did not start.
#pragma once

#include <ctime>

#include "recorder/preload/system.h"

namespace kappa::recorder {

/// Returns whether `cpu_clock` has reached 150 ms and 5% of the elapsed time of the process with
/// `state`.
bool is_cpu_time_significant(clockid_t cpu_clock, const ProcessState& state);
/// The same for `cpu_ns` nanoseconds of processor time.
bool is_duration_significant(Word cpu_ns, const ProcessState& state);

/// Marks the calling thread as recorded, or as a helper of MPI or of an OpenMP runtime.
void mark_thread_known();
bool is_thread_known();
/// Checks the calling thread's processor time when it ends, unless it is known by then.
void check_thread_at_end();

/// At exit, reports the running threads that are not known and have significant processor time,
/// and a libgomp that is linked statically.
void report_unobserved_threads();

}  // namespace kappa::recorder
