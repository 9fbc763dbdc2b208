// Real traces, against what Scalasca finds in them or what their programs were designed to lose.
#include "tests/pipeline/run_kappa.h"
#include "tests/support/damage.h"

using namespace kappa;
using namespace kappa::pipeline;
namespace fs = std::filesystem;

namespace {

using Seconds = std::map<std::string, double>;

const std::map<std::string, std::string> metric_of_kind{
    {"late-sender", "mpi_latesender"},
    {"late-receiver", "mpi_latereceiver"},
    {"wait-at-barrier", "mpi_barrier_wait"},
    {"wait-at-nxn", "mpi_wait_nxn"},
    {"early-reduce", "mpi_earlyreduce"},
    {"early-scan", "mpi_earlyscan"},
    {"late-broadcast", "mpi_latebroadcast"},
    {"wait-at-finalize", "mpi_finalize_wait"},
    {"omp-implicit-barrier", "omp_ibarrier_wait"},
    {"omp-explicit-barrier", "omp_ebarrier_wait"},
    {"omp-critical", "omp_lock_contention_critical"},
    {"omp-lock", "omp_lock_contention_api"},
    {"rma-fence", "mpi_rma_wait_at_fence"},
    {"rma-late-post", "mpi_rma_sync_late_post"},
    {"rma-early-wait", "mpi_rma_early_wait"}};

struct ReferenceCase {
  std::string name;
  Json expected, report;
};

const std::vector<ReferenceCase>& get_reference_cases(const std::string& producer) {
  static std::map<std::string, std::vector<ReferenceCase>> cases_by_producer;
  if (cases_by_producer[producer].size() != list_reference_cases(producer).size()) {
    cases_by_producer[producer].clear();
    for (const fs::path& directory : list_reference_cases(producer)) {
      Json expected = Json::parse(read_file_bytes(directory / "expected.json"));
      expected["metrics"].update(
          expected.value("/not_from_scalasca/metrics"_json_pointer, Json::object()));
      cases_by_producer[producer].push_back(
          {directory.filename(), expected, analyze_to_json(directory)});
    }
  }
  return cases_by_producer[producer];
}

void check_close(Seconds actual, Seconds expected,
                 const std::function<double(double)>& get_tolerance) {
  for (const auto& entry : actual) expected.try_emplace(entry.first, 0);
  for (const auto& entry : expected) {
    INFO(entry.first, ": found ", actual[entry.first], ", expected ", entry.second);
    CHECK(std::abs(actual[entry.first] - entry.second) <= get_tolerance(entry.second));
  }
}

void check_wait(const ReferenceCase& test_case, const std::string& kind,
                const std::function<double(double)>& get_tolerance) {
  INFO(test_case.name, ", ", kind);
  const auto get_times_by_rank = [](const Json& total) {
    Seconds ranks;
    for (const double seconds : total.value("by_rank", Json::array()))
      ranks.emplace("rank " + std::to_string(ranks.size()), seconds);
    return ranks;
  };
  const Json actual = test_case.report.at("waits").value(kind, Json::object());
  const Json expected =
      test_case.expected["metrics"].value(metric_of_kind.at(kind), Json::object());
  check_close(get_times_by_rank(actual), get_times_by_rank(expected), get_tolerance);
  check_close(sum_by_path(actual.value("by_call_path", Json::array()), "lost_s"),
              expected.value("by_callpath", Seconds{}), get_tolerance);
}

std::string find_largest_key(const Seconds& seconds) {
  REQUIRE(!seconds.empty());
  return std::ranges::max_element(seconds, {}, &Seconds::value_type::second)->first;
}

/// Returns the call path with the largest cost among the wait kinds that Scalasca also measures.
std::string find_largest_cause(const Json& report) {
  Seconds costs;
  for (const Json& finding : report.at("findings")) {
    if (!metric_of_kind.contains(finding.at("kind"))) continue;
    for (const auto& [path, cost] : sum_by_path(finding.at("causes"), "cost_s"))
      costs[path] += cost;
  }
  return find_largest_key(costs);
}

}  // namespace

