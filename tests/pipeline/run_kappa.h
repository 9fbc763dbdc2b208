// Runs the built programs as a user does.
#pragma once

#include <doctest/doctest.h>

#include <filesystem>
#include <map>
#include <nlohmann/json.hpp>
#include <string>

namespace kappa::pipeline {

using Json = nlohmann::json;

struct ProcessResult {
  int status;
  std::string out, err;
};

/// `launcher` is shell text that comes before the program, and `options` comes after the trace.
ProcessResult run_analyze(const std::filesystem::path& trace, const std::string& options = "",
                          const std::string& launcher = "");
/// Like `run_analyze`, but requires status 0 and returns the parsed report.
Json analyze_to_json(const std::filesystem::path& trace, const std::string& options = "",
                     const std::string& launcher = "");
/// Runs kappa-generate into `directory`. `size` is "SHAPE RANKS EVENTS".
void generate_trace(const std::string& size, const std::filesystem::path& directory);

/// Returns the sorted directories of tests/reference/`producer`.
std::vector<std::filesystem::path> list_reference_cases(const std::string& producer);

/// Joins the region names of `call_path` with "/".
std::string join_call_path(const Json& call_path);
/// Sums the field `field_name` of `entries` by call path.
std::map<std::string, double> sum_by_path(const Json& entries, const std::string& field_name);
/// Returns the lost seconds of wait kind `kind` in `report`, or 0.
double get_wait_time(const Json& report, const std::string& kind);

/// Matches within 0.05 ms, which allows for the cost of a TraceBuilder's MPI calls.
inline doctest::Approx approx_seconds(double seconds) {
  return doctest::Approx(seconds).epsilon(5e-5);
}

}  // namespace kappa::pipeline
