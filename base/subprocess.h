// Runs another program and collects what it prints.
#pragma once

#include <chrono>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace kappa::base {

struct ProcessRequest {
  std::vector<std::string> arguments;  // the first is the program's path; PATH is not searched
  std::filesystem::path directory;
  std::map<std::string, std::string> environment;  // added to this process's
  std::optional<std::chrono::seconds> timeout;     // after which its process group is killed
};

struct ProcessResult {
  int status = 0;      // as in a shell: 127 if it could not start, 128 + N after signal N
  std::string output;  // standard output and standard error, interleaved
};

/// Runs the process with an empty standard input, and waits for it. Thread-safe.
ProcessResult run_process(const ProcessRequest& request);

/// The executables called `name` in the absolute directories of PATH, in order.
std::vector<std::filesystem::path> find_executables(const std::string& name);

}  // namespace kappa::base
