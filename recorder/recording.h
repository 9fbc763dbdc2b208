// Runs a command under the recorder, and turns what it recorded into an OTF2 archive.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace kappa::recorder {

struct RecordOptions {
  std::vector<std::string> command;
  std::filesystem::path library_directory;         // contains the recorder's libraries
  std::optional<std::filesystem::path> directory;  // by default, the first free kappa-trace[-N]
  std::optional<std::filesystem::path> scratch_directory;
  std::vector<std::filesystem::path> binary_copies;  // files, or directories of them
  bool replace = false;
  bool output_to_stderr = false;  // the command's standard output
  std::uint64_t max_bytes = 0;
  double sample_period_s = 0.004;  // 0 for no samples
  std::vector<std::string> counters;
  bool paused = false;
  double window_begin_s = 0;
  std::optional<double> window_end_s;
};

struct RecordResult {
  int status = 0;  // the command's, or 128 plus the signal that ended it
  /// The anchor file. Empty if nothing was recorded, and on all ranks but the first inside a
  /// launcher.
  std::optional<std::filesystem::path> trace;
};

/// Runs `options.command` under the recorder, and writes the archive. Prints its messages to
/// standard error. Throws InputError only before the command has started.
RecordResult record_program(const RecordOptions& options);

/// If `trace` is the directory or anchor file of a recording whose `kappa record` was killed,
/// writes the archive from the records. Otherwise does nothing. Throws InputError for a run in
/// progress.
void finish_recording(const std::filesystem::path& trace);

}  // namespace kappa::recorder
