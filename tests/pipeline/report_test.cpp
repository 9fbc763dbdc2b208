// Report values that combine several passes.
#include "base/temporary_directory.h"
#include "tests/pipeline/run_kappa.h"
#include "tests/support/damage.h"
#include "tests/support/random_program.h"

using namespace kappa;
using namespace kappa::pipeline;

namespace {

/// Rank 1 waits 50 ms in "setup", and then 10 ms in each of ten iterations of 20 ms.
void add_setup_and_loop(TraceBuilder& run) {
  run.get_rank(0).enter_region("setup").add_compute("read", 50ms).add_send(1).leave_region();
  run.get_rank(1).enter_region("setup").add_receive(0).leave_region();
  for (int step = 0; step < 10; ++step) {
    for (const int rank : {0, 1})
      run.get_rank(rank)
          .enter_region("step")
          .add_compute("solve", 20ms - rank * 10ms)
          .add_allreduce()
          .leave_region();
  }
}

double sum_field(const Json& entries, const std::string& field_name) {
  double sum = 0;
  for (const Json& entry : entries) sum += entry.at(field_name).get<double>();
  return sum;
}

}  // namespace

TEST_CASE("the critical path of a random program spans its run") {
  for (unsigned seed = 0; seed < 20; ++seed) {
    CAPTURE(seed);
    RandomProgram program{seed, {.has_threads = seed % 3 != 0}};
    Json path = analyze_to_json(program.builder.write_archive())["critical_path"];
    // It ends where the last rank enters MPI_Finalize, which takes 1 us.
    const double span = std::chrono::duration<double>{program.builder.get_duration() - 1us}.count();
    CHECK(path["length_s"] == doctest::Approx(span).epsilon(1e-9));
    CHECK(sum_field(path["by_call_path"], "time_s") == doctest::Approx(span).epsilon(1e-9));
  }
}

TEST_CASE("the critical path contains the work of the awaited rank, and its imbalance") {
  TraceBuilder run{2};
  add_setup_and_loop(run);
  const Json path = analyze_to_json(run.write_archive())["critical_path"];
  CHECK(sum_by_path(path["by_call_path"], "time_s")["main/step/solve"] == approx_seconds(0.2));
  CHECK(sum_by_path(path["by_call_path"], "imbalance_s")["main/step/solve"] ==
        approx_seconds(0.05));
  CHECK(path["by_rank"][0] == approx_seconds(0.25));
}

TEST_CASE("the efficiencies tell imbalance, serialisation and transfer apart") {
  TraceBuilder run{2, {.call_cost = 5ms}};
  run.get_rank(0).add_compute("work", 30ms).add_send(1);
  run.get_rank(1).add_receive(0).add_compute("work", 15ms);

  Json efficiency = analyze_to_json(run.write_archive())["efficiency"];
  CHECK(efficiency["load_balance"] == approx_seconds(22.5 / 30));
  CHECK(efficiency["communication"] == approx_seconds(30.0 / 50));
  CHECK(efficiency["parallel"] == approx_seconds(22.5 / 50));
  CHECK(efficiency["serialisation"] == approx_seconds(30.0 / 45));
  CHECK(efficiency["transfer"] == approx_seconds(45.0 / 50));
}

TEST_CASE("a hybrid run's efficiency is the product of its MPI and OpenMP factors") {
  TraceBuilder run{2, {.call_cost = 1ns}};
  for (const int rank : {0, 1}) {
    run.get_rank(rank)
        .add_parallel(2,
                      [=](ThreadBuilder& thread, int number) {
                        thread.add_compute("work", 10ms * (1 + number) * (1 + rank));
                      })
        .add_allreduce();
  }
  Json efficiency = analyze_to_json(run.write_archive())["efficiency"];
  CHECK(efficiency["parallel"] == approx_seconds(22.5 / 40));
  CHECK(efficiency["mpi"]["parallel"] == approx_seconds(0.75));
  CHECK(efficiency["openmp"]["parallel"] == approx_seconds(0.75));
}

