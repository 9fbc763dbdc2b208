#include "cli/output.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "base/input_error.h"
#include "cli/protected_inputs.h"

namespace kappa::cli {

namespace fs = std::filesystem;

namespace {

/// The paths of the temporary files that the signal handler must remove. An export writes three
/// files at once.
std::array<std::atomic<const char*>, 3> named_temporaries;

void remove_temporaries_and_reraise(int signal) {
  for (const std::atomic<const char*>& temporary : named_temporaries) {
    if (const char* name = temporary.load()) unlink(name);
  }
  std::raise(signal);
}

void replace_named_temporary(const char* old_name, const char* new_name) {
  for (std::atomic<const char*>& temporary : named_temporaries) {
    if (const char* expected = old_name; temporary.compare_exchange_strong(expected, new_name))
      return;
  }
}

void register_signal_cleanup(const char* name) {
  replace_named_temporary(nullptr, name);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction action{};
    if (sigaction(signal, nullptr, &action) != 0 || action.sa_handler != SIG_DFL) continue;
    action.sa_handler = remove_temporaries_and_reraise;
    action.sa_flags = SA_RESETHAND;
    sigaction(signal, &action, nullptr);
  }
}

}  // namespace

Output::Output(const std::optional<fs::path>& path) {
  if (!path || *path == "-" || *path == "/dev/stdout") return;
  protect_by_type(path);
  path_ = *path;
  std::error_code ignored;
  const fs::file_status status = fs::status(path_, ignored);
  if (fs::exists(status) && !fs::is_regular_file(status)) {  // a pipe or a device
    stream_ = std::fopen(path_.c_str(), "we");
    if (stream_ == nullptr) throw_write_error();
  } else {
    if (fs::exists(status)) path_ = fs::canonical(path_);  // replace a symbolic link's target
    // Check now that the path is writable, but keep no temporary file during the analysis.
    open_temporary();
    discard_temporary();
  }
}

Output::~Output() { discard_temporary(); }

void Output::discard_temporary() {
  if (stream_ != nullptr && stream_ != stdout) std::fclose(std::exchange(stream_, nullptr));
  if (std::exchange(is_temporary_linked_, false)) unlink(temporary_path_.c_str());
  replace_named_temporary(temporary_path_.c_str(), nullptr);
}

// Prefers O_TMPFILE, which leaves nothing behind however the process ends. NFS and Lustre do not
// support it.
void Output::open_temporary() {
  const fs::path directory = fs::absolute(path_).parent_path();
  temporary_path_ = directory / fmt::format(".kappa-{}-{}.part", getpid(), fmt::ptr(this));
  struct stat old_status{};
  const bool target_exists = stat(path_.c_str(), &old_status) == 0;
  if (target_exists && access(path_.c_str(), W_OK) != 0) throw_write_error();
  int file = open(directory.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
  if (file < 0) {
    file = open(temporary_path_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666);
    if (file < 0) throw_write_error();
    is_temporary_linked_ = true;
    register_signal_cleanup(temporary_path_.c_str());
  }
  if (target_exists) {
    // Only root may change the owner, but a member of the file's group may keep the group.
    if (fchown(file, old_status.st_uid, old_status.st_gid) != 0)
      std::ignore = fchown(file, -1, old_status.st_gid);
    fchmod(file, old_status.st_mode & 0777);
  }
  stream_ = fdopen(file, "w");
  if (stream_ == nullptr) throw_write_error();
}

void Output::commit_temporary() {
  if (!is_temporary_linked_) {
    const std::string open_file = fmt::format("/proc/self/fd/{}", fileno(stream_));
    if (linkat(AT_FDCWD, open_file.c_str(), AT_FDCWD, temporary_path_.c_str(), AT_SYMLINK_FOLLOW) !=
        0) {
      throw_write_error();
    }
    is_temporary_linked_ = true;
  }
  if (std::fclose(std::exchange(stream_, nullptr)) != 0) throw_write_error();
  if (std::rename(temporary_path_.c_str(), path_.c_str()) != 0) throw_write_error();
  is_temporary_linked_ = false;
}

void Output::write_text(std::string_view text) {
  if (stream_ == nullptr) open_temporary();
  if (std::fwrite(text.data(), 1, text.size(), stream_) != text.size()) throw_write_error();
}

void Output::commit_output() {
  if (stream_ == nullptr) open_temporary();
  if (std::fflush(stream_) != 0) throw_write_error();
  if (!temporary_path_.empty()) commit_temporary();
}

bool Output::is_colour_enabled() const {
  const char* no_colour = std::getenv("NO_COLOR");
  const char* terminal = std::getenv("TERM");
  return stream_ != nullptr && isatty(fileno(stream_)) != 0 &&
         (no_colour == nullptr || *no_colour == '\0') &&
         (terminal == nullptr || std::string_view{terminal} != "dumb");
}

void Output::throw_write_error() const {
  throw base::InputError{fmt::format("cannot write {}: {}",
                                     path_.empty() ? "to standard output" : path_.string(),
                                     std::strerror(errno))};
}

void write_output(const std::optional<fs::path>& path, std::string_view text) {
  Output output{path};
  output.write_text(text);
  output.commit_output();
}

}  // namespace kappa::cli
