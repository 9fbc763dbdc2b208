#include "cli/rewrite_files.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <memory>
#include <vector>

#include "base/input_error.h"
#include "source-mapper/frontend/source_tree.h"

namespace kappa::cli {

namespace {

namespace fs = std::filesystem;

volatile std::sig_atomic_t deferred_signal = 0;

/// Delays the signals that end the process until its destruction. A signal mask would not do, since
/// the analysis' other threads would take them.
class SignalDeferral {
 public:
  SignalDeferral() {
    for (const int number : {SIGHUP, SIGINT, SIGQUIT, SIGTERM}) {
      handlers_.emplace_back(
          number, std::signal(number, [](int signal_number) { deferred_signal = signal_number; }));
    }
    handlers_.emplace_back(SIGXFSZ, std::signal(SIGXFSZ, SIG_IGN));  // the write fails instead
  }
  SignalDeferral(const SignalDeferral&) = delete;
  SignalDeferral& operator=(const SignalDeferral&) = delete;
  ~SignalDeferral() {
    for (const auto& [number, handler] : handlers_) std::signal(number, handler);
    if (deferred_signal != 0) std::raise(deferred_signal);
  }

 private:
  std::vector<std::pair<int, void (*)(int)>> handlers_;
};

struct OpenFile {
  const FileRewrite* rewrite;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> stream;

  /// Returns false, with errno set, on failure.
  bool write_from_offset(std::string_view text, std::size_t offset) const {
    while (offset < text.size()) {
      const ssize_t count = pwrite(fileno(stream.get()), text.data() + offset, text.size() - offset,
                                   static_cast<off_t>(offset));
      if (count < 0) return false;
      offset += static_cast<std::size_t>(count);
    }
    return true;
  }
  bool replace_content(std::string_view text) const {
    return write_from_offset(text, 0) && ftruncate(fileno(stream.get()), std::ssize(text)) == 0 &&
           (fsync(fileno(stream.get())) == 0 || errno == EINVAL);
  }
};

std::vector<OpenFile> open_files(std::span<const FileRewrite> rewrites) {
  std::vector<OpenFile> files;
  for (const FileRewrite& rewrite : rewrites) {
    const std::string name = rewrite.path.string();
    if (fs::canonical(rewrite.path) != rewrite.path ||
        source_mapper::read_file(rewrite.path) != rewrite.old_text) {
      throw base::InputError{
          fmt::format("{} changed while it was being analysed. Nothing was written.", name)};
    }
    for (const OpenFile& other : files) {
      if (fs::equivalent(other.rewrite->path, rewrite.path) &&
          other.rewrite->new_text != rewrite.new_text) {
        throw base::InputError{
            fmt::format("{} and {} are one file with different patches. Nothing was written.",
                        other.rewrite->path.string(), name)};
      }
    }
    files.push_back({&rewrite, {std::fopen(name.c_str(), "r+e"), std::fclose}});
    if (!files.back().stream) {
      throw base::InputError{
          fmt::format("cannot write {}: {}. Nothing was written.", name, std::strerror(errno))};
    }
  }
  return files;
}

/// Restores all `files` after a write to `failed_file` has set errno, and throws InputError.
[[noreturn]] void restore_and_throw(const std::vector<OpenFile>& files,
                                    const OpenFile& failed_file) {
  std::string message =
      fmt::format("cannot write {}: {}.", failed_file.rewrite->path.string(), std::strerror(errno));
  bool all_restored = true;
  for (const OpenFile& file : files) {
    const FileRewrite& rewrite = *file.rewrite;
    if (source_mapper::read_file(rewrite.path) == rewrite.old_text) continue;
    // Shortening comes first, since it frees the blocks that the write may need.
    if (ftruncate(fileno(file.stream.get()), std::ssize(rewrite.old_text)) == 0 &&
        (source_mapper::read_file(rewrite.path) == rewrite.old_text ||
         file.replace_content(rewrite.old_text))) {
      continue;
    }
    all_restored = false;
    message += fmt::format(" {} could not be restored.", rewrite.path.string());
  }
  throw base::InputError{all_restored ? message + " Nothing was changed." : message};
}

}  // namespace

void rewrite_files(std::span<const FileRewrite> rewrites) {
  const std::vector<OpenFile> files = open_files(rewrites);
  const SignalDeferral deferral;
  // All files grow first, so that a full disk or a quota shows before any old byte is overwritten.
  for (const OpenFile& file : files) {
    if (!file.write_from_offset(file.rewrite->new_text, file.rewrite->old_text.size()))
      restore_and_throw(files, file);
  }
  for (const OpenFile& file : files) {
    if (!file.replace_content(file.rewrite->new_text)) restore_and_throw(files, file);
  }
}

}  // namespace kappa::cli
