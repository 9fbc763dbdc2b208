#include "recorder/directory_claim.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <chrono>
#include <cstring>
#include <fstream>
#include <functional>
#include <thread>

#include "base/input_error.h"
#include "recorder/archive/records.h"
#include "recorder/archive_files.h"
#include "recorder/format/launch_environment.h"
#include "recorder/launched_job.h"

namespace kappa::recorder {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

[[noreturn]] void throw_directory_error(const fs::path& directory, int error) {
  throw base::InputError{
      fmt::format("cannot record to {}: {}", directory.string(), std::strerror(error))};
}

/// Excludes other commands while one claims a trace directory. The lock is a subdirectory, since
/// mkdir is atomic across hosts and flock is not on every parallel file system.
class ClaimLock {
 public:
  /// Waits for the lock, unless `can_skip` returns true first. Throws InputError.
  ClaimLock(const fs::path& directory, const std::function<bool()>& can_skip)
      : path_{directory / ".kappa-lock"} {
    constexpr auto stale_timeout = 10s;  // after which the holder is taken to have been killed
    auto deadline = std::chrono::steady_clock::now() + stale_timeout;
    while (!can_skip()) {
      is_held_ = mkdir(path_.c_str(), 0755) == 0;
      if (is_held_) return;
      // Another command may have abandoned the directory just now.
      if (errno == ENOENT && (mkdir(directory.c_str(), 0777) == 0 || errno == EEXIST)) continue;
      if (errno != EEXIST) throw_directory_error(directory, errno);
      if (std::chrono::steady_clock::now() > deadline) {
        if (rmdir(path_.c_str()) != 0 && errno != ENOENT) throw_directory_error(path_, errno);
        deadline += stale_timeout;
      }
      std::this_thread::sleep_for(10ms);
    }
  }
  ClaimLock(const ClaimLock&) = delete;
  ClaimLock& operator=(const ClaimLock&) = delete;
  ~ClaimLock() {
    if (is_held_) rmdir(path_.c_str());
  }

  bool is_held() const { return is_held_; }

 private:
  fs::path path_;
  bool is_held_ = false;
};

/// Returns a line that is the same in all commands of one launch.
std::string get_job_id(unsigned rank_count) {
  if (rank_count == 1) return "";
  // Under mpirun, the ranks on its own host are in no step of Slurm's.
  const bool is_srun =
      get_variable("OMPI_COMM_WORLD_SIZE").empty() && get_variable("MPI_LOCALNRANKS").empty();
  return fmt::format("{} {} {} {} {}", rank_count, find_hydra_address(),
                     get_variable("PMIX_NAMESPACE"), get_variable("SLURM_JOB_ID"),
                     is_srun ? get_variable("SLURM_STEP_ID") : "");
}

}  // namespace

DirectoryClaim::DirectoryClaim(const Request& request, Settings& settings)
    : directory_{request.directory.value_or("kappa-trace")},
      settings_{settings},
      job_id_{get_job_id(request.rank_count)} {
  for (int number = 2; !try_claim_directory(request.replace); ++number) {
    if (request.directory) {
      throw base::InputError{fmt::format(
          "{} already holds a trace. Name another directory, or replace it with --force.",
          directory_.get_path().string())};
    }
    directory_ = TraceDirectory{fmt::format("kappa-trace-{}", number)};
  }
}

bool DirectoryClaim::try_claim_directory(bool replace) {
  if (!replace && directory_.has_archive()) return false;
  if (replace) check_archive_replaceable(directory_.get_path());
  const fs::path& records = directory_.get_records_path();
  set_path(settings_.records_directory, records);
  std::error_code error;
  created_directory_ = fs::create_directories(directory_.get_path(), error);
  if (error) throw_directory_error(directory_.get_path(), error.value());
  if (!replace && fs::exists(records) && access(directory_.get_path().c_str(), W_OK) != 0)
    return false;

  const ClaimLock lock{directory_.get_path(), [this] { return try_join_recording(); }};
  if (!lock.is_held() || try_join_recording()) return true;
  directory_.restore_previous_records();
  if (!replace && (directory_.has_archive() || fs::exists(records))) return false;
  if (directory_.is_running() || FileLock{records, false}.is_held_elsewhere()) {
    throw base::InputError{
        fmt::format("another run is being recorded in {}", directory_.get_path().string())};
  }
  directory_.back_up_records();
  // Only the owner may add files, whatever the umask, because files here control the run.
  if (mkdir(records.c_str(), 0755) != 0 || !try_register_rank())
    throw_directory_error(directory_.get_path(), errno);
  if (replace) write_file_atomically(directory_.get_replace_marker(), "");
  write_file_atomically(records / "job", job_id_);  // last, since it lets the other ranks join
  return true;
}

bool DirectoryClaim::try_join_recording() {
  std::string owner;
  std::getline(std::ifstream{directory_.get_records_path() / "job"}, owner);
  return !job_id_.empty() && owner == job_id_ && try_register_rank();
}

bool DirectoryClaim::try_register_rank() {
  const int descriptor = open(directory_.get_launch_file(settings_.launch_rank, "claim").c_str(),
                              O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
  if (descriptor < 0) return false;
  close(descriptor);
  const fs::path settings_file = directory_.get_launch_file(settings_.launch_rank, "settings");
  write_value_atomically(settings_file, settings_);
  running_lock_.emplace(settings_file, true);
  return true;
}

void DirectoryClaim::abandon_claim() {
  const auto is_claim_lost =
      [this] {  // another rank has abandoned the records, or they were finished
        const auto stored_settings =
            read_value<Settings>(directory_.get_launch_file(settings_.launch_rank, "settings"));
        return !stored_settings || stored_settings->start_real_ns != settings_.start_real_ns;
      };
  try {
    if (const ClaimLock lock{directory_.get_path(), is_claim_lost};
        lock.is_held() && !is_claim_lost()) {
      directory_.discard_records();
    }
  } catch (const base::InputError& error) {
    if (!is_claim_lost()) print_message(error.what());
  }
  if (created_directory_) rmdir(directory_.get_path().c_str());  // fails unless it is empty
}

}  // namespace kappa::recorder
