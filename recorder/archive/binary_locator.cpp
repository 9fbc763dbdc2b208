#include "recorder/archive/binary_locator.h"

#include <fcntl.h>
#include <libelf.h>
#include <unistd.h>

#include <fstream>

#include "recorder/archive/records.h"
#include "recorder/format/elf_fingerprint.h"
#include "recorder/trace_directory.h"

namespace kappa::recorder {
namespace {

namespace fs = std::filesystem;

constexpr const char* copies_file_name = "binaries";  // holds null-terminated paths

std::optional<Word> read_fingerprint(const fs::path& file) {
  std::error_code error;
  if (!fs::is_regular_file(file, error)) return std::nullopt;
  elf_version(EV_CURRENT);
  const int descriptor = open(file.c_str(), O_RDONLY | O_CLOEXEC);
  const std::unique_ptr<Elf, int (*)(Elf*)> elf{elf_begin(descriptor, ELF_C_READ_MMAP, nullptr),
                                                elf_end};
  std::optional<Word> fingerprint;
  std::size_t segment_count = 0;
  if (const Elf64_Phdr* segments = elf64_getphdr(elf.get());
      segments != nullptr && elf_getphdrnum(elf.get(), &segment_count) == 0) {
    std::size_t size = 0;
    const char* data = elf_rawfile(elf.get(), &size);
    const std::string_view contents{data, size};
    fingerprint = compute_fingerprint({segments, segment_count}, [&](const Elf64_Phdr& segment) {
      return contents.substr(std::min<std::size_t>(segment.p_offset, size), segment.p_filesz);
    });
  }
  if (descriptor >= 0) close(descriptor);
  return fingerprint;
}

}  // namespace

void BinaryLocator::store_named_copies(const fs::path& records_directory,
                                       std::span<const fs::path> copies) {
  std::string text;
  for (const fs::path& copy : copies) text += fs::absolute(copy).string() + '\0';
  if (!text.empty()) write_file_atomically(records_directory / copies_file_name, text);
}

void BinaryLocator::add_named_copies(const fs::path& records_directory) {
  if (!records_directories_.insert(records_directory).second) return;
  std::ifstream in{records_directory / copies_file_name};
  for (std::string path; std::getline(in, path, '\0');) named_copies_.emplace_back(path);
}

std::optional<Word> BinaryLocator::get_fingerprint(const fs::path& file) {
  const auto [entry, is_new] = fingerprints_.try_emplace(file);
  if (is_new) entry->second = read_fingerprint(file);
  return entry->second;
}

std::optional<std::string> BinaryLocator::search_path(const fs::path& file_or_directory,
                                                      const fs::path& file_name, Word fingerprint) {
  std::error_code error;
  const std::vector<fs::path> files = fs::is_directory(file_or_directory, error)
                                          ? list_files(file_or_directory, "")
                                          : std::vector{file_or_directory};
  for (const fs::path& file : files) {
    if (fingerprint != 0 ? get_fingerprint(file) == fingerprint
                         : file.filename() == file_name && get_fingerprint(file)) {
      return file;
    }
  }
  return std::nullopt;
}

std::optional<std::string> BinaryLocator::locate_binary(const std::string& recorded_path,
                                                        Word fingerprint) {
  const fs::path file_name = fs::path{recorded_path}.filename();
  // A named copy comes first, since it may have the debugging information that the original lacks.
  for (const fs::path& copy : named_copies_) {
    if (auto file = search_path(copy, file_name, fingerprint)) return file;
  }
  if (auto file = search_path(recorded_path, file_name, fingerprint)) return file;
  const bool is_searchable = fingerprint != 0 && recorded_path.starts_with('/');
  return is_searchable ? search_path(".", file_name, fingerprint) : std::nullopt;
}

}  // namespace kappa::recorder
