// The control files of a run, which both the recorder and kappa-monitor read.
#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "recorder/preload/system.h"

namespace kappa::recorder {

/// Reads the file `name` of the records directory into `value`. Leaves `value` unchanged if the
/// file is missing, is too short or belongs to another user.
template <class Value>
void read_control_file(const Settings& settings, std::string_view name, Value& value) {
  const File file{FixedString{settings.records_directory.data(), "/", name}.c_str(), O_RDONLY};
  struct stat status{};
  Value contents{};
  if (file && fstat(file.get_descriptor(), &status) == 0 && status.st_uid == geteuid() &&
      file.read_at(&contents, sizeof contents) == sizeof contents) {
    value = contents;
  }
}

/// Returns the time from the start of the run to `real_ns`, or 0 if that is earlier.
inline Word get_elapsed_ns(const Settings& settings, Word real_ns) {
  return real_ns > settings.start_real_ns ? real_ns - settings.start_real_ns : 0;
}

/// Returns whether tracing is paused at `real_ns`: by a watcher, by the window, or for lack of
/// space.
inline bool is_run_paused(const Settings& settings, Word real_ns) {
  Control control;
  read_control_file(settings, "control", control);
  if (access(FixedString{settings.records_directory.data(), "/full"}.c_str(), F_OK) == 0)
    return true;
  if (control.tracing != Control::Tracing::as_started) {
    return control.tracing == Control::Tracing::paused;
  }
  const Word elapsed_ns = get_elapsed_ns(settings, real_ns);
  return elapsed_ns < settings.window_begin_ns || elapsed_ns >= settings.window_end_ns;
}

}  // namespace kappa::recorder
