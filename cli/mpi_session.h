// Runs kappa as one of several processes under an MPI launcher.
#pragma once

#include <exception>
#include <functional>
#include <memory>

#include "base/distributed/process_group.h"

namespace kappa::cli {

/// Unwinds a process other than rank 0 to `main`, which exits with status 0. With another status
/// the launcher would kill rank 0 before it has written its output.
class WorkerFinished : public std::exception {};

/// Owns the MPI transport. MPI is initialised only by `run_distributed`, so that commands such as
/// `kappa record` leave it to the program that they start. Not thread-safe.
class MpiSession {
 public:
  /// Makes `run_distributed` run on rank 0 only, without initialising MPI.
  void disable_distribution() { is_distribution_enabled_ = false; }

  /// Runs `work` on all the processes that the launcher started, then finalises MPI. Collective.
  /// Rank 0 returns, or throws the error that any process met; the others throw WorkerFinished.
  /// MPI can be initialised only once, so later calls pass `work` a single-process group. So do
  /// all calls in a process that a shell or script started inside a Slurm step.
  void run_distributed(const std::function<void(const base::ProcessGroup&)>& work);

 private:
  std::unique_ptr<base::Transport> transport_;
  bool is_distribution_enabled_ = true;
  bool has_run_ = false;
};

}  // namespace kappa::cli
