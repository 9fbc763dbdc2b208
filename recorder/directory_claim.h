// Ensures that only one recording at a time uses a trace directory.
#pragma once

#include <optional>

#include "recorder/format/state_format.h"
#include "recorder/trace_directory.h"

namespace kappa::recorder {

/// The claim of one `kappa record` on a directory. The commands that one launcher started share it.
class DirectoryClaim {
 public:
  struct Request {
    std::optional<std::filesystem::path> directory;  // by default, the first free kappa-trace[-N]
    bool replace = false;     // replace an existing trace once the new one is written
    unsigned rank_count = 1;  // the commands that the launcher has started
  };

  /// Creates the records directory, sets `settings.records_directory` and publishes `settings`,
  /// whose `launch_rank` is this command's. Throws InputError if the directory is not free.
  DirectoryClaim(const Request& request, Settings& settings);

  const TraceDirectory& get_directory() const { return directory_; }
  /// Releases the lock by which other commands see this one as running.
  void mark_stopped() { running_lock_.reset(); }
  /// Removes the records and, if this claim made it, the directory. An older trace stays.
  void abandon_claim();

 private:
  bool try_claim_directory(bool replace);
  bool try_join_recording();
  bool try_register_rank();

  TraceDirectory directory_{{}};
  Settings& settings_;
  std::string job_id_;  // empty outside a launcher
  bool created_directory_ = false;
  std::optional<FileLock> running_lock_;
};

}  // namespace kappa::recorder
