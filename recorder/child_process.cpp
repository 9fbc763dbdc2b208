#include "recorder/child_process.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <system_error>

#include "recorder/group_signal_detector.h"

namespace kappa::recorder {
namespace {

sigset_t get_forwarded_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : {SIGHUP, SIGINT, SIGQUIT, SIGABRT, SIGTERM, SIGUSR1, SIGUSR2, SIGXCPU,
                           SIGALRM, SIGVTALRM, SIGPROF, SIGURG, SIGPWR}) {
    sigaddset(&signals, number);
  }
  for (int number = SIGRTMIN; number <= SIGRTMAX; ++number) sigaddset(&signals, number);
  return signals;
}

void forward_signal(pid_t child, const siginfo_t& cause) {
  if (cause.si_code == SI_QUEUE) {
    sigqueue(child, cause.si_signo, cause.si_value);
  } else {
    kill(child, cause.si_signo);
  }
}

[[noreturn]] void execute_command(const std::vector<std::string>& command,
                                  const std::map<std::string, std::string>& variables,
                                  int failure_pipe) {
  for (const auto& [name, value] : variables) setenv(name.c_str(), value.c_str(), 1);
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (const std::string& argument : command)
    arguments.push_back(const_cast<char*>(argument.c_str()));
  arguments.push_back(nullptr);
  execvp(arguments[0], arguments.data());
  const int error = errno;
  _exit(write(failure_pipe, &error, sizeof error) > 0 ? 127 : 126);
}

}  // namespace

TraceDirectory::Ending run_child(const std::vector<std::string>& command,
                                 const std::map<std::string, std::string>& variables,
                                 bool output_to_stderr) {
  sigset_t awaited_signals = get_forwarded_signals();
  sigset_t previous_mask;
  sigaddset(&awaited_signals, SIGCHLD);
  sigprocmask(SIG_BLOCK, &awaited_signals, &previous_mask);
  const auto previous_handler = std::signal(SIGCHLD, SIG_DFL);

  const GroupSignalDetector detector;
  int failure_pipe[2];
  const pid_t child = pipe2(failure_pipe, O_CLOEXEC) == 0 ? fork() : -1;
  if (child < 0) throw std::system_error{errno, std::generic_category()};
  if (child == 0) {
    std::signal(SIGCHLD, previous_handler);
    sigprocmask(SIG_SETMASK, &previous_mask, nullptr);
    if (output_to_stderr) dup2(STDERR_FILENO, STDOUT_FILENO);
    execute_command(command, variables, failure_pipe[1]);
  }
  close(failure_pipe[1]);
  int error = 0;
  const bool has_exec_failed = read(failure_pipe[0], &error, sizeof error) > 0;
  close(failure_pipe[0]);

  TraceDirectory::Ending command_exit{.pid = child};
  int status = 0;
  while (waitpid(child, &status, WNOHANG) == 0) {
    siginfo_t cause{};
    const int number = sigwaitinfo(&awaited_signals, &cause);
    if (number < 0 || number == SIGCHLD) continue;
    if (number == SIGINT || number == SIGTERM || number == SIGHUP) command_exit.signal = number;
    // Launchers and terminals signal the whole process group, which includes the child.
    const bool has_reached_child = detector.consume_group_signal(cause) &&
                                   (getpgid(child) == getpgrp() || cause.si_code == SI_KERNEL);
    if (!has_reached_child) forward_signal(child, cause);
  }
  // Discard pending signals: one sent to the whole group must not prevent writing the archive.
  for (const timespec zero_timeout{}; sigtimedwait(&awaited_signals, nullptr, &zero_timeout) > 0;) {
  }
  sigprocmask(SIG_SETMASK, &previous_mask, nullptr);
  if (has_exec_failed) throw std::system_error{error, std::generic_category()};
  if (WIFSIGNALED(status)) command_exit.signal = WTERMSIG(status);
  command_exit.status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
  return command_exit;
}

}  // namespace kappa::recorder
