#include "trace-reader/archive.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <fstream>
#include <span>
#include <vector>

#include "base/input_error.h"

namespace kappa::trace_reader {

namespace {

namespace fs = std::filesystem;

constexpr char end_of_file_record = 2;
constexpr char end_of_buffer_record = 1;

[[noreturn]] void throw_input_error(const fs::path& file, std::string_view cause) {
  throw base::InputError{fmt::format("{}: {}", file.string(), cause)};
}

bool has_anchor_magic(const fs::path& file) {
  std::array<char, 7> header{};
  std::ifstream{file, std::ios::binary}.read(header.data(), header.size());
  return std::memcmp(header.data() + 2, "OTF2", 5) == 0;
}

/// Returns the regular files in `directory` that satisfy `predicate`, sorted by name.
template <class Predicate>
std::vector<fs::path> list_files(const fs::path& directory, Predicate predicate) {
  std::vector<fs::path> files;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator{directory, error}) {
    if (entry.is_regular_file(error) && predicate(entry.path())) files.push_back(entry.path());
  }
  std::ranges::sort(files);
  return files;
}

fs::path find_anchor(const fs::path& input_path) {
  std::error_code error;
  const fs::file_status status = fs::status(input_path, error);
  if (error)
    throw_input_error(input_path,
                      error.message() + ". Give an OTF2 anchor file, or its directory.");
  if (fs::is_directory(status)) {
    const std::vector<fs::path> anchors = list_files(input_path, has_anchor_magic);
    if (anchors.size() > 1) {
      throw_input_error(
          input_path,
          fmt::format("this directory holds several traces, such as {} and {}. Name one.",
                      anchors[0].filename().string(), anchors[1].filename().string()));
    }
    if (!anchors.empty()) return anchors[0];
    if (fs::exists(input_path / "traces.otf2", error))
      return find_anchor(input_path / "traces.otf2");
    throw_input_error(input_path, "this directory holds no OTF2 anchor file, such as traces.otf2.");
  }
  if (!fs::is_regular_file(status))
    throw_input_error(input_path, "this is not a file or a directory.");
  if (!std::ifstream{input_path})
    throw_input_error(input_path, fmt::format("cannot read it: {}.", std::strerror(errno)));
  if (fs::file_size(input_path) == 0)
    throw_input_error(input_path, "the file is empty. The run may not have finished.");
  if (!has_anchor_magic(input_path)) {
    throw_input_error(
        input_path,
        "this is not an OTF2 anchor file. Give the trace's .otf2 file, or its directory.");
  }
  return input_path;
}

/// Returns the path of the definitions file without ".def". It differs from the anchor's if that
/// was renamed or is a symbolic link.
fs::path find_stem(const fs::path& anchor) {
  const fs::path canonical_path = fs::canonical(anchor);
  for (const fs::path& stem : {fs::absolute(anchor).replace_extension(),
                               fs::path{canonical_path}.replace_extension(), canonical_path}) {
    if (fs::exists(stem.string() + ".def")) return stem;
  }
  const std::vector<fs::path> candidates =
      list_files(canonical_path.parent_path(), [&](fs::path file) {
        return file.extension() == ".def" && !fs::exists(file.replace_extension(".otf2"));
      });
  if (candidates.size() != 1) {
    throw_input_error(
        anchor, fmt::format("its definitions file, {}.def, is missing. Copy the trace's whole "
                            "directory, not the anchor alone.",
                            anchor.stem().string()));
  }
  return fs::path{candidates[0]}.replace_extension();
}

Reader open_reader(const fs::path& anchor) {
  static const auto previous_callback =
      OTF2_Error_RegisterCallback([](void*, const char*, std::uint64_t, const char*,
                                     OTF2_ErrorCode code, const char*, va_list) { return code; },
                                  nullptr);
  static_cast<void>(previous_callback);
  Reader reader{OTF2_Reader_Open(anchor.c_str())};
  if (reader && OTF2_Reader_SetSerialCollectiveCallbacks(reader.get()) != OTF2_SUCCESS) return {};
  return reader;
}

std::string take_c_string(char* text) {
  const std::unique_ptr<char, decltype(&std::free)> owner{text, std::free};
  return text != nullptr ? text : "";
}

}  // namespace

