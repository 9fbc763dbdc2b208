#include "recorder/preload/posix/preload_list.h"

#include <alloca.h>
#include <spawn.h>
#include <unistd.h>

#include <algorithm>

#include "recorder/format/launch_environment.h"
#include "recorder/preload/next_symbol.h"

namespace kappa::recorder {
namespace {

constexpr std::string_view library_name = "libkappa-record.so";
constexpr std::string_view assignment_prefix = "LD_PRELOAD=";

// The exec functions run in the child of a vfork or in a signal handler, where they can neither
// allocate memory nor call dlsym. So all that they need is found when the library is loaded.
struct StartupState {
  decltype(&execve) next_execve = KAPPA_NEXT(execve);
  decltype(&execvpe) next_execvpe = KAPPA_NEXT(execvpe);
  FixedString preload_entry;

  StartupState() {
    const std::string_view list = get_variable("LD_PRELOAD");
    const std::size_t position = list.find(library_name);
    if (position == std::string_view::npos) return;
    const std::size_t begin = list.find_last_of(": ", position) + 1;
    preload_entry = {list.substr(begin, position - begin), library_name};
  }
};

const StartupState& get_startup_state() {
  static const StartupState startup_state;
  return startup_state;
}

[[gnu::constructor]] void initialize_startup_state() { get_startup_state(); }

/// Calls `start` with `environment`, or with a copy on the stack whose LD_PRELOAD has the recorder.
[[gnu::noinline]] int start_with_recorder(char* const* environment, auto start) {
  std::size_t count = 0;
  std::optional<std::size_t> preload_index;
  bool has_settings = false;
  for (; environment != nullptr && environment[count] != nullptr; ++count) {
    const std::string_view variable = environment[count];
    if (variable.starts_with(assignment_prefix)) preload_index = count;
    has_settings = has_settings || variable.starts_with(settings_variable);
  }
  if (!has_settings || !preload_index) return start(environment);
  const std::string_view list = environment[*preload_index] + assignment_prefix.size();
  if (!displaces_recorder(list)) return start(environment);

  const std::string_view entry = get_preload_entry();
  auto* assignment =
      static_cast<char*>(alloca(assignment_prefix.size() + entry.size() + list.size() + 2));
  char* end = assignment;
  for (const std::string_view part : {assignment_prefix, entry, std::string_view{":"}, list}) {
    end = std::ranges::copy(part, end).out;
  }
  *end = '\0';
  auto** copy = static_cast<char**>(alloca((count + 1) * sizeof(char*)));
  std::copy_n(environment, count + 1, copy);
  copy[*preload_index] = assignment;
  return start(copy);
}

}  // namespace

std::string_view get_preload_entry() { return get_startup_state().preload_entry; }

bool displaces_recorder(std::string_view list) {
  return !list.empty() && !list.contains(library_name) && !get_preload_entry().empty();
}

KAPPA_ENTRY int execve(const char* path, char* const* arguments,
                       char* const* environment) noexcept {
  return start_with_recorder(environment, [&](char* const* variables) {
    return get_startup_state().next_execve(path, arguments, variables);
  });
}

KAPPA_ENTRY int execvpe(const char* file, char* const* arguments,
                        char* const* environment) noexcept {
  return start_with_recorder(environment, [&](char* const* variables) {
    return get_startup_state().next_execvpe(file, arguments, variables);
  });
}

KAPPA_ENTRY int execv(const char* path, char* const* arguments) noexcept {
  return execve(path, arguments, environ);
}

KAPPA_ENTRY int execvp(const char* file, char* const* arguments) noexcept {
  return execvpe(file, arguments, environ);
}

#define KAPPA_WRAP_SPAWN(function)                                                             \
  KAPPA_ENTRY int function(                                                                    \
      pid_t* child, const char* file, const posix_spawn_file_actions_t* actions,               \
      const posix_spawnattr_t* attributes, char* const* arguments, char* const* environment) { \
    return start_with_recorder(environment, [&](char* const* variables) {                      \
      return KAPPA_NEXT(function)(child, file, actions, attributes, arguments, variables);     \
    });                                                                                        \
  }
KAPPA_WRAP_SPAWN(posix_spawn)
KAPPA_WRAP_SPAWN(posix_spawnp)

}  // namespace kappa::recorder
