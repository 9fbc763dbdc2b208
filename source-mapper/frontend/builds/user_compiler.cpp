#include "source-mapper/frontend/builds/user_compiler.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <sys/stat.h>

#include <algorithm>
#include <iomanip>
#include <sstream>

#include "base/input_error.h"
#include "base/subprocess.h"
#include "base/temporary_directory.h"
#include "source-mapper/frontend/builds/compile_command.h"
#include "source-mapper/frontend/builds/directory_mirror.h"

namespace kappa::source_mapper {

namespace fs = std::filesystem;

namespace {

constexpr std::chrono::seconds compiler_timeout{120};

std::optional<std::string> select_compiler(const UserCompiler& compiler) {
  for (const std::string& path : compiler.paths) {
    if (compiler.major_version == 0) return path;
    const base::ProcessResult result =
        base::run_process({.arguments = {path, "-dumpversion"}, .timeout = compiler_timeout});
    int major_version = 0;
    std::istringstream{result.output} >> major_version;
    if (major_version == compiler.major_version) return path;
  }
  return std::nullopt;
}

// The value of any other flag could name a file to write or a program to run.
bool is_safe_flag(const std::string& flag) {
  return !flag.contains('=') ||
         std::ranges::any_of(std::array{"-std=", "--std=", "-stdlib=", "-march=", "-mcpu=",
                                        "-fpack-struct=", "-fsanitize=", "-ftemplate-depth="},
                             [&](const char* prefix) { return flag.starts_with(prefix); });
}

// Returns none if the compiler or the mirror cannot be set up. Paths in the output are the
// originals'.
std::optional<base::ProcessResult> run_compiler(const ParseJob& job, const Flags& mode_flags,
                                                std::map<std::string, std::string> texts) try {
  const std::optional<std::string> compiler = select_compiler(job.compiler);
  if (!compiler) return std::nullopt;
  DirectoryMirror mirror;
  mirror.add_directory(fs::path{job.command.file}.parent_path());
  texts.insert(job.overlay.begin(), job.overlay.end());
  for (const auto& [file, text] : texts) mirror.write_file(file, text);

  Flags arguments{*compiler};
  const Flags& flags = job.command.flags;
  for (std::size_t index = 0; index < flags.size(); ++index) {
    const std::string& flag = flags[index];
    if (has_separate_value(flag) && index + 1 < flags.size()) {
      const fs::path value = flags[++index];
      const bool is_mirrored = is_include_option(flag) && !flag.ends_with("sysroot") &&
                               std::ranges::any_of(texts, [&](const auto& entry) {
                                 return is_below(value, job.root) || is_below(entry.first, value);
                               });
      // A compiler reads any argument that starts with @ as a file of more arguments.
      if (!value.string().starts_with('@'))
        arguments.append_range(Flags{flag, is_mirrored ? mirror.get_mirrored_path(value) : value});
    } else if (is_safe_flag(flag)) {
      arguments.push_back(flag);
    }
  }
  arguments.append_range(mode_flags);
  arguments.push_back(mirror.get_mirrored_path(job.command.file));
  const base::TemporaryDirectory output_directory;
  base::ProcessResult result = base::run_process({arguments,
                                                  output_directory.get_path(),
                                                  {{"LC_ALL", "C"}, {"CCACHE_DISABLE", "1"}},
                                                  compiler_timeout});
  result.output = mirror.restore_paths(result.output);
  return result;
} catch (const std::runtime_error&) {
  return std::nullopt;
}

}  // namespace

std::vector<std::string> find_trusted_compilers(const std::string& program,
                                                const SourceTree& tree) {
  if (get_compiler_name(program).empty()) return {};
  std::vector<fs::path> candidates = base::find_executables(fs::path{program}.filename());
  const fs::path explicit_path = fs::path{program}.lexically_normal();
  if (struct stat status{}; (is_below(explicit_path, "/usr") || is_below(explicit_path, "/opt")) &&
                            stat(explicit_path.c_str(), &status) == 0 && status.st_uid == 0)
    candidates.insert(candidates.begin(), explicit_path);
  std::vector<std::string> paths;
  for (const fs::path& path : candidates) {
    std::error_code ignored;
    if (!tree.contains_file(fs::canonical(path, ignored))) paths.push_back(path);
  }
  return paths;
}

std::string find_compile_error(const ParseJob& job,
                               const std::map<std::string, std::string>& patched_texts) {
  // GCC checks many of OpenMP's restrictions only after the point at which -fsyntax-only stops.
  Flags mode_flags{"-S", "-o", "output.s"};
  mode_flags.append_range(job.compiler.warning_flags);
  const std::optional<base::ProcessResult> patched = run_compiler(job, mode_flags, patched_texts);
  if (!patched || patched->status == 0) return "";
  std::map<std::string, std::string> original_texts = patched_texts;
  for (auto& [file, text] : original_texts) text = read_file(file).value_or("");
  const std::optional<base::ProcessResult> original = run_compiler(job, mode_flags, original_texts);
  if (!original || original->status != 0) return "";
  std::string message = find_error_message(patched->output);
  if (message.starts_with(job.root + "/")) message.erase(0, job.root.size() + 1);
  return message;
}

std::optional<LinesByFile> find_active_lines(const ParseJob& job) {
  const std::optional<base::ProcessResult> result =
      run_compiler(job, {"-E", "-dD", "-dI", "-w"}, {});
  if (!result || result->status != 0) return std::nullopt;
  std::map<std::string, std::set<int>> lines_by_name;
  std::set<int>* current_lines = nullptr;
  int line_number = 0;
  for (const auto line : absl::StrSplit(result->output, '\n')) {
    if (line.size() > 2 && line.substr(0, 2) == "# " && absl::ascii_isdigit(line[2])) {
      std::string name;
      std::istringstream{std::string{line.substr(2)}} >> line_number >> std::quoted(name);
      current_lines = &lines_by_name[name];
      continue;
    }
    if (current_lines != nullptr && !absl::StripAsciiWhitespace(line).empty())
      current_lines->insert(line_number);
    ++line_number;
  }
  LinesByFile lines;
  for (auto& [name, numbers] : lines_by_name) {
    std::error_code ignored;
    lines[fs::weakly_canonical(name, ignored)].merge(numbers);
  }
  return lines;
}

std::string find_error_message(const std::string& output) {
  const std::vector<std::string> lines = absl::StrSplit(output, '\n', absl::SkipWhitespace());
  const auto error = std::ranges::find_if(lines, [](const std::string& line) {
    return line.contains("error:") || line.contains("Error") || line.contains("***");
  });
  return error != lines.end() ? *error : lines.empty() ? "it printed nothing" : lines.back();
}

}  // namespace kappa::source_mapper
