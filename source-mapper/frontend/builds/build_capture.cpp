#include "source-mapper/frontend/builds/build_capture.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include <algorithm>
#include <csignal>
#include <ranges>

#include "base/input_error.h"
#include "base/subprocess.h"
#include "base/temporary_directory.h"
#include "source-mapper/frontend/builds/compile_command.h"
#include "source-mapper/frontend/builds/user_compiler.h"
#include "source-mapper/frontend/source_tree.h"

namespace kappa::source_mapper {

namespace fs = std::filesystem;

namespace {

constexpr std::array build_file_names{"Makefile",       "makefile",       "GNUmakefile",
                                      "CMakeLists.txt", "CMakeCache.txt", "build.ninja"};
constexpr std::uintmax_t max_build_file_bytes = 32U << 20;

std::string prepend_to_variable(const std::string& value, const char* variable) {
  const char* previous = std::getenv(variable);
  return previous != nullptr && *previous != 0 ? value + ":" + previous : value;
}

// Adds the compile commands in one log of capture/log_process.c.
void read_process_log(const std::string& log, std::vector<CompileCommand>& commands) {
  std::vector<std::string> fields = absl::StrSplit(log, '\0');
  if (fields.size() < 5) return;
  fields.pop_back();
  const fs::path directory = fields[0];
  const std::string executable = fs::path{fields[1]}.filename();
  std::vector<std::string> flags{fields.begin() + 2, fields.end()};
  flags[0] = (directory / flags[0]).lexically_normal();
  // A wrapper, also one that is linked under a compiler's name, runs a compiler that has its own
  // log.
  const bool is_wrapper = get_compiler_name(flags[0]).starts_with("mpi") || is_launcher(executable);
  const std::array other_modes{"-E", "-M", "-MM", "-cc1", "-fsyntax-only"};
  if (is_wrapper || get_compiler_name(flags[0]).empty() ||
      std::ranges::find_first_of(flags, other_modes) != flags.end())
    return;
  for (std::size_t index = 1; index < flags.size(); ++index) {
    if (has_separate_value(flags[index])) {
      ++index;
    } else if (!flags[index].starts_with('-') && is_translation_unit(flags[index])) {
      commands.push_back({(directory / flags[index]).lexically_normal(), directory, flags});
    }
  }
}

std::vector<std::string> split_shell_words(const std::string& text) {
  return absl::StrSplit(text, absl::ByAnyChar(" \t\r\n;&|=\"'()"), absl::SkipEmpty());
}

bool has_build_file(const fs::path& directory) {
  std::error_code ignored;
  return std::ranges::any_of(
      build_file_names, [&](const char* name) { return fs::exists(directory / name, ignored); });
}

// The directories that `command` probably writes to. None lies in another.
std::vector<fs::path> find_build_directories(const std::string& command, const fs::path& directory,
                                             const fs::path& source_directory) {
  std::set<fs::path> candidates{directory, source_directory};
  std::error_code error;
  std::string build_text = command;
  for (const char* name : build_file_names)
    build_text += " " + read_file(directory / name).value_or("");
  for (const std::string& word : split_shell_words(command)) {
    const fs::path path = fs::canonical(directory / word, error);
    if (!error && has_build_file(path)) candidates.insert(path);
  }
  for (const std::string& word : split_shell_words(build_text)) {
    const std::size_t begin = word.find("../");
    if (begin == std::string::npos) continue;
    const std::size_t end = word.find('/', word.find_first_not_of("./", begin));
    const fs::path path = fs::canonical(directory / word.substr(begin, end - begin), error);
    if (!error && fs::is_directory(path) && !is_below(directory, path)) candidates.insert(path);
  }
  std::vector<fs::path> outermost;
  for (const fs::path& path : candidates) {
    if (outermost.empty() || !is_below(path, outermost.back())) outermost.push_back(path);
  }
  return outermost;
}

// Replaces each whole path in `text` that starts with one of `directories`.
std::string redirect_paths(std::string text, const std::vector<fs::path>& directories,
                           const DirectoryMirror& mirror) {
  const auto is_name_character = [](char character) {
    return absl::ascii_isalnum(character) || std::string_view{"._-+"}.contains(character);
  };
  std::map<std::string, std::string> replacements;
  for (const fs::path& directory : directories) {
    // A space is written in its own way for make and for Ninja.
    for (const char* space : {" ", "\\ ", "$ "}) {
      replacements.emplace(
          absl::StrReplaceAll(directory.string(), {{" ", space}}),
          absl::StrReplaceAll(mirror.get_mirrored_path(directory).string(), {{" ", space}}));
    }
  }
  for (const auto& [original, mirrored] : replacements) {
    std::string result;
    std::size_t copied_length = 0;
    for (std::size_t begin = 0; (begin = text.find(original, begin)) != std::string::npos;
         begin += original.size()) {
      std::size_t word = begin;
      while (word > 0 && is_name_character(text[word - 1])) --word;
      // It may directly follow an option, as in -I/src.
      const bool starts_path =
          (word == begin || text[word] == '-') && (word == 0 || text[word - 1] != '/');
      if (!starts_path || is_name_character(text[begin + original.size()])) continue;
      result.append(text, copied_length, begin - copied_length).append(mirrored);
      copied_length = begin + original.size();
    }
    text = result.append(text, copied_length);
  }
  return text;
}

// Calls `visit` with each regular file below `directory` that is not reached through a link.
void for_each_file(const fs::path& directory, const std::function<void(const fs::path&)>& visit) {
  std::vector<fs::path> files;
  for (const auto& entry :
       fs::recursive_directory_iterator{directory, fs::directory_options::skip_permission_denied}) {
    if (!entry.is_symlink() && entry.is_regular_file()) files.push_back(entry.path());
  }
  std::ranges::for_each(files, visit);
}

CapturedBuild capture_in_copy(const std::string& command, const fs::path& directory) {
  DirectoryMirror mirror;
  const auto [redirected, copy] = copy_build(command, directory, mirror);
  CapturedBuild build;
  try {
    build.commands = run_build(redirected, copy);
    // A rule that does not list its sources stays up to date when they change.
    if (build.commands.empty()) build.commands = run_build(redirected, copy, {{"MAKEFLAGS", "B"}});
  } catch (const base::InputError& error) {
    throw base::InputError{mirror.restore_paths(error.what())};
  }
  const auto record_generated_file = [&](const fs::path& file) {
    const std::string original = mirror.restore_paths(file.lexically_normal());
    const std::string text = mirror.restore_paths(read_file(file).value_or(""));
    if (fs::exists(file) && text != read_file(original)) build.generated_files[original] = text;
  };
  for_each_file(mirror.get_mirrored_path("/"), [&](const fs::path& file) {
    if (get_language(file) == Language::header) record_generated_file(file);
  });
  for (CompileCommand& entry : build.commands) {
    for (std::string& flag : entry.flags) {
      if (flag.starts_with('@')) record_generated_file(fs::path{entry.directory} / flag.substr(1));
      flag = mirror.restore_paths(flag);
    }
    entry.file = mirror.restore_paths(entry.file);
    entry.directory = mirror.restore_paths(entry.directory);
  }
  // The rest are generated, or are a configure step's test programs.
  std::erase_if(build.commands, [](const auto& entry) { return !fs::exists(entry.file); });
  if (build.commands.empty()) {
    throw base::InputError{fmt::format(
        "--build: `{}` compiled no C or C++ file in a copy of {}. Give a command that rebuilds the "
        "program, or its compile_commands.json with -p.",
        command, directory.string())};
  }
  return build;
}

}  // namespace

std::vector<CompileCommand> run_build(const std::string& command, const fs::path& directory,
                                      std::map<std::string, std::string> environment) {
  const base::TemporaryDirectory logs;
  fs::path library = get_module_path("libkappa-build-log.so");
  // LD_PRELOAD is split at spaces, and LD_LIBRARY_PATH is not.
  if (library.string().contains(' ')) {
    environment["LD_LIBRARY_PATH"] = prepend_to_variable(library.parent_path(), "LD_LIBRARY_PATH");
    library = library.filename();
  }
  environment.insert({{"LD_PRELOAD", prepend_to_variable(library, "LD_PRELOAD")},
                      {"KAPPA_BUILD_LOG", logs.get_path()},
                      {"PWD", directory},
                      {"CCACHE_DISABLE", "1"},  // a cache hit starts no compiler
                      {"GIT_OPTIONAL_LOCKS", "0"}});
  // As in system(), Ctrl-C ends only the build, so that temporary files are still removed.
  const auto previous_handler = std::signal(SIGINT, SIG_IGN);
  const absl::Cleanup restore_handler = [&] { std::signal(SIGINT, previous_handler); };
  const base::ProcessResult result =
      base::run_process({{"/bin/sh", "-c", command}, directory, environment});
  if (result.status != 0) {
    throw base::InputError{fmt::format("--build: `{}` failed with status {} in {}: {}", command,
                                       result.status, directory.string(),
                                       find_error_message(result.output))};
  }
  std::vector<CompileCommand> commands;
  for (const auto& log : fs::directory_iterator{logs.get_path()})
    read_process_log(read_file(log.path()).value_or(""), commands);
  std::ranges::sort(commands, {}, [](const CompileCommand& entry) {
    return std::tie(entry.file, entry.directory, entry.flags);
  });
  return commands;
}

fs::path select_build_directory(const std::string& command, const fs::path& source_directory) {
  const fs::path current = fs::current_path();
  const auto has_named_input = [&](const fs::path& directory) {
    return std::ranges::any_of(split_shell_words(command), [&](const std::string& word) {
      std::error_code ignored;
      return !word.starts_with('/') && word != "." && word != ".." &&
             (is_translation_unit(word) || word.ends_with(".sh")
                  ? fs::exists(directory / word, ignored)
                  : has_build_file(directory / word));
    });
  };
  const auto has_makefile = [](const fs::path& directory) {
    return fs::exists(directory / "Makefile") || fs::exists(directory / "makefile") ||
           fs::exists(directory / "GNUmakefile") || fs::exists(directory / "build.ninja");
  };
  if (has_named_input(source_directory) || !current.has_relative_path()) return source_directory;
  return has_named_input(current) || (has_makefile(current) && !has_makefile(source_directory) &&
                                      !command.contains("cmake") && !command.contains("configure"))
             ? current
             : source_directory;
}

CopiedBuild copy_build(const std::string& command, const fs::path& source_directory,
                       DirectoryMirror& mirror) {
  const fs::path directory = select_build_directory(command, source_directory);
  const std::vector<fs::path> directories =
      find_build_directories(command, directory, source_directory);
  for (const fs::path& original : directories) mirror.copy_directory(original);
  for_each_file(mirror.get_mirrored_path("/"), [&](const fs::path& file) {
    if (is_translation_unit(file)) fs::last_write_time(file, fs::file_time_type::clock::now());
    if (get_language(file) != Language::other || fs::file_size(file) > max_build_file_bytes) return;
    const std::string text = read_file(file).value_or("");
    if (text.contains('\0')) return;
    const std::string redirected = redirect_paths(text, directories, mirror);
    if (redirected == text) return;
    const fs::file_time_type time = fs::last_write_time(file);
    const fs::perms permissions = fs::status(file).permissions();
    mirror.write_file(mirror.restore_paths(file), redirected);
    fs::permissions(file, permissions);
    fs::last_write_time(file, time);
  });
  return {redirect_paths(command, directories, mirror), mirror.get_mirrored_path(directory)};
}

CapturedBuild capture_build(const std::string& command, const fs::path& source_directory) {
  try {
    return capture_in_copy(command, source_directory);
  } catch (const fs::filesystem_error& error) {
    throw base::InputError{fmt::format("--build: cannot make a copy of {} under TMPDIR: {}",
                                       source_directory.string(), error.what())};
  }
}

}  // namespace kappa::source_mapper
