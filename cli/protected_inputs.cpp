#include "cli/protected_inputs.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <fstream>

#include "base/input_error.h"
#include "base/installation.h"
#include "recorder/archive/records.h"
#include "recorder/archive_files.h"
#include "source-mapper/frontend/code_base.h"

namespace kappa::cli {

namespace {

namespace fs = std::filesystem;

/// Returns the canonical path of the regular file that `output` would replace.
std::optional<fs::path> find_replaced_file(const OutputPath& output) {
  std::error_code error;
  if (!output || *output == "-" || *output == "/dev/stdout" ||
      !fs::is_regular_file(*output, error)) {
    return std::nullopt;
  }
  fs::path file = fs::canonical(*output, error);
  return error ? std::nullopt : std::optional{std::move(file)};
}

[[noreturn]] void throw_overwrite_error(const OutputPath& output, std::string_view role) {
  throw base::InputError{
      fmt::format("refusing to overwrite {}: it is {}. Name another file with -o.",
                  output.value_or("").string(), role)};
}

bool is_elf_file(const fs::path& file) {
  std::array<char, 4> magic{};
  std::ifstream{file, std::ios::binary}.read(magic.data(), magic.size());
  return std::string_view{magic} == "\177ELF";
}

/// Whether `text` is the start of a report in any format of `kappa analyze`.
bool is_report_start(std::string_view text) {
  if (text.starts_with('{')) {
    return (text.contains("\"schema_version\"") && text.contains("\"creator\"")) ||
           (text.contains("sarif-schema") && text.contains("\"Kappa\""));
  }
  if (text.starts_with("<!doctype html>")) return text.contains("<title>Kappa");
  if (text.starts_with("rule,kind,title,lost_s,")) return true;
  // A text report opens with "TRACE: 2 ranks, 1.65 s, 2,220 events", perhaps over several lines.
  const std::string_view opening = text.substr(0, text.find("\n\n"));
  return opening.contains(".otf2:") && opening.contains("rank") && opening.contains("event");
}

}  // namespace

void protect_unless_report(const OutputPath& output) {
  const std::optional<fs::path> file = find_replaced_file(output);
  if (!file || fs::is_empty(*file)) return;
  std::string start(8192, '\0');
  std::ifstream{*file, std::ios::binary}.read(start.data(), std::ssize(start));
  if (!is_report_start(start))
    throw_overwrite_error(output, "no report of Kappa's, so the recorded command may need it");
}

void protect_by_type(const OutputPath& output) {
  const std::optional<fs::path> file = find_replaced_file(output);
  if (!file) return;
  constexpr std::array<std::string_view, 5> build_files{"Makefile", "makefile", "GNUmakefile",
                                                        "CMakeLists.txt", "compile_commands.json"};
  for (const fs::path& name : {file->filename(), output.value_or("").filename()}) {
    if (source_mapper::get_language(name) != source_mapper::Language::other)
      throw_overwrite_error(output, "a source file");
    if (std::ranges::contains(build_files, name.native()))
      throw_overwrite_error(output, "a build file");
  }
  if (is_elf_file(*file)) throw_overwrite_error(output, "a program or a library");
  if (recorder::is_otf2_file(*file) || file->extension() == ".otf2" ||
      file->extension() == ".evt" ||
      file->parent_path().filename() == recorder::records_directory_name) {
    throw_overwrite_error(output, "a part of a trace");
  }
}

void protect_file(const OutputPath& output, const fs::path& input, std::string_view role) {
  const std::optional<fs::path> file = find_replaced_file(output);
  if (std::error_code ignored; file && fs::equivalent(*file, input, ignored)) {
    throw_overwrite_error(output, role);
  }
}

void protect_inputs(const OutputPath& output, const pipeline::AnalysisOptions& options) {
  protect_file(output, options.trace, "a run that this command reads");
  if (options.sources.build_directory)
    protect_file(output, *options.sources.build_directory, "a build file");
  std::vector<fs::path> rule_paths = options.rules;
  rule_paths.push_back(base::get_installation_root() / "share/kappa/rulesets");
  for (const fs::path& path : rule_paths) {
    protect_file(output, path, "a rule file");
    for (const fs::path& file : recorder::list_files(path, ".toml")) {
      protect_file(output, file, "a rule file");
    }
  }
}

void protect_sources(const OutputPath& output, const pipeline::Analysis& analysis) {
  const std::optional<fs::path> file = find_replaced_file(output);
  if (!file) return;
  constexpr std::string_view role = "a source file";
  const auto has_same_name = [name = file->filename().string()](const std::string& recorded) {
    return recorded == name || recorded.ends_with("/" + name);
  };
  if (std::ranges::any_of(analysis.trace.regions, has_same_name, &model::Region::file) ||
      std::ranges::any_of(analysis.trace.sites, has_same_name, &model::RecordedSite::file)) {
    throw_overwrite_error(output, role);
  }
  source_mapper::SourceTree& tree = analysis.sources->get_code_base().get_source_tree();
  if (tree.contains_file(*file) && !tree.find_units_including(*file).empty())
    throw_overwrite_error(output, role);
  if (fs::hard_link_count(*file) > 1) {
    for (const std::string& source : tree.get_files()) protect_file(output, source, role);
  }
}

}  // namespace kappa::cli
