// A snapshot of a running job, as `kappa watch` shows it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace kappa::recorder {

struct LiveFrame {
  std::string name;
  std::string file;  // of the current line; for a call, of its call site
  int line = 0;
  std::uint64_t calls = 0;  // a lower bound for a function that is known only from unwinding
  double inclusive_s = 0;
  double exclusive_s = 0;
  std::vector<std::uint64_t> counts;  // inclusive
};

struct LiveLocation {
  std::uint32_t rank = 0;
  std::uint32_t thread = 0;
  std::string host;
  std::string state;  // computing, mpi, waiting (in any other call), idle, exited or silent
  double in_call_s = 0;
  double mpi_share = 0;  // since the last sample, or since the start
  std::vector<std::uint32_t> waiting_for;
  std::vector<LiveFrame> stack;  // outermost first
};

struct LiveSample {
  double elapsed_s = 0;
  std::uint32_t ranks = 0;
  bool paused = false;
  std::vector<std::string> counters;
  std::vector<LiveLocation> locations;
  std::vector<std::vector<std::uint32_t>> deadlocks;  // the ranks of each cycle
  std::string stuck;                                  // one sentence per line
};

/// Returns `sample` as one line of JSON, without a line break.
std::string format_live_json(const LiveSample& sample);
/// Formats `sample` with one table for each distinct stack. Groups that do not fit in `rows` lines
/// are only counted. `colour` enables terminal escape codes.
std::string format_live_text(const LiveSample& sample, std::size_t rows, bool colour);

}  // namespace kappa::recorder
