#include "base/subprocess.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/str_split.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <thread>

namespace kappa::base {
namespace {

std::vector<char*> get_pointers(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const std::string& text : strings) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

std::vector<std::string> merge_environment(const std::map<std::string, std::string>& additions) {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (!additions.contains(std::string{*entry, std::strcspn(*entry, "=")}))
      entries.emplace_back(*entry);
  }
  for (const auto& [name, value] : additions) entries.emplace_back(name).append("=").append(value);
  return entries;
}

int wait_for_exit(pid_t child, std::optional<std::chrono::seconds> timeout) {
  const auto start = std::chrono::steady_clock::now();
  int status = 0;
  while (true) {
    const pid_t exited = waitpid(child, &status, timeout ? WNOHANG : 0);
    if (exited == child) return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    if (exited < 0 && errno != EINTR) return 127;
    if (timeout && std::chrono::steady_clock::now() - start > *timeout) kill(-child, SIGKILL);
    std::this_thread::sleep_for(std::chrono::milliseconds{2});
  }
}

}  // namespace

ProcessResult run_process(const ProcessRequest& request) {
  // Unlike a pipe, a file needs no reader, and a daemon that inherits it delays nothing.
  const int output_file = memfd_create("output", MFD_CLOEXEC);
  if (output_file < 0) return {127, std::strerror(errno)};
  posix_spawn_file_actions_t actions;
  posix_spawnattr_t attributes;
  posix_spawn_file_actions_init(&actions);
  posix_spawnattr_init(&attributes);
  const absl::Cleanup cleanup = [&] {
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    close(output_file);
  };
  fcntl(output_file, F_SETFL, O_APPEND);
  posix_spawn_file_actions_adddup2(&actions, output_file, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output_file, STDERR_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  if (!request.directory.empty())
    posix_spawn_file_actions_addchdir_np(&actions, request.directory.c_str());
  sigset_t default_signals;
  sigemptyset(&default_signals);
  for (const int number : {SIGINT, SIGPIPE}) sigaddset(&default_signals, number);
  posix_spawnattr_setsigdefault(&attributes, &default_signals);
  posix_spawnattr_setflags(&attributes, request.timeout
                                            ? POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETPGROUP
                                            : POSIX_SPAWN_SETSIGDEF);

  const std::vector<std::string> environment = merge_environment(request.environment);
  pid_t child = 0;
  if (const int error =
          posix_spawn(&child, request.arguments[0].c_str(), &actions, &attributes,
                      get_pointers(request.arguments).data(), get_pointers(environment).data()))
    return {127, std::strerror(error)};
  ProcessResult result{wait_for_exit(child, request.timeout)};
  result.output.resize(std::max<off_t>(lseek(output_file, 0, SEEK_END), 0));
  result.output.resize(
      std::max<ssize_t>(pread(output_file, result.output.data(), result.output.size(), 0), 0));
  return result;
}

std::vector<std::filesystem::path> find_executables(const std::string& name) {
  std::vector<std::filesystem::path> executables;
  const char* search_path = std::getenv("PATH");
  for (const auto directory : absl::StrSplit(search_path != nullptr ? search_path : "", ':')) {
    const auto path = std::filesystem::path{std::string{directory}} / name;
    if (path.is_absolute() && access(path.c_str(), X_OK) == 0) executables.push_back(path);
  }
  return executables;
}

}  // namespace kappa::base
