#include "source-mapper/frontend/builds/directory_mirror.h"

#include <absl/strings/str_replace.h>

#include <fstream>

namespace kappa::source_mapper {

namespace fs = std::filesystem;

namespace {

constexpr std::uintmax_t max_copied_file_bytes = 256U << 20;

bool is_worth_copying(const fs::directory_entry& entry) {
  const fs::path extension = entry.path().extension();
  if (!entry.is_regular_file() || extension == ".evt") return false;
  return entry.file_size() <= max_copied_file_bytes || extension == ".a" || extension == ".so";
}

}  // namespace

fs::path DirectoryMirror::get_mirrored_path(const fs::path& original) const {
  return root_.get_path() / original.relative_path();
}

std::string DirectoryMirror::restore_paths(const std::string& text) const {
  return absl::StrReplaceAll(text, {{root_.get_path().string(), ""}});
}

void DirectoryMirror::add_directory(const fs::path& original) {
  if (!directories_.insert(original).second) return;
  const fs::path mirrored = get_mirrored_path(original);
  if (original.has_relative_path()) {
    add_directory(original.parent_path());
    if (fs::is_symlink(mirrored)) fs::remove(mirrored);
    fs::create_directory(mirrored);
  }
  std::error_code ignored;  // an ancestor may be unreadable, and `original` may not exist
  for (const auto& entry : fs::directory_iterator{original, ignored})
    fs::create_symlink(entry.path(), mirrored / entry.path().filename(), ignored);
}

void DirectoryMirror::write_file(const fs::path& original, const std::string& text) {
  add_directory(original.parent_path());
  const fs::path mirrored = get_mirrored_path(original);
  fs::remove(mirrored);
  if (!(std::ofstream{mirrored, std::ios::binary} << text << std::flush))
    throw fs::filesystem_error{"cannot write", mirrored, {errno, std::generic_category()}};
}

void DirectoryMirror::copy_directory(const fs::path& original) {
  add_directory(original.parent_path());
  const fs::path mirrored = get_mirrored_path(original);
  fs::remove_all(mirrored);
  fs::create_directory(mirrored);
  directories_.insert(original);
  for (fs::recursive_directory_iterator entry{original,
                                              fs::directory_options::skip_permission_denied};
       entry != fs::recursive_directory_iterator{}; ++entry) {
    const fs::path& path = entry->path();
    const fs::path copy = get_mirrored_path(path);
    std::error_code error;
    if (path == root_.get_path() || path.filename() == ".git") {
      entry.disable_recursion_pending();
      fs::create_symlink(path, copy);
    } else if (entry->is_symlink()) {
      const fs::path target = fs::read_symlink(path);
      const bool is_internal = target.string().starts_with((original / "").string());
      fs::create_symlink(is_internal ? get_mirrored_path(target) : target, copy);
    } else if (entry->is_directory()) {
      fs::create_directory(copy);
      directories_.insert(path);
    } else if (!is_worth_copying(*entry)) {
      fs::create_symlink(path, copy);
    } else if (fs::copy_file(path, copy, error)) {
      fs::last_write_time(copy, entry->last_write_time());
    } else if (error != std::errc::permission_denied) {
      throw fs::filesystem_error{"cannot copy", path, error};
    }
  }
}

}  // namespace kappa::source_mapper
