#include "source-mapper/frontend/source_tree.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <fstream>
#include <sstream>

#include "base/input_error.h"
#include "base/system_files.h"
#include "base/text/function_names.h"
#include "source-mapper/frontend/outline.h"

namespace kappa::source_mapper {

namespace fs = std::filesystem;

namespace {

constexpr std::size_t max_explicit_root_entries = 500'000;
constexpr std::size_t max_guessed_root_entries = 5'000;
constexpr std::uintmax_t max_file_bytes = 64U << 20;

bool is_file(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored);
}

fs::path get_canonical_path(const fs::path& path) {
  std::error_code error;
  const fs::path result = fs::weakly_canonical(fs::absolute(path, error), error);
  return error ? path : result;
}

std::size_t count_shared_suffix(const fs::path& first_path, const fs::path& second_path) {
  const std::vector<fs::path> left{first_path.begin(), first_path.end()};
  const std::vector<fs::path> right{second_path.begin(), second_path.end()};
  return std::mismatch(left.rbegin(), left.rend(), right.rbegin(), right.rend()).first -
         left.rbegin();
}

// Returns the file below `directory` that the longest suffix of `recorded_path` names.
std::optional<fs::path> find_by_suffix(const fs::path& directory, const fs::path& recorded_path) {
  const fs::path tail = recorded_path.lexically_normal().relative_path();
  for (auto first = tail.begin(); first != tail.end(); ++first) {
    fs::path path = directory;
    for (auto part = first; part != tail.end(); ++part) path /= *part;
    if (*first != ".." && is_file(path)) return path;
  }
  return std::nullopt;
}

std::set<std::string> get_recorded_files(const model::Trace& trace) {
  std::set<std::string> files;
  const auto add_file = [&](const std::string& file) {
    if (get_language(file) != Language::other && !base::is_system_file(file)) files.insert(file);
  };
  for (const model::Region& region : trace.regions) add_file(region.file);
  for (const model::RecordedSite& site : trace.sites) add_file(site.file);
  return files;
}

}  // namespace

bool is_below(const fs::path& path, const fs::path& directory) {
  return std::mismatch(directory.begin(), directory.end(), path.begin(), path.end()).first ==
         directory.end();
}

std::ptrdiff_t count_shared_directories(const std::string& first_path,
                                        const std::string& second_path) {
  return std::count(first_path.begin(), std::ranges::mismatch(first_path, second_path).in1, '/');
}

Language get_language(const std::string& file) {
  static const std::map<std::string, Language> languages{
      {".c", Language::c},         {".cc", Language::cxx},      {".cpp", Language::cxx},
      {".cxx", Language::cxx},     {".c++", Language::cxx},     {".cp", Language::cxx},
      {".h", Language::header},    {".hh", Language::header},   {".hpp", Language::header},
      {".hxx", Language::header},  {".h++", Language::header},  {".inl", Language::header},
      {".ipp", Language::header},  {".tpp", Language::header},  {".tcc", Language::header},
      {".inc", Language::header},  {".f", Language::fortran},   {".for", Language::fortran},
      {".f77", Language::fortran}, {".f90", Language::fortran}, {".f95", Language::fortran},
      {".f03", Language::fortran}, {".f08", Language::fortran}, {".fpp", Language::fortran}};
  const std::string extension = fs::path{file}.extension();
  if (extension == ".C") return Language::cxx;
  const auto match = languages.find(absl::AsciiStrToLower(extension));
  return match == languages.end() ? Language::other : match->second;
}

std::optional<std::string> read_file(const fs::path& path) {
  std::error_code error;
  if (!is_file(path) || fs::file_size(path, error) > max_file_bytes) return std::nullopt;
  std::ifstream stream{path, std::ios::binary};
  if (!stream) return std::nullopt;
  std::ostringstream text;
  text << stream.rdbuf();
  return std::move(text).str();
}

std::set<std::string> get_program_names(const model::Trace& trace) {
  std::set<std::string> names;
  for (const model::Rank& rank : trace.ranks) {
    if (!rank.program.empty()) names.insert(fs::path{rank.program}.filename());
  }
  if (!names.empty()) return names;
  // A producer with no source information may give the executable as each region's file.
  for (const model::Region& region : trace.regions) {
    if (region.role == model::Role::user && region.line == 0 && !region.file.empty()) {
      names.insert(fs::path{region.file}.filename());
    }
  }
  return names;
}

