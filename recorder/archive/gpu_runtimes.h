#pragma once

#include <optional>
#include <set>
#include <string>

namespace kappa::recorder {

/// Returns the file name of a GPU runtime library among `modules`, the paths of all that a job has
/// loaded. One that only MPI has loaded does not count: MPI libraries, their transports and hwloc
/// load these to look for devices, whether or not the program uses any.
std::optional<std::string> find_used_gpu_runtime(const std::set<std::string>& modules);

}  // namespace kappa::recorder
