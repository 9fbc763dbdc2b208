// The output directory of a recording.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "recorder/archive/coverage_gaps.h"

namespace kappa::recorder {

class TraceDirectory {
 public:
  explicit TraceDirectory(std::filesystem::path path);
  /// `trace` is the directory or its anchor file.
  static TraceDirectory from_trace_path(const std::filesystem::path& trace) {
    return TraceDirectory{trace.filename() == "traces.otf2" ? trace.parent_path() : trace};
  }

  const std::filesystem::path& get_path() const { return path_; }
  std::filesystem::path get_anchor_path() const { return path_ / "traces.otf2"; }
  const std::filesystem::path& get_records_path() const { return records_; }
  /// Returns the path of the file `rank`.`extension`, which belongs to the `kappa record` of that
  /// launcher rank.
  std::filesystem::path get_launch_file(unsigned rank, std::string_view extension) const;

  bool has_archive() const;
  /// Exists while the records are to replace the archive, which stays until they are finished.
  std::filesystem::path get_replace_marker() const { return records_ / "replace"; }
  /// Renames the records of an unfinished run, so that a new run can use the directory. They are
  /// deleted once the new run has an archive.
  void back_up_records() const;
  /// Undoes `back_up_records`, unless there are newer records.
  void restore_previous_records() const;
  /// Removes the records, and restores the previous ones.
  void discard_records() const;
  /// Returns whether a `kappa record` holds the lock on its settings file.
  bool has_recorder() const;
  /// Returns whether its `kappa record` or a recorded process is alive. May block for 0.5 s.
  bool is_running() const;
  /// Requests a snapshot of each process, sets the monitors' poll interval to `interval_ns`, and
  /// returns the request's number. Throws InputError.
  std::uint64_t request_snapshots(std::uint64_t interval_ns) const;

  using Ending = CommandExit;
  /// Writes the archive and removes the records. Returns false, and keeps an older trace, if they
  /// hold no process, or only one that failed before any parallel work.
  bool convert_records(Ending command_exit) const;

 private:
  std::filesystem::path get_previous_records() const;
  bool would_lose_trace(const Job& job, Ending command_exit) const;

  std::filesystem::path path_;
  std::filesystem::path records_;
};

/// An advisory lock on a file, held until this is destroyed or the process ends.
class FileLock {
 public:
  /// If `is_blocking`, waits until the lock on `file` is free.
  FileLock(const std::filesystem::path& file, bool is_blocking);
  FileLock(const FileLock&) = delete;
  ~FileLock();
  /// Also false if the file system does not support locks.
  bool is_held_elsewhere() const { return held_elsewhere_; }

 private:
  int descriptor_;
  bool held_elsewhere_ = false;
};

/// Atomically replaces `file` with `bytes`. Only its owner may write to it. Throws InputError.
void write_file_atomically(const std::filesystem::path& file, std::string_view bytes);
template <class Value>
void write_value_atomically(const std::filesystem::path& file, const Value& value) {
  write_file_atomically(file, {reinterpret_cast<const char*>(&value), sizeof value});
}

/// Stores the absolute form of `path` in `text`. Throws InputError if it does not fit.
void set_path(PathBuffer& text, const std::filesystem::path& path);

/// Prints "kappa: " and `message` to standard error.
void print_message(std::string_view message);

/// Returns the nanoseconds since the Unix epoch.
std::uint64_t get_real_ns();

}  // namespace kappa::recorder
