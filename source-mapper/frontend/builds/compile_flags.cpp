#include "source-mapper/frontend/builds/compile_flags.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "base/input_error.h"
#include "base/subprocess.h"
#include "source-mapper/frontend/builds/user_compiler.h"

namespace kappa::source_mapper {

namespace fs = std::filesystem;

namespace {

constexpr std::size_t max_include_directories = 200;
constexpr const char* builtin_header_directory = "/kappa-headers";

bool path_exists(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

Flags find_mpi_flags() {
  Flags directories = absl::StrSplit(KAPPA_MPI_INCLUDES, ':', absl::SkipEmpty());
  for (const fs::path& wrapper : base::find_executables("mpicc")) {
    const fs::path prefix = wrapper.parent_path().parent_path();
    if (prefix != "/usr") directories.push_back(prefix / "include");
  }
  directories.emplace_back("/usr/include/" KAPPA_ARCHITECTURE "/mpi");
  Flags flags{"-DOMPI_SKIP_MPICXX", "-DMPICH_SKIP_MPICXX"};
  const auto match = std::ranges::find_if(directories, [](const std::string& directory) {
    return path_exists(fs::path{directory} / "mpi.h");
  });
  if (match != directories.end()) flags.insert(flags.end(), {"-isystem", *match});
  return flags;
}

// Clang has no omp.h unless its runtime is installed. GCC's works after one attribute is redefined,
// but the other headers in GCC's directory do not, so this overlay exposes only omp.h.
std::map<std::string, std::string> make_omp_header() {
  if (!path_exists(KAPPA_OMP_HEADER)) return {};
  return {{fmt::format("{}/omp.h", builtin_header_directory),
           "#define __malloc__(release) __malloc__\n#include \"" KAPPA_OMP_HEADER
           "\"\n#undef __malloc__\n"}};
}

bool is_dialect_flag(const std::string& flag) {
  return flag.starts_with("-std=") || flag.starts_with("--std=") || flag == "-ansi";
}

std::string get_macro_name(const std::string& definition) {
  return definition.substr(0, definition.find_first_of("=("));
}

// Returns the values of the two-character `option` that the makefiles in `directory` give
// literally.
Flags read_makefile_values(const fs::path& directory, std::string_view option) {
  Flags flags;
  for (const char* name : {"Makefile", "makefile", "GNUmakefile"}) {
    const std::string text = read_file(directory / name).value_or("");
    for (const auto line : absl::StrSplit(text, '\n')) {
      for (const auto word :
           absl::StrSplit(line.substr(0, line.find('#')), absl::ByAnyChar(" \t\r"))) {
        const std::string flag{word};
        if (flag.size() <= 2 || flag.find_first_of("$\"'`\\") != std::string::npos) continue;
        if (flag.starts_with(option)) flags.push_back(flag.substr(2));
      }
    }
  }
  return flags;
}

fs::path get_database_path(const fs::path& build_directory) {
  return build_directory.extension() == ".json" ? build_directory
                                                : build_directory / "compile_commands.json";
}

}  // namespace

void validate_source_options(const SourceOptions& options) {
  if (options.build_directory && options.build_command)
    throw base::InputError{"-p and --build both give the compile commands. Give one of them."};
  if (options.build_directory && !path_exists(get_database_path(*options.build_directory))) {
    throw base::InputError{
        fmt::format("-p {}: there is no compile_commands.json there. CMake writes one with "
                    "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON. For other builds, give --build COMMAND.",
                    options.build_directory->string())};
  }
  for (const fs::path& directory : options.include_directories) {
    if (!path_exists(directory))
      throw base::InputError{fmt::format("-I {}: no such directory", directory.string())};
  }
  const auto is_name_character = [](char character) {
    return absl::ascii_isalnum(character) || character == '_';
  };
  for (const auto& [option, values] :
       {std::pair{"-D", &options.defined_macros}, {"-U", &options.undefined_macros}}) {
    for (const std::string& value : *values) {
      const std::string name = get_macro_name(value);
      if (name.empty() || absl::ascii_isdigit(name[0]) ||
          !std::ranges::all_of(name, is_name_character))
        throw base::InputError{fmt::format("{}: expected a macro's name, got '{}'", option, value)};
    }
  }
}

// The reader defines some OpenMP regions for every trace, so only those on a call path count.
static bool enters_openmp_region(const model::Trace& trace) {
  for (std::size_t index = 1; index < trace.paths.size(); ++index) {
    const model::Role role = trace.get_region(base::to_id<model::CallPathId>(index)).role;
    if (model::is_openmp(role) && role != model::Role::omp_idle) return true;
  }
  return false;
}

CompileFlags::CompileFlags(const model::Trace& trace, SourceTree& tree, const Parser& parser,
                           SourceOptions options)
    : tree_{tree},
      options_{std::move(options)},
      has_openmp_regions_{enters_openmp_region(trace)},
      mpi_flags_{find_mpi_flags()},
      debug_info_{trace, tree},
      translator_{parser, generated_files_} {
  if (options_.build_command) {
    capture_commands();
  } else {
    read_database(parser);
  }
}

void CompileFlags::capture_commands() {
  const fs::path root = *tree_.get_root();
  CapturedBuild build = capture_build(*options_.build_command, root);
  generated_files_ = std::move(build.generated_files);
  for (CompileCommand& command : build.commands) {
    const std::string file = fs::weakly_canonical(command.file);
    entries_[file].push_back({std::move(command), root, root});
  }
}

void CompileFlags::read_database(const Parser& parser) {
  const fs::path root = *tree_.get_root();
  const std::optional<fs::path>& build_directory = options_.build_directory;
  std::vector<fs::path> directories{root, root / "build", root.parent_path(),
                                    root.parent_path() / "build"};
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator{root, ignored}) {
    if (entry.path().filename().string().contains("build")) directories.push_back(entry.path());
  }
  if (build_directory) directories = {*build_directory};
  for (const fs::path& database : directories | std::views::transform(get_database_path)) {
    if (!entries_.empty() || !path_exists(database)) continue;
    std::string error;
    for (CompileCommand& command : parser.read_commands(database, error)) {
      command.directory = fs::absolute(database).parent_path() / command.directory;
      fs::path recorded = (fs::path{command.directory} / command.file).lexically_normal();
      const auto& match = tree_.locate_file(recorded);
      // A project around the directory may have another file of the same name.
      const bool is_other_file = match.size() == 1 && match[0] != recorded &&
                                 path_exists(recorded) && !build_directory &&
                                 !tree_.contains_file(database);
      if (match.size() != 1 || is_other_file) continue;
      fs::path current = match[0];
      while (current != root && current.filename() == recorded.filename()) {
        current = current.parent_path();
        recorded = recorded.parent_path();
      }
      entries_[match[0]].push_back({std::move(command), recorded, current});
    }
    if (build_directory && !error.empty())
      throw base::InputError{fmt::format("cannot read {}: {}", database.string(), error)};
  }
}

std::string CompileFlags::relocate_path(const Entry& entry, const std::string& path) const {
  fs::path recorded = (fs::path{entry.command.directory} / path).lexically_normal();
  if (!recorded.has_filename()) recorded = recorded.parent_path();
  if (is_below(recorded, entry.recorded_root)) {
    const fs::path current =
        (entry.current_root / recorded.lexically_relative(entry.recorded_root)).lexically_normal();
    if (path_exists(current)) return current.has_filename() ? current : current.parent_path();
  }
  const auto generated = generated_files_.lower_bound(recorded);
  const bool is_generated =
      generated != generated_files_.end() && is_below(generated->first, recorded);
  return is_generated || path_exists(recorded) ? recorded.string() : path;
}

const std::vector<TranslatedCommand>& CompileFlags::get_commands(const std::string& file) {
  const auto [commands, is_new] = commands_.try_emplace(file);
  if (!is_new || is_unlisted(file) || entries_.empty()) return commands->second;
  for (const Entry& entry : entries_.at(file)) {
    TranslatedCommand command = translator_.translate_command(
        entry.command.flags, get_language(file) != Language::c,
        [&](const std::string& path) { return relocate_path(entry, path); });
    if (!std::ranges::contains(commands->second, command))
      commands->second.push_back(std::move(command));
  }
  return commands->second;
}

ParseJob CompileFlags::make_known_job(const std::string& file, const TranslatedCommand& command) {
  ParseJob job{.command = {file, *tree_.get_root(), command.flags},
               .unsupported_flag = command.unsupported_flag,
               .has_guessed_flags = command.may_hide_flags,
               .has_target_flags = command.has_target_flags};
  // The user's own build has just run a captured compiler.
  job.compiler = {.paths = options_.build_command && path_exists(command.compiler)
                               ? Flags{command.compiler}
                               : find_trusted_compilers(command.compiler, tree_),
                  .warning_flags = command.warning_flags};
  Flags& flags = job.command.flags;
  for (std::size_t index = 0; index + 1 < flags.size(); ++index) {
    const std::string& value = flags[index + 1];
    if (flags[index] == "-D" || flags[index] == "-U")
      job.known_macros.insert(get_macro_name(value));
    // The headers of an installed MPI are not the user's code.
    const fs::path directory = value;
    if (flags[index] == "-I" && !tree_.contains_file(value) &&
        (path_exists(directory / "mpi.h") ||
         (directory.filename() == "openmpi" && path_exists(directory.parent_path() / "mpi.h"))))
      flags[index] = "-isystem";
  }
  if (command.may_hide_flags && has_openmp_regions_) flags.emplace_back("-fopenmp");
  return job;
}

ParseJob CompileFlags::make_guessed_job(const std::string& file) {
  ParseJob job{.command = {file, *tree_.get_root()}};
  const std::optional<Producer> producer = debug_info_.find_producer(file);
  const bool is_cxx = get_language(file) != Language::c || (producer && producer->is_cxx);
  Flags& flags = job.command.flags;
  if (producer) {
    const std::string name =
        producer->is_gcc ? (is_cxx ? "g++" : "gcc") : (is_cxx ? "clang++" : "clang");
    job.compiler.major_version = producer->major_version;
    for (const std::string& program : {name, fmt::format("{}-{}", name, producer->major_version)})
      job.compiler.paths.append_range(find_trusted_compilers(program, tree_));
  }
  if (producer && !producer->flags.empty()) {
    Flags arguments{"gcc"};
    arguments.append_range(producer->flags);
    // GCC records -march=native as the processor's name and a flag for each instruction set.
    const bool is_native = std::ranges::any_of(
        arguments, [](const std::string& flag) { return flag.contains("l1-cache-size="); });
    std::erase_if(arguments, [&](const std::string& flag) {
      return is_native && flag.starts_with("-m") && !flag.starts_with("-march=");
    });
    // A strict standard would hide POSIX, which the build may turn on with a -D that is not
    // recorded.
    for (std::string& flag : arguments) {
      if (flag.starts_with("-std=c")) flag.replace(5, 1, "gnu");
    }
    std::erase(arguments, "-ansi");
    const TranslatedCommand command =
        translator_.translate_command(arguments, is_cxx, std::identity{});
    flags = command.flags;
    job.unsupported_flag = command.unsupported_flag;
    job.has_target_flags = command.has_target_flags && !is_native;
  } else {
    flags.emplace_back("-fopenmp");
  }
  if (has_openmp_regions_ || (producer && !producer->flags.empty()))
    job.known_macros.insert("_OPENMP");
  flags.append_range(Flags{"-x", is_cxx ? "c++" : "c"});
  flags.append_range(guess_include_flags(file));
  for (const std::string& name : tree_.get_mpi_guard_macros())
    flags.append_range(Flags{"-D", name + "=1"});
  return job;
}

Flags CompileFlags::guess_include_flags(const std::string& file) {
  std::set<std::string> header_directories;
  std::set<std::string> stub_directories;
  for (const std::string& other_file : tree_.get_files()) {
    const fs::path directory = fs::path{other_file}.parent_path();
    if (other_file.ends_with("/mpi.h")) stub_directories.insert(directory);
    if (get_language(other_file) != Language::header) continue;
    header_directories.insert(directory);
    if (directory != *tree_.get_root())
      header_directories.insert(directory.parent_path());  // for "a/b.h"
  }
  Flags directories;
  std::ranges::set_difference(header_directories, stub_directories,
                              std::back_inserter(directories));
  std::ranges::stable_sort(directories, std::greater{}, [&](const std::string& directory) {
    return std::ranges::mismatch(directory, file).in1 - directory.begin();
  });
  // If a header has several versions, prefer the directories that a makefile names.
  Flags makefile_directories;
  for (const fs::path& directory : {fs::path{file}.parent_path(), *tree_.get_root()}) {
    for (const std::string& value : read_makefile_values(directory, "-I"))
      makefile_directories.push_back((directory / value / "x").lexically_normal().parent_path());
  }
  std::ranges::stable_sort(directories, {}, [&](const std::string& directory) {
    return std::ranges::find(makefile_directories, directory) - makefile_directories.begin();
  });
  directories.resize(std::min(directories.size(), max_include_directories));
  if (const fs::path sibling = tree_.get_root()->parent_path() / "include"; path_exists(sibling))
    directories.push_back(sibling);
  Flags flags;
  // The user's -I must also come before these for an #include with quotes.
  for (const fs::path& directory : options_.include_directories)
    flags.append_range(Flags{"-iquote", fs::canonical(directory)});
  // These do not hide the system's headers, as -I would.
  for (const std::string& directory : directories)
    flags.append_range(Flags{"-iquote", directory, "-idirafter", directory});
  return flags;
}

void CompileFlags::add_common_flags(ParseJob& job) const {
  Flags& flags = job.command.flags;
  for (const fs::path& directory : options_.include_directories | std::views::reverse) {
    job.known_include_directories.push_back(fs::canonical(directory));
    flags.insert(flags.begin(), {"-I", job.known_include_directories.back()});
  }
  for (const auto& [option, values] :
       {std::pair{"-D", &options_.defined_macros}, {"-U", &options_.undefined_macros}}) {
    for (const std::string& value : *values) {
      flags.append_range(Flags{option, value});
      job.known_macros.insert(get_macro_name(value));
    }
  }
  flags.append_range(mpi_flags_);
  // The C library's inline and fortified variants would hide which function is called.
  job.parser_flags = {"-w",         "-Wno-everything",       "-fno-inline", "-U_FORTIFY_SOURCE",
                      "-idirafter", builtin_header_directory};
  // By default, Clang uses the C++ library of the system's GCC, which may be much older.
  if (path_exists(KAPPA_GCC_DIRECTORY))
    job.parser_flags.emplace_back("--gcc-install-dir=" KAPPA_GCC_DIRECTORY);
  job.root = *tree_.get_root();
  job.overlay = make_omp_header();
  job.overlay.insert(generated_files_.begin(), generated_files_.end());
}

std::vector<ParseJob> CompileFlags::make_jobs(const std::string& file, std::size_t command_index) {
  const std::vector<TranslatedCommand>& commands = get_commands(file);
  std::vector<ParseJob> jobs{commands.empty() ? make_guessed_job(file)
                                              : make_known_job(file, commands.at(command_index))};
  const bool is_c =
      get_language(file) == Language::c && !std::ranges::contains(jobs[0].command.flags, "c++");
  // Clang's own default is older than GCC's.
  Flags dialects = is_c ? Flags{"-std=gnu23"} : Flags{"-std=gnu++26", "-std=gnu++20"};
  if (commands.empty()) {
    Flags definitions = read_makefile_values(fs::path{file}.parent_path(), "-D");
    if (definitions.empty()) definitions = read_makefile_values(*tree_.get_root(), "-D");
    if (!definitions.empty()) jobs.push_back(jobs[0]);
    for (const std::string& definition : definitions)
      jobs[1].command.flags.append_range(Flags{"-D", definition});
    dialects.emplace_back(is_c ? "-xc++" : "-std=gnu++11");
  }
  if (std::ranges::any_of(jobs[0].command.flags, is_dialect_flag)) dialects.clear();
  for (ParseJob& job : jobs) add_common_flags(job);
  const std::size_t base_count = jobs.size();
  for (const std::string& dialect : dialects) {
    for (std::size_t index = 0; index < base_count; ++index) {
      jobs.push_back(jobs[index]);
      jobs.back().parser_flags.push_back(dialect);
    }
  }
  return jobs;
}

}  // namespace kappa::source_mapper
