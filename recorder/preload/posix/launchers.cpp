#include "recorder/preload/posix/launchers.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <ranges>
#include <string>

#include "recorder/format/launch_environment.h"
#include "recorder/preload/posix/preload_list.h"
#include "recorder/preload/system.h"

namespace kappa::recorder {
namespace {

constexpr std::string_view list_parameter = "mca_base_env_list";
constexpr const char* list_variable = "OMPI_MCA_mca_base_env_list";
constexpr const char* file_variable = "OMPI_MCA_mca_base_envar_file_prefix";

std::string copy_variable(const char* name) { return std::string{get_variable(name)}; }

/// The loader passes a constructor the array that main() will get.
void replace_argument(char*& argument, const std::string& text) { argument = strdup(text.c_str()); }

/// Puts the recorder into each assignment to LD_PRELOAD in `list`, whose items end at `separator`.
std::string restore_preload(std::string list, char separator) {
  constexpr std::string_view prefix = "LD_PRELOAD=";
  for (std::size_t begin = 0; begin < list.size();) {
    const std::size_t end = std::min(list.find(separator, begin), list.size());
    const std::string_view item = std::string_view{list}.substr(begin, end - begin);
    if (item.starts_with(prefix) && displaces_recorder(item.substr(prefix.size()))) {
      list.insert(begin + prefix.size(), std::string{get_preload_entry()} + ":");
    } else {
      begin = end + 1;
    }
  }
  return list;
}

/// Adds the recorder's variables to `list`, unless it has them: a launcher may refuse duplicates.
std::string extend_list(const std::string& list, char separator) {
  std::string extended_list = restore_preload(list, separator);
  for (const std::string name :
       {settings_variable, "LD_PRELOAD", "ASAN_OPTIONS", "LD_LIBRARY_PATH"}) {
    if (name == "LD_LIBRARY_PATH" && get_preload_entry().starts_with('/')) continue;
    const std::string items = separator + extended_list + separator;
    if (std::getenv(name.c_str()) == nullptr || items.contains(separator + name + separator) ||
        items.contains(separator + name + '=')) {
      continue;
    }
    if (!extended_list.empty()) extended_list += separator;
    extended_list += name;
  }
  return extended_list;
}

/// Replaces the value of each option `name` by `rewrite(value)`. The option has one or two dashes,
/// and its value follows an equals sign or is the next argument. Returns whether there was one.
bool rewrite_option(std::span<char*> arguments, std::string_view name, auto rewrite) {
  bool has_option = false;
  for (std::size_t index = 1; index < arguments.size(); ++index) {
    const std::string_view argument = arguments[index];
    const std::size_t dash_count = argument.starts_with("--") ? 2 : argument.starts_with('-');
    if (dash_count == 0 || !argument.substr(dash_count).starts_with(name)) continue;
    const std::size_t name_end = dash_count + name.size();
    if (name_end == argument.size() && index + 1 < arguments.size()) {
      ++index;
      replace_argument(arguments[index], rewrite(arguments[index]));
      has_option = true;
    } else if (argument.substr(name_end).starts_with('=')) {
      replace_argument(arguments[index], std::string{argument.substr(0, name_end + 1)} +
                                             rewrite(std::string{argument.substr(name_end + 1)}));
      has_option = true;
    }
  }
  return has_option;
}

/// Adds the recorder to options that set LD_PRELOAD. On other hosts the launcher's daemon applies
/// them, and the recorder is not loaded into it.
void restore_preload_options(std::span<char*> arguments) {
  for (const char* name : {"x", "genv", "env"}) {
    rewrite_option(arguments, name,
                   [](const std::string& value) { return restore_preload(value, '\0'); });
  }
  for (std::size_t index = 2; index + 1 < arguments.size(); ++index) {
    const std::string_view option = arguments[index - 1];
    if (option.starts_with('-') && option.ends_with("env") &&
        std::string_view{arguments[index]} == "LD_PRELOAD" &&
        displaces_recorder(arguments[index + 1])) {
      replace_argument(arguments[index + 1],
                       std::string{get_preload_entry()} + ":" + arguments[index + 1]);
    }
  }
}

/// MPICH's mpiexec passes on all variables, unless an option names a list or none.
void extend_hydra_lists(std::span<char*> arguments) {
  for (const std::string prefix : {"genv", "env"}) {
    for (char*& argument : arguments) {
      if (argument == "-" + prefix + "none" || argument == "--" + prefix + "none") {
        replace_argument(argument, "-" + prefix + "list=");
      }
    }
    rewrite_option(arguments, prefix + "list",
                   [](const std::string& list) { return extend_list(list, ','); });
  }
}

/// Whether execvp would find a program of this name.
bool is_program(std::string_view name) {
  const auto is_executable = [](const std::string& path) {
    struct stat status{};
    return stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) &&
           (status.st_mode & S_IXUSR) != 0;
  };
  if (is_executable(std::string{name})) return true;
  return std::ranges::any_of(std::views::split(get_variable("PATH"), ':'), [&](auto directory) {
    return is_executable(std::string{std::string_view{directory}}.append("/").append(name));
  });
}

/// With ALL in srun's `list`, the environment overrides the list's assignments. So a variable that
/// only the recorder has set takes the assigned value too.
void adopt_assignments(std::string_view list) {
  for (const auto part : std::views::split(list, ',')) {
    const std::string_view item{part};
    const std::string name{item.substr(0, item.find('='))};
    if ((name != "LD_PRELOAD" && name != "ASAN_OPTIONS") || name == item) continue;
    if (const std::string value = copy_variable(name.c_str()); !value.contains(':')) {
      setenv(name.c_str(), (value + ':').append(item.substr(name.size() + 1)).c_str(), 1);
    }
  }
}

/// srun passes on all variables, unless --export or a variable names a list or none.
void extend_slurm_lists(std::span<char*> arguments) {
  const auto extend_export_list = [](const std::string& list) {
    adopt_assignments(list);
    return strcasecmp(list.c_str(), "ALL") == 0
               ? list
               : extend_list(strcasecmp(list.c_str(), "NONE") == 0 ? "" : list, ',');
  };
  // The program may have an --export option of its own.
  const auto program = std::find_if(arguments.begin() + 1, arguments.end(), is_program);
  rewrite_option({arguments.begin(), program}, "export", extend_export_list);
  for (const char* name : {"SLURM_EXPORT_ENV", "SRUN_EXPORT_ENV"}) {
    if (const char* list = std::getenv(name)) setenv(name, extend_export_list(list).c_str(), 1);
  }
}

/// Returns whether an MCA parameter file sets `list_parameter`, which cannot then be extended.
bool is_list_in_file() {
  Dl_info library{};
  std::string prefix;
  if (dladdr(dlsym(RTLD_DEFAULT, "opal_init"), &library) != 0) prefix = library.dli_fname;
  prefix = prefix.substr(0, prefix.rfind("/lib/"));
  return std::ranges::any_of(
      std::array<std::string, 3>{copy_variable("HOME") + "/.openmpi/mca-params.conf",
                                 "/etc/openmpi/openmpi-mca-params.conf",
                                 prefix + "/etc/openmpi-mca-params.conf"},
      [](const std::string& path) {
        std::string text(65536, '\n');
        File{path.c_str(), O_RDONLY}.read_at(text.data(), text.size());
        return text.contains(list_parameter);
      });
}

/// Open MPI forwards only listed variables to other hosts. Version 4 rejects a job that lists them
/// both with -x and in `list_parameter`, so for it they go in a file of -x options. Version 5
/// ignores such a file.
void extend_open_mpi_list(std::span<char*> arguments) {
  const char separator = (copy_variable("OMPI_MCA_mca_base_env_list_delimiter") + ';').front();
  const auto list_argument = std::ranges::find(arguments, list_parameter);
  const bool is_version_5 = std::string_view{program_invocation_short_name}.starts_with("pr") ||
                            dlsym(RTLD_DEFAULT, "prte_init") != nullptr;
  dlerror();
  if (list_argument != arguments.end() && list_argument + 1 != arguments.end()) {
    replace_argument(list_argument[1], extend_list(list_argument[1], separator));
    return;
  }
  if (const std::string list = copy_variable(list_variable); !list.empty() || is_version_5) {
    setenv(list_variable, extend_list(list, separator).c_str(), 1);
    return;
  }
  std::string options;
  for (const auto name : std::views::split(extend_list("", ','), ',')) {
    options += "-x " + std::string{std::string_view{name}} + "\n";
  }
  if (const std::string file = copy_variable(settings_variable) + ".tune";
      file.find(',') == std::string::npos && !is_list_in_file() &&
      File{file.c_str(), O_WRONLY | O_CREAT}.write_at(options.data(), options.size(), 0)) {
    const std::string existing_files = copy_variable(file_variable);
    setenv(file_variable, (existing_files.empty() ? file : file + "," + existing_files).c_str(), 1);
  }
}

}  // namespace

bool is_launcher() {
  constexpr std::string_view prefixes[] = {"mpirun", "mpiexec", "orte", "prte",
                                           "hydra_", "slurm",   "pmix"};
  constexpr std::string_view names[] = {"srun", "prun", "aprun", "jsrun", "ssh",     "sh",   "bash",
                                        "dash", "zsh",  "env",   "time",  "timeout", "kappa"};
  const std::string_view name = program_invocation_short_name;
  return std::ranges::contains(names, name) ||
         std::ranges::any_of(prefixes, [name](auto prefix) { return name.starts_with(prefix); });
}

void forward_variables(std::span<char*> arguments) {
  if (get_variable(settings_variable).empty()) return;
  const std::string_view name = program_invocation_short_name;
  const bool is_mpirun =
      std::ranges::any_of(std::array{"mpirun", "mpiexec", "orterun", "prterun", "prun"},
                          [name](const char* prefix) { return name.starts_with(prefix); });
  if (is_mpirun) {
    restore_preload_options(arguments);
    extend_hydra_lists(arguments);
    extend_open_mpi_list(arguments);
  } else if (name == "srun") {
    extend_slurm_lists(arguments);
  }
}

}  // namespace kappa::recorder
