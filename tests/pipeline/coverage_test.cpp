// Gaps in coverage that the definitions or the ends of a trace show, and hints by producer.
#include "tests/pipeline/run_kappa.h"
#include "tests/support/trace_builder.h"

using namespace kappa;
using namespace kappa::pipeline;

namespace {

void add_exchange(TraceBuilder& run) {
  run.get_rank(0).add_compute("fill", 10ms).add_send(1);
  run.get_rank(1).add_compute("fill", 10ms).add_receive(0);
}

void assert_unjudged(TraceBuilder& run, const std::string& cause) {
  const ProcessResult result = run_analyze(run.write_archive(), "--max-lost 100");
  CHECK(result.status == 2);
  CHECK(result.err.contains(cause));
  CHECK(analyze_to_json(run.write_archive())["verdict"][0].get<std::string>().contains(cause));
}

}  // namespace

TEST_CASE("work on a GPU is reported as not observed") {
  TraceBuilder run{2};
  add_exchange(run);
  SUBCASE("an accelerator location") {
    run.get_thread(0, 1).type = OTF2_LOCATION_TYPE_ACCELERATOR_STREAM;
    run.get_thread(0, 1).add_compute("kernel", 5ms);
  }
  SUBCASE("a call named like CUDA's") {
    run.get_archive().add_region({.name = "cudaDeviceSynchronize"});  // with no source line
    run.get_rank(0).add_compute("cudaDeviceSynchronize", 5ms);
  }
  SUBCASE("a call of the OpenCL paradigm") {
    run.get_rank(0).add_compute("clFinish", 5ms);
    run.get_archive().regions.at(run.get_archive().intern_region("clFinish")).paradigm =
        OTF2_PARADIGM_OPENCL;
  }
  assert_unjudged(run, "GPU");
}

TEST_CASE("GPU calls that are only defined, and metric locations, are no gap") {
  TraceBuilder run{2};
  add_exchange(run);
  run.get_rank(0).add_compute("hippopotamus", 1ms);
  run.get_archive().add_region({.name = "cudaMalloc", .paradigm = OTF2_PARADIGM_CUDA});
  run.get_thread(1, 1).type = OTF2_LOCATION_TYPE_METRIC;
  CHECK(analyze_to_json(run.write_archive(), "--max-lost 100")["complete"] == true);
}

TEST_CASE("a rank that stops before MPI_Finalize makes the trace incomplete") {
  TraceBuilder run{2};
  add_exchange(run);
  run.get_rank(1).stop_recording();
  assert_unjudged(run, "before MPI_Finalize: 1");
}

TEST_CASE("a single rank that reaches MPI_Finalize is complete") {
  TraceBuilder run{1};
  run.get_rank(0).add_compute("fill", 10ms);
  CHECK(analyze_to_json(run.write_archive())["complete"] == true);
}

TEST_CASE("threads that wait before MPI_Init lose no more than all working time") {
  TraceBuilder run{1, {.init_and_finalize = false}};
  run.get_rank(0)
      .add_parallel(
          2, [](ThreadBuilder& thread, int number) { thread.add_compute("read", number * 300ms); })
      .add_compute("MPI_Init", 500ms)
      .add_compute("solve", 20ms)
      .add_compute("MPI_Finalize", 100ms);
  const Json report = analyze_to_json(run.write_archive(), "--max-lost 100");
  CHECK(report["trace"]["working_s"] == doctest::Approx(0.32).epsilon(0.01));
  CHECK(report["budgets"][0]["lost_percent"] == doctest::Approx(50).epsilon(0.02));
}

TEST_CASE("a trace of Kappa's recorder gets no advice about other tracers") {
  for (const char* creator : {"Kappa", "Score-P"}) {
    TraceBuilder run{2, {.completion_records = false}};
    OTF2_Archive_SetCreator(run.get_archive().get_handle(), creator);
    add_exchange(run);
    for (int call = 0; call < 20'000; ++call) run.get_rank(0).add_compute("get", 200ns);
    run.get_rank(1).add_compute("MPI_Wait", 5ms).add_compute("TRACE BUFFER FLUSH", 5ms);
    const std::string report = analyze_to_json(run.write_archive()).dump();
    const bool is_own = std::string_view{creator} == "Kappa";
    for (const char* advice : {"SCOREP_FILTERING_FILE", "SCOREP_TOTAL_MEMORY", "`kappa record`"}) {
      CHECK(report.contains(advice) != is_own);
    }
    for (const char* hint : {"remove-instrumentation", "local-scratch", "inspect-call"}) {
      CHECK(report.contains(hint) == is_own);
    }
  }
}
