// The job that this kappa command is a part of.
#pragma once

#include <string>

#include "recorder/format/launch_environment.h"

namespace kappa::recorder {

struct LaunchedJob : LaunchEnvironment {
  /// Whether the launcher started kappa itself. A script in a Slurm step may run it in any subset
  /// of the tasks, so the others cannot be relied on to take part.
  bool is_direct = true;
};

/// A command that is typed into a shell inside a Slurm step inherits the variables of the step, but
/// is a job of one process.
LaunchedJob find_launched_job();

/// Returns the HOST:PORT of the MPICH launcher that started this process, or "" if there is none.
/// It is the same on all hosts of a job, and differs between jobs that run at the same time.
std::string find_hydra_address();

}  // namespace kappa::recorder