TEST_CASE("every wait is within 1% or 0.05 ms of Scalasca's, by rank and by call path") {
  for (const ReferenceCase& test_case : get_reference_cases("scorep")) {
    CAPTURE(test_case.name);
    CHECK(test_case.report["trace"]["ranks"] == test_case.expected["ranks"]);
    CHECK(test_case.report["trace"]["locations"] == test_case.expected["locations"]);
    CHECK(test_case.report["notes"] == Json::array());
    for (const auto& entry : metric_of_kind) {
      check_wait(test_case, entry.first,
                 [](double value) { return std::max(0.01 * value, 50e-6); });
    }
  }
}

TEST_CASE("EZTrace's archives give the waits that their programs were designed to have") {
  for (const ReferenceCase& test_case : get_reference_cases("eztrace")) {
    const double absolute = test_case.expected["tolerance"]["absolute"],
                 relative = test_case.expected["tolerance"]["relative"];
    for (const auto& [kind, metric] : metric_of_kind) {
      if (!test_case.expected["metrics"].contains(metric)) continue;
      check_wait(test_case, kind, [=](double value) { return absolute + relative * value; });
    }
  }
}

TEST_CASE("the critical path is within 2% or 2 ms of Scalasca's, by call path") {
  for (const ReferenceCase& test_case : get_reference_cases("scorep")) {
    if (test_case.expected.contains("caveat")) continue;
    CAPTURE(test_case.name);
    check_close(sum_by_path(test_case.report["critical_path"]["by_call_path"], "time_s"),
                test_case.expected["metrics"]["critical_path"]["by_callpath"],
                [](double value) { return std::max(0.02 * value, 2e-3); });
  }
}

TEST_CASE("the largest cause is Scalasca's") {
  for (const ReferenceCase& test_case : get_reference_cases("scorep")) {
    if (test_case.expected.contains("caveat") || test_case.name == "balanced") continue;
    CAPTURE(test_case.name);
    Seconds delays;
    for (const auto& [metric, values] : test_case.expected["metrics"].items()) {
      if (!metric.starts_with("delay_") || metric.starts_with("delay_ompidle")) continue;
      for (const auto& [path, cost] : values["by_callpath"].get<Seconds>()) delays[path] += cost;
    }
    CHECK(find_largest_cause(test_case.report) == find_largest_key(delays));
    CHECK(join_call_path(test_case.report["causes"][0]["call_path"]) == find_largest_key(delays));
  }
}

TEST_CASE(
    "where Scalasca finds no cause, the largest is the one that the program's comment names") {
  const std::map<std::string, std::string> expected_causes{
      {"early_scan", "main/find_offset/work"},
      {"mpi_io", "main/write_blocks/work"},
      {"omp_critical", "!$omp critical sblock @omp_critical.c:19/work"},
      {"omp_lock", "!$omp parallel @omp_lock.c:16/work"},
      {"omp_tasks", "TASKS/!$omp task @omp_tasks.c:21/work"},
      {"rma_fence", "/work"},
      {"rma_pscw", "/work"}};
  for (const ReferenceCase& test_case : get_reference_cases("scorep")) {
    if (!test_case.expected.contains("caveat")) continue;
    const std::string cause = join_call_path(test_case.report["causes"][0]["call_path"]);
    CHECK_MESSAGE(cause.ends_with(expected_causes.at(test_case.name)), test_case.name, ": ", cause);
  }
}

TEST_CASE("every lost second is in one finding, and a finding's causes add up to it") {
  for (const std::string producer : {"scorep", "eztrace"}) {
    for (const ReferenceCase& test_case : get_reference_cases(producer)) {
      CAPTURE(test_case.name);
      Seconds unattributed;
      for (const auto& entry : test_case.report["waits"].items())
        unattributed[entry.key()] = get_wait_time(test_case.report, entry.key());
      for (const Json& finding : test_case.report["findings"]) {
        if (!unattributed.contains(finding["kind"])) continue;
        unattributed[finding["kind"]] -= finding["lost_s"].get<double>();
        double caused = 0;
        for (const Json& cause : finding["causes"]) caused += cause["cost_s"].get<double>();
        CHECK(caused == doctest::Approx(finding["lost_s"].get<double>()).epsilon(1e-8));
      }
      check_close(unattributed, {}, [](double) { return 1e-8; });
    }
  }
}
