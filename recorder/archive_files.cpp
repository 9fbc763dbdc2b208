#include "recorder/archive_files.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <fstream>

#include "base/input_error.h"
#include "recorder/archive/records.h"

namespace kappa::recorder {
namespace {

namespace fs = std::filesystem;

bool is_location_file(const fs::path& file) {
  const fs::path extension = file.extension();
  return (extension == ".evt" || extension == ".def" || extension == ".snap") &&
         std::ranges::all_of(file.stem().string(), absl::ascii_isdigit) && is_otf2_file(file);
}

[[noreturn]] void throw_not_replaceable(const fs::path& file) {
  throw base::InputError{fmt::format(
      "{} is not a part of a trace, and a trace needs its name. Move it, or record to another "
      "directory",
      file.string())};
}

/// A tracer that was killed leaves empty files.
void check_file_replaceable(const fs::path& file) {
  if (!fs::exists(file) || is_otf2_file(file)) return;
  if (!fs::is_regular_file(file) || !fs::is_empty(file)) throw_not_replaceable(file);
}

}  // namespace

bool is_otf2_file(const fs::path& file) {
  // A chunk header, and then the mark of either byte order.
  std::array<char, 2> header{};
  if (std::error_code ignored; fs::is_regular_file(file, ignored)) {
    std::ifstream{file, std::ios::binary}.read(header.data(), header.size());
  }
  return header[0] == 0x03 && (header[1] == 0x42 || header[1] == 0x23);
}

void check_archive_replaceable(const fs::path& directory) {
  check_file_replaceable(directory / "traces.otf2");
  check_file_replaceable(directory / "traces.def");
  const fs::path locations = directory / "traces";
  const bool is_usable = fs::is_symlink(locations)
                             ? is_otf2_file(directory / "traces.def")
                             : !fs::exists(locations) || fs::is_directory(locations);
  if (!is_usable) throw_not_replaceable(locations);
}

void remove_archive(const fs::path& directory) {
  const fs::path locations = directory / "traces";
  fs::remove(directory / "traces.otf2");
  if (fs::is_symlink(locations)) fs::remove(locations);  // its target may belong to another trace
  for (const fs::path& file : list_files(locations, "")) {
    if (is_location_file(file)) fs::remove(file);
  }
  if (is_otf2_file(directory / "traces.def")) fs::remove(directory / "traces.def");
}

void install_archive(const fs::path& source, const fs::path& directory) {
  check_archive_replaceable(directory);
  const fs::path locations = directory / "traces";
  const bool is_link = fs::is_symlink(locations);
  const std::vector<fs::path> new_files = list_files(source / "traces", "");
  for (const fs::path& file : new_files) {
    if (!is_link) check_file_replaceable(locations / file.filename());
  }
  remove_archive(directory);
  // Renaming over a directory fails unless it is empty.
  std::error_code error;
  fs::rename(source / "traces", locations, error);
  if (error) {
    for (const fs::path& file : new_files) fs::rename(file, locations / file.filename());
  }
  for (const char* name : {"traces.def", "traces.otf2"})
    fs::rename(source / name, directory / name);
}

}  // namespace kappa::recorder
