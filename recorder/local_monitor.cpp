#include "recorder/local_monitor.h"

#include <fmt/format.h>
#include <spawn.h>
#include <sys/wait.h>

#include <csignal>
#include <cstring>

#include "recorder/monitor/registry.h"
#include "recorder/trace_directory.h"

namespace kappa::recorder {

LocalMonitor::LocalMonitor(const std::filesystem::path& library_directory,
                           const std::filesystem::path& settings_file, unsigned launch_rank) {
  std::string executable = library_directory / monitor_name;
  std::string settings = std::filesystem::absolute(settings_file);
  std::string registry =
      std::filesystem::path{settings}.replace_filename(get_registry_name(launch_rank).data());
  std::string parent_pid = std::to_string(getpid());
  write_file_atomically(registry, "");

  sigset_t all_signals;
  sigfillset(&all_signals);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &all_signals);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  const std::array<char*, 5> arguments{executable.data(), settings.data(), registry.data(),
                                       parent_pid.data(), nullptr};
  const std::array<char*, 1> environment{};
  const int error = posix_spawn(&pid_, executable.c_str(), nullptr, &attributes, arguments.data(),
                                environment.data());
  posix_spawnattr_destroy(&attributes);
  if (error == 0) return;
  pid_ = -1;
  print_message(
      fmt::format("cannot start {}: {}. `kappa watch` and --window do not work in this run.",
                  executable, std::strerror(error)));
}

LocalMonitor::~LocalMonitor() {
  if (pid_ < 0) return;
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

}  // namespace kappa::recorder