SourceTree::SourceTree(const model::Trace& trace, const std::optional<fs::path>& directory)
    : is_root_explicit_{directory.has_value()} {
  std::error_code error;
  if (!directory) {
    for (const model::Region& region : trace.regions) {
      if (region.role == model::Role::user && region.line > 0)
        traced_functions_[region.file].insert(base::get_plain_name(region.name));
    }
    find_root(trace);
  } else if (fs::is_directory(*directory, error)) {
    set_root(*directory);
  } else {
    throw base::InputError{fmt::format(
        "--source {}: {}. Name the directory that holds the sources.", directory->string(),
        fs::exists(*directory, error) ? "not a directory" : "no such directory")};
  }
}

void SourceTree::set_root(const fs::path& directory) {
  root_ = get_canonical_path(directory);
  is_listed_ = is_truncated_ = false;
  files_.clear();
  files_by_name_.clear();
  located_files_.clear();
}

void SourceTree::find_root(const model::Trace& trace) {
  std::set<std::string> expected_files = get_recorded_files(trace);
  const fs::path current_directory = get_canonical_path(".");
  std::optional<fs::path> common_directory;
  for (const std::string& file : expected_files) {
    if (!fs::path{file}.is_absolute() || !is_file(file)) continue;
    const fs::path path = get_canonical_path(file);
    if (!common_directory) common_directory = path.parent_path();
    while (!is_below(path, *common_directory)) common_directory = common_directory->parent_path();
  }
  if (common_directory) {
    const auto get_depth = [](const fs::path& path) {
      return std::distance(path.begin(), path.end());
    };
    const bool in_project = is_below(*common_directory, current_directory) &&
                            get_depth(current_directory) > 2 &&
                            get_depth(*common_directory) - get_depth(current_directory) <= 2;
    set_root(in_project ? current_directory : *common_directory);
    return;
  }
  if (expected_files.empty()) {
    for (const std::string& name : get_program_names(trace)) {
      for (const char* extension : {".c", ".cc", ".cpp", ".cxx"})
        expected_files.insert(name + extension);
    }
  }
  const fs::path trace_directory = get_canonical_path(trace.anchor_path).parent_path();
  if (expected_files
          .empty()) {  // with no file name in the trace, accept only a single unit next to it
    std::error_code error;
    int unit_count = 0;
    for (const auto& entry : fs::directory_iterator{trace_directory, error})
      unit_count += is_translation_unit(entry.path()) ? 1 : 0;
    if (unit_count == 1 && !trace.anchor_path.empty()) set_root(trace_directory);
    return;
  }
  for (const fs::path& directory :
       {current_directory, trace_directory, trace_directory.parent_path()}) {
    if (std::ranges::any_of(expected_files, [&](const auto& file) {
          const auto match = find_by_suffix(directory, file);
          return match && has_traced_functions(file, *match);
        })) {
      set_root(directory);
      return;
    }
  }
  for (const fs::path& directory : {trace_directory, current_directory}) {
    set_root(directory);
    if (std::ranges::any_of(expected_files,
                            [&](const auto& file) { return locate_file(file).size() == 1; }))
      return;
  }
  set_root(current_directory);
  root_.reset();
}

const std::vector<std::string>& SourceTree::get_files() {
  if (std::exchange(is_listed_, true) || !root_) return files_;
  std::size_t budget = is_root_explicit_ ? max_explicit_root_entries : max_guessed_root_entries;
  std::error_code error;
  // Breadth first, so that the limit omits the deepest directories.
  for (std::deque<fs::path> directories{*root_}; !directories.empty() && !is_truncated_;
       directories.pop_front()) {
    for (fs::directory_iterator entry{directories.front(), error};
         !error && entry != fs::directory_iterator{}; entry.increment(error)) {
      is_truncated_ = --budget == 0;
      if (is_truncated_) break;
      const std::string name = entry->path().filename();
      std::error_code ignored;
      if (name.starts_with('.') || name == "CMakeFiles") continue;
      if (!entry->is_symlink(ignored) && entry->is_directory(ignored)) {
        directories.push_back(entry->path());
      } else if (get_language(name) != Language::other && entry->is_regular_file(ignored)) {
        files_.push_back(entry->is_symlink(ignored) ? get_canonical_path(entry->path())
                                                    : entry->path());
        files_by_name_.emplace(name, files_.back());
      }
    }
  }
  std::ranges::sort(files_);
  files_.erase(std::unique(files_.begin(), files_.end()), files_.end());
  return files_;
}

