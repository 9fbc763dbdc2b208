#pragma once

#include <csignal>

namespace kappa::recorder {

/// Tells a signal that was sent to the process group, or to every process of a job, from one that
/// was sent to this process alone. siginfo_t does not say, so a child process in the same group
/// checks whether it has received the signal too.
class GroupSignalDetector {
 public:
  /// The signals of interest must be blocked. Throws std::system_error.
  GroupSignalDetector();
  GroupSignalDetector(const GroupSignalDetector&) = delete;
  ~GroupSignalDetector();

  /// Returns whether the group has received `cause`, which this process has just accepted. Takes 30
  /// ms if not. Also consumes later instances of the signal that the kernel has merged in the
  /// child.
  bool consume_group_signal(const siginfo_t& cause) const;

 private:
  bool query_child(const siginfo_t& cause, long timeout_ns) const;

  int socket_ = -1;
  pid_t child_ = -1;
};

}  // namespace kappa::recorder
