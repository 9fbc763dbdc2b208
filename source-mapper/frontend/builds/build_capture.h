// Runs the user's build, and records the commands that it compiles C and C++ files with.
#pragma once

#include "source-mapper/frontend/builds/directory_mirror.h"
#include "source-mapper/frontend/parser.h"

namespace kappa::source_mapper {

/// Runs `command` with /bin/sh in `directory`, and returns one entry for each file that it
/// compiles, with the compiler's absolute path as the first flag. Compilers are seen behind
/// wrappers, scripts and absolute paths, unless they are linked statically. Throws InputError if
/// the build fails.
std::vector<CompileCommand> run_build(const std::string& command,
                                      const std::filesystem::path& directory,
                                      std::map<std::string, std::string> environment = {});

/// The directory that `command` is to run in. That is `source_directory`, unless the command or its
/// build file is evidently meant for the current directory.
std::filesystem::path select_build_directory(const std::string& command,
                                             const std::filesystem::path& source_directory);

struct CopiedBuild {
  std::string command;
  std::filesystem::path directory;  // in the mirror
};

/// Copies into `mirror` what `command` builds from: `source_directory`, the directory that it runs
/// in, those with a build file that it names, and those that are named as `../NAME`. Absolute paths
/// in the copied build files then point into the copy, and every C and C++ source there is newer
/// than its object. `source_directory` is canonical.
CopiedBuild copy_build(const std::string& command, const std::filesystem::path& source_directory,
                       DirectoryMirror& mirror);

struct CapturedBuild {
  std::vector<CompileCommand> commands;
  /// The headers and response files that the build created or changed, by absolute path.
  std::map<std::string, std::string> generated_files;
};

/// Runs `command` in a copy that `copy_build` makes. All paths in the result are those of
/// the original. Throws InputError if the build fails or compiles nothing.
CapturedBuild capture_build(const std::string& command,
                            const std::filesystem::path& source_directory);

}  // namespace kappa::source_mapper
