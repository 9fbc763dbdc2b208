// Calls the pipeline in the test's own process.
#include "pipeline/pipeline.h"

#include <doctest/doctest.h>

#include "base/input_error.h"
#include "reports/formats/formats.h"
#include "tests/pipeline/run_kappa.h"

using namespace kappa;
using namespace kappa::pipeline;

namespace {

std::filesystem::path get_scorep_trace(const char* name) {
  return std::filesystem::path{KAPPA_SOURCE_DIR "/tests/reference/scorep"} / name;
}

std::string analyze_in_process(const std::filesystem::path& trace, unsigned jobs) {
  return reports::format_json_report(analyze_trace({.trace = trace, .jobs = jobs})->report);
}

}  // namespace

TEST_CASE("a report does not depend on earlier analyses in the same process") {
  const std::filesystem::path mpi_trace = get_scorep_trace("blocked_sender_chain");
  const std::filesystem::path hybrid_trace = get_scorep_trace("hybrid");

  const std::string first_report = analyze_in_process(mpi_trace, 1);
  const std::string hybrid_report = analyze_in_process(hybrid_trace, 2);
  CHECK_THROWS_AS(analyze_trace({.trace = hybrid_trace, .region = "nowhere"}), base::InputError);

  CHECK(analyze_in_process(mpi_trace, 3) == first_report);
  CHECK(first_report == run_analyze(mpi_trace).out);
  CHECK(hybrid_report == run_analyze(hybrid_trace).out);
  CHECK(hybrid_report != first_report);
}