TEST_CASE("a focus restricts every number") {
  TraceBuilder run{2};
  add_setup_and_loop(run);
  struct FocusCase {
    std::string options;
    double late_sender, in_allreduce, solving;
  };
  for (const FocusCase& focus :
       {FocusCase{"", 0.05, 0.1, 0.3}, FocusCase{"--region setup", 0.05, 0, 0},
        FocusCase{"--region step", 0, 0.1, 0.3}, FocusCase{"--time 0.03:0.085", 0.02, 0.015, 0.055},
        FocusCase{"--iterations 3:5", 0, 0.03, 0.09}}) {
    CAPTURE(focus.options);
    Json report = analyze_to_json(run.write_archive(), focus.options);
    CHECK(get_wait_time(report, "late-sender") == approx_seconds(focus.late_sender));
    CHECK(get_wait_time(report, "wait-at-nxn") == approx_seconds(focus.in_allreduce));
    CHECK(sum_field(report["findings"], "lost_s") ==
          approx_seconds(focus.late_sender + focus.in_allreduce));
    CHECK(sum_field(report["causes"], "cost_s") ==
          approx_seconds(focus.late_sender + focus.in_allreduce));
    CHECK(sum_by_path(report["profile"], "exclusive_s")["main/step/solve"] ==
          approx_seconds(focus.solving));
    CHECK(sum_by_path(report["critical_path"]["by_call_path"], "time_s")["main/setup/read"] ==
          approx_seconds(focus.late_sender));
  }
}

TEST_CASE("a focus that names nothing is refused") {
  TraceBuilder run{2};
  add_setup_and_loop(run);
  for (const std::string options :
       {"--region nowhere", "--time 5:6", "--time 0.2:0.1", "--time soon", "--iterations 50:60",
        "--what-if nowhere=2x", "--what-if solve=0x"}) {
    CAPTURE(options);
    const ProcessResult result = run_analyze(run.write_archive(), options);
    CHECK(result.status == 2);
    CHECK(result.out.empty());
    CHECK(result.err.find(options.substr(0, options.find(' '))) != std::string::npos);
  }
}

TEST_CASE("--what-if predicts the gain of each question") {
  TraceBuilder run{2};
  add_setup_and_loop(run);
  Json answers = analyze_to_json(
      run.write_archive(),
      "--what-if solve=2x --what-if solve=balanced --what-if network=free")["what_if"];
  CHECK(answers[0]["predicted_gain_s"] == approx_seconds(0.1));
  CHECK(answers[1]["predicted_gain_s"] == approx_seconds(0.05));
  CHECK(answers[2]["predicted_gain_s"] == approx_seconds(0));
}

TEST_CASE("waits and causes are grouped by node and by program") {
  TraceBuilder run{2};
  run.get_archive().ranks_per_node = 1;
  for (const int rank : {0, 1}) {
    run.get_rank(rank).add_records(
        [name = run.get_archive().intern_string(rank == 0 ? "/bin/ocean" : "/bin/ice")](
            OTF2_EvtWriter* out, OTF2_TimeStamp time) {
          OTF2_EvtWriter_ProgramBegin(out, nullptr, time, name, 0, nullptr);
        });
  }
  add_setup_and_loop(run);
  Json report = analyze_to_json(run.write_archive());
  for (const char* groups : {"nodes", "programs"}) {
    REQUIRE(report[groups].size() == 2);
    for (const Json& group : report[groups]) {
      CHECK(group[group["ranks"][0] == 0 ? "caused_s" : "lost_s"] == approx_seconds(0.15));
    }
  }
}

TEST_CASE("a deep call path is shown by its innermost names") {
  TraceBuilder run{2};
  run.get_rank(0).add_compute(10ms).add_send(1);
  for (int depth = 0; depth < 300; ++depth) run.get_rank(1).enter_region("descend");
  run.get_rank(1).add_receive(0);
  for (int depth = 0; depth < 300; ++depth) run.get_rank(1).leave_region();

  const Json path = analyze_to_json(run.write_archive())["findings"][0]["call_path"];
  CHECK(path.size() == 129);
  CHECK(path.front() == "(174 outer calls)");
  CHECK(path.back() == "MPI_Recv");
}

TEST_CASE("a damaged archive gives a report, or status 2 and one line") {
  const auto originals = list_reference_cases("scorep");
  for (unsigned seed = 0; seed < 60; ++seed) {
    const base::TemporaryDirectory directory;
    copy(originals[seed % originals.size()], directory.get_path(),
         std::filesystem::copy_options::recursive);
    std::mt19937 random{seed};
    const std::string description = corrupt_archive(directory.get_path(), random);
    const ProcessResult result = run_analyze(directory.get_path(), "", "timeout 120");
    INFO("seed ", seed, ": ", description, result.err);
    CHECK((result.status == 0 || result.status == 2));
    CHECK(std::ranges::count(result.err, '\n') == result.status / 2);
    CHECK(Json::accept(result.out) == (result.status == 0));
  }
}
