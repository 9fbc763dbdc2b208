#include "recorder/preload/monitor_client.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>

#include "recorder/monitor/registry.h"
#include "recorder/preload/process.h"

namespace kappa::recorder {
namespace {

/// Runs `function` in a child process that shares this memory, and returns when the child has
/// exited or called execve(). The child's exit raises no SIGCHLD. `depth` selects one of two
/// stacks.
int spawn_child(int (*function)(void*), void* argument, std::size_t depth) {
  alignas(16) static std::array<std::array<char, 16384>, 2> stacks;
  return clone(function, stacks[depth].data() + stacks[depth].size(), CLONE_VM | CLONE_VFORK,
               argument);
}

/// Returns whether this process would inherit the monitor as its child.
bool adopts_orphans() {
  int is_subreaper = 0;
  prctl(PR_GET_CHILD_SUBREAPER, &is_subreaper);
  return is_subreaper != 0 || getpid() == 1;
}

void start_monitor(const char* registry_path) {
  Dl_info library_info{};
  if (dladdr(reinterpret_cast<void*>(&start_monitor), &library_info) == 0) return;
  const std::string_view library_path = library_info.dli_fname;
  static FixedString executable;
  executable.assign({library_path.substr(0, library_path.rfind('/') + 1), monitor_name});
  std::array<const char*, 4> arguments{executable.c_str(), std::getenv(settings_variable),
                                       registry_path, nullptr};
  static constexpr auto execute_monitor = [](void* list) {
    const std::array<const char*, 1> environment{};
    invoke_syscall(SYS_execve, *static_cast<const char**>(list), list, environment.data());
    return 127;
  };
  // The intermediate process exits at once, which makes the monitor an orphan.
  const SignalBlocker blocker;
  const int child =
      spawn_child([](void* list) { return spawn_child(execute_monitor, list, 1) < 0 ? 1 : 0; },
                  static_cast<void*>(arguments.data()), 0);
  if (child > 0) invoke_syscall(SYS_wait4, child, nullptr, __WCLONE, nullptr);
}

}  // namespace

void register_with_monitor() {
  static FixedString path, line;
  path.assign({process.settings.records_directory.data(), "/",
               get_registry_name(process.settings.launch_rank).data()});
  line.assign({process.name, "\n"});
  // Whoever creates the registry starts its monitor.
  const bool is_creator = !adopts_orphans() && File{path.c_str(), O_WRONLY | O_CREAT | O_EXCL};
  if (const File registry{path.c_str(), O_WRONLY | O_APPEND}) {
    const long size = invoke_syscall(SYS_lseek, registry.get_descriptor(), 0, SEEK_END);
    registry.write_at(line.c_str(), std::string_view{line}.size(), size);
  }
  if (is_creator) start_monitor(path.c_str());
}

}  // namespace kappa::recorder
