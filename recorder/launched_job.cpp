#include "recorder/launched_job.h"

#include <fmt/format.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <string>

namespace kappa::recorder {
namespace {

namespace fs = std::filesystem;

/// Returns an empty path where the link `name` in /proc/PID cannot be read.
fs::path read_process_link(unsigned pid, std::string_view name) {
  std::error_code ignored;
  return fs::read_symlink(fmt::format("/proc/{}/{}", pid, name), ignored);
}

/// Returns 0 if it is unknown.
unsigned get_parent_pid(unsigned pid) {
  std::ifstream status{fmt::format("/proc/{}/status", pid)};
  for (std::string word; status >> word && word != "PPid:";) continue;
  unsigned parent = 0;
  status >> parent;
  return parent;
}

/// Whether process `pid` is a shell that reads its commands from a terminal.
bool is_interactive_shell(unsigned pid) {
  if (!read_process_link(pid, "exe").string().ends_with("sh") ||
      read_process_link(pid, "fd/0").parent_path() != "/dev/pts") {
    return false;
  }
  std::ifstream arguments{fmt::format("/proc/{}/cmdline", pid)};
  std::string argument;
  std::getline(arguments, argument, '\0');
  while (std::getline(arguments, argument, '\0')) {
    if (!argument.starts_with('-')) return false;  // a script, or the command of -c
  }
  return true;
}

}  // namespace

LaunchedJob find_launched_job() {
  LaunchedJob job{read_launch_environment()};
  if (job.launcher != LaunchEnvironment::Launcher::slurm) return job;
  const unsigned task_pid = get_numeric_variable("SLURM_TASK_PID").value_or(0);
  for (auto pid = static_cast<unsigned>(getpid()); pid != task_pid && pid > 1;) {
    pid = get_parent_pid(pid);
    if (is_interactive_shell(pid)) return {};
    const fs::path program = read_process_link(pid, "exe").filename();
    job.is_direct = job.is_direct && (program == "time" || program == "timeout");
  }
  return job;
}

std::string find_hydra_address() {
  if (read_launch_environment().launcher != LaunchEnvironment::Launcher::pmi) return "";
  for (auto pid = static_cast<unsigned>(getppid()); pid != 0; pid = get_parent_pid(pid)) {
    std::ifstream arguments{fmt::format("/proc/{}/cmdline", pid)};
    std::string argument;
    if (!std::getline(arguments, argument, '\0') || !argument.contains("pmi_proxy")) continue;
    while (std::getline(arguments, argument, '\0')) {
      if (argument == "--control-port" && std::getline(arguments, argument, '\0')) return argument;
    }
  }
  return "";
}

}  // namespace kappa::recorder
