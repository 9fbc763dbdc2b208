#include "cli/mpi_session.h"

#include <dlfcn.h>

#include <utility>

#include "base/input_error.h"
#include "base/installation.h"
#include "recorder/launched_job.h"

namespace kappa::cli {

namespace {

/// Loads the MPI module and initialises MPI. Returns null in a build without MPI, and under a
/// launcher that cannot start this build's MPI.
std::unique_ptr<base::Transport> open_transport() {
  const auto file = base::get_installation_root() / "lib/kappa/libkappa-mpi.so";
  void* module =
      dlopen(file.c_str(), RTLD_NOW | RTLD_GLOBAL);  // Open MPI's plug-ins need its symbols
  void* open_function = module != nullptr ? dlsym(module, "kappa_open_transport") : nullptr;
  return std::unique_ptr<base::Transport>{
      open_function != nullptr ? reinterpret_cast<base::Transport* (*)()>(open_function)()
                               : nullptr};
}

}  // namespace

void MpiSession::run_distributed(const std::function<void(const base::ProcessGroup&)>& work) {
  const recorder::LaunchedJob job = recorder::find_launched_job();
  if (job.size == 1 || std::exchange(has_run_, true)) return work({});
  // Each task of a script may have a trace of its own, or be the only one to run kappa.
  if (!job.is_direct) return work({});

  if (is_distribution_enabled_) transport_ = open_transport();
  if (!transport_ || transport_->size() == 1) {  // size 1: the launcher belongs to another MPI
    transport_.reset();
    if (job.rank != 0) throw WorkerFinished{};
    return work({});
  }
  const base::ProcessGroup group{*transport_};
  std::string failure;
  try {
    work(group);
    group.synchronize_processes();
  } catch (const base::SharedFailure& error) {
    failure = error.what();
  } catch (const std::bad_alloc&) {
    group.broadcast_failure(failure =
                                "a process ran out of memory. Use more nodes, or --memory-limit.");
  } catch (const std::exception& error) {
    group.broadcast_failure(failure = error.what());
  }
  transport_.reset();  // now, so that the workers need not wait in MPI_Finalize for rank 0
  if (group.get_rank() != 0) throw WorkerFinished{};
  if (!failure.empty()) throw base::InputError{failure};
}

}  // namespace kappa::cli