const std::vector<std::string>& SourceTree::locate_file(const std::string& recorded_path) {
  const auto [entry, is_new] = located_files_.try_emplace(recorded_path);
  std::vector<std::string>& best = entry->second;
  if (!is_new || !root_ || get_language(recorded_path) == Language::other) return best;
  const fs::path path = fs::path{recorded_path}.lexically_normal();
  if (path.is_absolute() && is_file(path) && contains_file(get_canonical_path(path)))
    return best = {get_canonical_path(path)};
  if (base::is_system_file(recorded_path)) return best;
  get_files();
  std::size_t max_length = 0;
  if (const auto direct_match = find_by_suffix(*root_, path)) {
    best = {get_canonical_path(*direct_match)};
    max_length = count_shared_suffix(get_relative_path(*direct_match), path);
  }
  const bool has_direct_match = !best.empty();
  const auto [first, last] = files_by_name_.equal_range(path.filename());
  for (auto file = first; file != last; ++file) {
    const std::size_t length = count_shared_suffix(get_relative_path(file->second), path);
    if (length > max_length) {
      best = {file->second};
      max_length = length;
    } else if (length == max_length && !has_direct_match &&
               !std::ranges::contains(best, file->second)) {
      best.push_back(file->second);
    }
  }
  std::erase_if(
      best, [&](const std::string& file) { return !has_traced_functions(recorded_path, file); });
  return best;
}

// In a guessed directory, a matching file name is not sufficient: `file` must also contain three
// quarters of the traced function names. Macros may generate the others.
bool SourceTree::has_traced_functions(const std::string& recorded_path, const std::string& file) {
  const auto names = traced_functions_.find(recorded_path);
  if (names == traced_functions_.end() || get_language(file) == Language::fortran) return true;
  const auto words = collect_identifiers(get_text(file).value_or(""));
  const auto absent_count = std::ranges::count_if(names->second, [&](const std::string& name) {
    const auto parts = collect_identifiers(name);
    return !parts.empty() && !name.starts_with('_') && !name.starts_with("operator") &&
           !words.contains(*parts.begin());
  });
  return absent_count * 4 <= std::ssize(names->second);
}

bool SourceTree::contains_file(const std::string& file) const {
  return root_ && is_below(file, *root_);
}

std::string SourceTree::get_relative_path(const std::string& file) const {
  return contains_file(file) ? fs::path{file}.lexically_relative(*root_).string() : file;
}

const std::optional<std::string>& SourceTree::get_text(const std::string& file) {
  const auto [entry, is_new] = texts_.try_emplace(file);
  if (is_new) entry->second = read_file(file);
  return entry->second;
}

void SourceTree::build_index() {
  if (std::exchange(is_indexed_, true)) return;
  for (const std::string& file : get_files()) {
    if (get_language(file) == Language::fortran) continue;
    const Outline file_outline = scan_outline(read_file(file).value_or(""));
    for (const std::string& name : file_outline.functions) definitions_[name].insert(file);
    for (const std::string& header : file_outline.includes)
      includers_[fs::path{header}.filename()].insert(file);
    if (file_outline.has_unconditional_main) unconditional_mains_.insert(file);
    mpi_guard_macros_.insert(file_outline.mpi_guard_macros.begin(),
                             file_outline.mpi_guard_macros.end());
  }
}

const std::set<std::string>& SourceTree::find_files_defining(const std::string& name) {
  build_index();
  return definitions_[name.starts_with("operator") ? "operator"
                                                   : name.substr(name.starts_with('~') ? 1 : 0)];
}

bool SourceTree::has_unconditional_main(const std::string& file) {
  build_index();
  return unconditional_mains_.contains(file);
}

const std::vector<std::string>& SourceTree::find_files_naming(const std::string& name) {
  if (files_by_identifier_) return (*files_by_identifier_)[name];
  build_index();
  auto& files_by_identifier = files_by_identifier_.emplace();
  for (const std::string& file : get_files()) {
    std::string content = read_file(file).value_or("");
    if (get_language(file) == Language::fortran) absl::AsciiStrToLower(&content);
    for (const std::string& word : collect_identifiers(content)) {
      if (definitions_.contains(word) || definitions_.contains(word + "_"))
        files_by_identifier[word].push_back(file);
    }
  }
  return files_by_identifier[name];
}

std::vector<std::string> SourceTree::find_units_including(const std::string& header) {
  build_index();
  std::vector<std::string> reached_files{header};
  std::set<std::string> visited{header};
  for (std::size_t next = 0; next < reached_files.size(); ++next) {
    for (const std::string& file : includers_[fs::path{reached_files[next]}.filename()]) {
      if (visited.insert(file).second) reached_files.push_back(file);
    }
  }
  std::erase_if(reached_files, [&](const std::string& file) {
    return !is_translation_unit(file) || file == header;
  });
  return reached_files;
}

const std::set<std::string>& SourceTree::get_mpi_guard_macros() {
  build_index();
  return mpi_guard_macros_;
}

bool SourceTree::contains_text(std::string_view text) {
  return std::ranges::any_of(get_files(), [&](const std::string& file) {
    return this->get_text(file).value_or("").contains(text);
  });
}

}  // namespace kappa::source_mapper
