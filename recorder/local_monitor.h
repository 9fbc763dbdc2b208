#pragma once

#include <filesystem>

namespace kappa::recorder {

/// The kappa-monitor of this host, as a child process that ends with this object. Starting it here
/// spares the recorded program from doing so. It outlives a `kappa record` that is killed.
class LocalMonitor {
 public:
  /// `library_directory` holds the executable. A failure to start it is reported on standard error.
  LocalMonitor(const std::filesystem::path& library_directory,
               const std::filesystem::path& settings_file, unsigned launch_rank);
  LocalMonitor(const LocalMonitor&) = delete;
  ~LocalMonitor();

 private:
  int pid_ = -1;
};

}  // namespace kappa::recorder