FileState get_file_state(const fs::path& file) {
  std::ifstream stream{file, std::ios::binary | std::ios::ate};
  if (!stream || stream.tellg() <= 0) return FileState::missing;
  const auto size = std::min<std::streamoff>(stream.tellg(), 4);
  std::string suffix(size, '\0');
  stream.seekg(-size, std::ios::end).read(suffix.data(), size);
  suffix.erase(suffix.find_last_not_of("\r\n") + 1);  // tools for text may have added a line end
  return suffix.ends_with(std::string{end_of_file_record, end_of_buffer_record})
             ? FileState::complete
             : FileState::truncated;
}

Archive::Archive(const fs::path& input_path)
    : anchor_{find_anchor(input_path)}, stem_{find_stem(anchor_)} {
  if (stem_.string() + ".otf2" != fs::absolute(anchor_).string()) {
    alias_directory_ = std::make_unique<base::TemporaryDirectory>();
    link_global_files(alias_directory_->get_path());
    fs::create_directory_symlink(stem_, alias_directory_->get_path() / "traces");
  }
  const Reader reader = open_archive();
  OTF2_FileSubstrate substrate = OTF2_SUBSTRATE_POSIX;
  OTF2_Reader_GetFileSubstrate(reader.get(), &substrate);
  has_containers_ = substrate == OTF2_SUBSTRATE_SION;

  char* text = nullptr;
  if (OTF2_Reader_GetCreator(reader.get(), &text) == OTF2_SUCCESS) creator = take_c_string(text);
  std::uint32_t count = 0;
  char** names = nullptr;
  if (OTF2_Reader_GetPropertyNames(reader.get(), &count, &names) != OTF2_SUCCESS) return;
  for (const char* name : std::span{names, count}) {
    if (OTF2_Reader_GetProperty(reader.get(), name, &text) == OTF2_SUCCESS) {
      properties[name] = take_c_string(text);
    }
  }
  std::free(names);
}

fs::path Archive::get_global_definitions_path() const { return fs::path{stem_} += ".def"; }

fs::path Archive::get_location_file(OTF2_LocationRef location, std::string_view suffix) const {
  return stem_ / fmt::format("{}.{}", location, suffix);
}

void Archive::link_global_files(const fs::path& directory) const {
  fs::create_symlink(fs::absolute(anchor_), directory / "traces.otf2");
  fs::create_symlink(get_global_definitions_path(), directory / "traces.def");
}

Reader Archive::open_archive() const {
  if (Reader reader =
          open_reader(alias_directory_ ? alias_directory_->get_path() / "traces.otf2" : anchor_))
    return reader;
  // The substrate follows the magic, five version bytes and two chunk sizes.
  constexpr std::streamoff substrate_offset = 28;
  if (std::ifstream{anchor_, std::ios::binary}.seekg(substrate_offset).get() ==
      OTF2_SUBSTRATE_SION) {
    throw_input_error(
        anchor_,
        "the trace is stored in SION containers, which this libotf2 cannot read. Build Kappa "
        "against a libotf2 with SIONlib, or record with SCOREP_TRACING_USE_SION=false.");
  }
  throw_input_error(
      anchor_, "the anchor file is damaged, or of an OTF2 version that this libotf2 cannot read.");
}

// libotf2 takes a short read for a whole chunk, and decodes whatever its buffer held before.
Reader Archive::open_repaired_copy(OTF2_LocationRef location,
                                   const base::TemporaryDirectory& directory) const {
  link_global_files(directory.get_path());
  const fs::path events =
      directory.get_path() / "traces" / get_location_file(location, "evt").filename();
  fs::create_directory(events.parent_path());
  fs::create_symlink(get_location_file(location, "def"),
                     fs::path{events}.replace_extension(".def"));
  std::ofstream{events, std::ios::binary}
      << std::ifstream{get_location_file(location, "evt"), std::ios::binary}.rdbuf()
      << std::string(1 << 16, end_of_file_record);
  return open_reader(directory.get_path() / "traces.otf2");
}

}  // namespace kappa::trace_reader
