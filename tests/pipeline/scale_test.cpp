// However the work is divided or stored, the report is the same.
#include "base/temporary_directory.h"
#include "tests/pipeline/run_kappa.h"
#include "tests/support/damage.h"
#include "tests/support/mpi_environment.h"
#include "tests/support/random_program.h"

using namespace kappa;
using namespace kappa::pipeline;
namespace fs = std::filesystem;

namespace {

void check_equal_reports(const Json& expected, const Json& actual) {
  const Json changes = Json::diff(expected, actual);
  CHECK_MESSAGE(changes.empty(), changes.dump().substr(0, 600));
}

/// Every reference trace, two random programs, and each shape that the generator knows.
void for_each_trace(const std::function<void(const fs::path&, bool is_generated)>& check_trace) {
  for (const char* producer : {"scorep", "eztrace"}) {
    for (const fs::path& directory : list_reference_cases(producer)) {
      CAPTURE(directory);
      check_trace(directory, false);
    }
  }
  for (const unsigned seed : {3, 7}) {
    CAPTURE(seed);
    check_trace(RandomProgram{seed, {.has_threads = true}}.builder.write_archive(), true);
  }
  for (const std::string shape :
       {"halo", "collectives", "master-worker", "pipeline", "openmp", "tasks", "waitall",
        "out-of-order", "unmatched", "all-to-all", "communicators"}) {
    CAPTURE(shape);
    const base::TemporaryDirectory directory;
    generate_trace(shape + " 6 40k", directory.get_path());
    check_trace(directory.get_path(), true);
  }
}

}  // namespace

TEST_CASE("the report is the same on one thread and on two") {
  for_each_trace([](const fs::path& trace, bool) {
    check_equal_reports(analyze_to_json(trace, "--jobs 1"), analyze_to_json(trace, "--jobs 2"));
  });
}

TEST_CASE("tables past the memory limit go to files that are gone afterwards") {
  const base::TemporaryDirectory trace, temporary;
  generate_trace("halo 2 14M", trace.get_path());
  // The kernel refuses any memory past this that no file backs.
  const std::string limit_prefix = "ulimit -d 102400; TMPDIR=" + temporary.get_path().string();
  CHECK(run_analyze(trace.get_path(), "--jobs 2", limit_prefix).status == 2);
  check_equal_reports(
      analyze_to_json(trace.get_path()),
      analyze_to_json(trace.get_path(), "--jobs 2 --memory-limit 100M", limit_prefix));
  CHECK(is_empty(temporary.get_path()));
}

TEST_CASE("a trace may have more locations than the process may open files") {
  const base::TemporaryDirectory trace;
  generate_trace("halo 400 40k", trace.get_path());
  Json report = analyze_to_json(trace.get_path(), "", "ulimit -n 64;");
  CHECK(report["trace"]["locations"] == 400);
  CHECK(report["trace"]["events"] == analyze_to_json(trace.get_path())["trace"]["events"]);
}

#ifdef KAPPA_MPIRUN

namespace {

std::string make_mpirun_prefix(int process_count) {
  return std::string{mpi_environment_prefix} + "timeout 300 " KAPPA_MPIRUN " -np " +
         std::to_string(process_count);
}

}  // namespace

TEST_CASE("the report is the same from 1, 3 and 8 processes") {
  for_each_trace([](const fs::path& trace, bool is_generated) {
    const Json single_process_report = analyze_to_json(trace);
    check_equal_reports(single_process_report, analyze_to_json(trace, "", make_mpirun_prefix(3)));
    if (!is_generated)
      check_equal_reports(single_process_report, analyze_to_json(trace, "", make_mpirun_prefix(8)));
  });
  const fs::path trace = list_reference_cases("scorep").back();
  check_equal_reports(analyze_to_json(trace), analyze_to_json(trace, "", make_mpirun_prefix(1)));
}

TEST_CASE("a failure ends all processes with one message") {
  TraceBuilder run{4};
  std::string options;
  std::string cause;
  SUBCASE("no events") {
    remove_all(run.write_archive().parent_path() / "traces");
    cause = run.write_archive().parent_path();
  }
  SUBCASE("a bad option") { options = "--region " + (cause = "nowhere"); }

  const ProcessResult result = run_analyze(run.write_archive(), options, make_mpirun_prefix(3));
  CAPTURE(result.err);
  CHECK(result.status == 2);
  CHECK(result.err.contains(cause));
  CHECK(result.err.find("kappa: ") == result.err.rfind("kappa: "));
}

#endif
