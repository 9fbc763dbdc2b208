// kappa-monitor pauses, resumes and samples the recorded processes of one host, even while they
// hang or sleep, so they need no extra thread. Each process appends its name to a registry file.
#pragma once

#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cstdio>

namespace kappa::recorder {

inline constexpr const char* monitor_name = "kappa-monitor";

/// Returns the file name of the calling process's registry. Processes share one if they have the
/// same `kappa record`, host and PID namespace.
inline std::array<char, 160> get_registry_name(unsigned launch_rank) {
  std::array<char, 96> host{};
  gethostname(host.data(), host.size() - 1);
  struct stat pid_namespace{};
  stat("/proc/self/ns/pid", &pid_namespace);
  std::array<char, 160> name{};
  std::snprintf(name.data(), name.size(), "%u.%s-%lu.registry", launch_rank, host.data(),
                static_cast<unsigned long>(pid_namespace.st_ino));
  return name;
}

}  // namespace kappa::recorder
