#include "recorder/group_signal_detector.h"

#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <system_error>

#include "recorder/format/close_descriptors.h"

namespace kappa::recorder {
namespace {

struct Query {
  int signal_number;
  pid_t sender;
  long timeout_ns;
};

/// Accepts one pending instance of `signal_number`, and returns false if none arrives in time.
bool accept_signal(int signal_number, long timeout_ns, siginfo_t& cause) {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, signal_number);
  const timespec timeout{0, timeout_ns};
  int result = -1;
  do {
    result = sigtimedwait(&signals, &cause, &timeout);
  } while (result < 0 && errno == EINTR);
  return result > 0;
}

[[noreturn]] void answer_queries(int socket) {
  prctl(PR_SET_NAME, "signal-detector");  // so that `pkill kappa` does not look like a group signal
  dup2(socket, STDIN_FILENO);
  close_descriptors_from(STDIN_FILENO + 1);
  for (Query query{}; recv(STDIN_FILENO, &query, sizeof query, 0) == sizeof query;) {
    siginfo_t cause{};
    const bool is_received =
        accept_signal(query.signal_number, query.timeout_ns, cause) && cause.si_pid == query.sender;
    send(STDIN_FILENO, &is_received, sizeof is_received, MSG_NOSIGNAL);
  }
  _exit(0);
}

}  // namespace

GroupSignalDetector::GroupSignalDetector() {
  std::array<int, 2> sockets{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets.data()) != 0) {
    throw std::system_error{errno, std::generic_category()};
  }
  child_ = fork();
  if (child_ == 0) answer_queries(sockets[1]);
  const int error = errno;
  close(sockets[1]);
  socket_ = sockets[0];
  if (child_ > 0) return;
  close(socket_);
  throw std::system_error{error, std::generic_category()};
}

GroupSignalDetector::~GroupSignalDetector() {
  close(socket_);
  kill(child_, SIGKILL);
  waitpid(child_, nullptr, 0);
}

bool GroupSignalDetector::query_child(const siginfo_t& cause, long timeout_ns) const {
  const Query query{cause.si_signo, cause.si_pid, timeout_ns};
  bool is_received = false;
  return send(socket_, &query, sizeof query, MSG_NOSIGNAL) == sizeof query &&
         recv(socket_, &is_received, sizeof is_received, 0) == sizeof is_received && is_received;
}

bool GroupSignalDetector::consume_group_signal(const siginfo_t& cause) const {
  // A batch system signals the processes of a job one after the other.
  if (!query_child(cause, 30'000'000)) return false;
  // Real-time signals are queued, never merged.
  for (siginfo_t next_signal{};
       cause.si_signo < SIGRTMIN && accept_signal(cause.si_signo, 0, next_signal);) {
    query_child(next_signal, 0);
  }
  return true;
}

}  // namespace kappa::recorder
