#include "tests/pipeline/run_kappa.h"

#include <sys/wait.h>

#include "base/temporary_directory.h"
#include "tests/support/damage.h"

namespace kappa::pipeline {
namespace {

std::string quote_argument(const std::filesystem::path& path) {
  std::string text = "'";
  for (const char character : path.string())
    text += character == '\'' ? "'\\''" : std::string{character};
  return text + "' ";
}

ProcessResult run_shell_command(const std::string& command) {
  const base::TemporaryDirectory directory;
  const auto out = directory.get_path() / "out", err = directory.get_path() / "err";
  const int status = std::system(
      (command + " </dev/null >" + quote_argument(out) + "2>" + quote_argument(err)).c_str());
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, read_file_bytes(out), read_file_bytes(err)};
}

}  // namespace

ProcessResult run_analyze(const std::filesystem::path& trace, const std::string& options,
                          const std::string& launcher) {
  return run_shell_command(launcher + " " + quote_argument(KAPPA_BINARY_DIR "/bin/kappa") +
                           "analyze --format json " + quote_argument(trace) + options);
}

Json analyze_to_json(const std::filesystem::path& trace, const std::string& options,
                     const std::string& launcher) {
  const ProcessResult result = run_analyze(trace, options, launcher);
  REQUIRE_MESSAGE(result.status == 0, result.err);
  return Json::parse(result.out);
}

void generate_trace(const std::string& size, const std::filesystem::path& directory) {
  REQUIRE(run_shell_command(quote_argument(KAPPA_BINARY_DIR "/bin/kappa-generate") + size + " " +
                            quote_argument(directory))
              .status == 0);
}

std::vector<std::filesystem::path> list_reference_cases(const std::string& producer) {
  std::vector<std::filesystem::path> cases{
      std::filesystem::directory_iterator{KAPPA_SOURCE_DIR "/tests/reference/" + producer}, {}};
  std::ranges::sort(cases);
  REQUIRE(cases.size() >= 4);
  return cases;
}

std::string join_call_path(const Json& call_path) {
  std::string text;
  for (const Json& name : call_path) text += (text.empty() ? "" : "/") + name.get<std::string>();
  return text.empty() ? "(outside main)" : text;
}

std::map<std::string, double> sum_by_path(const Json& entries, const std::string& field_name) {
  std::map<std::string, double> sums;
  for (const Json& entry : entries)
    sums[join_call_path(entry.at("call_path"))] += entry.at(field_name).get<double>();
  return sums;
}

double get_wait_time(const Json& report, const std::string& kind) {
  return report.at("waits").contains(kind) ? report["waits"][kind].at("lost_s").get<double>() : 0;
}

}  // namespace kappa::pipeline
