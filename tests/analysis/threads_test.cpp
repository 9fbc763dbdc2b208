#include "tests/support/analyzed_trace.h"

using namespace kappa;
using namespace kappa::analysis;

namespace {
constexpr TraceBuilderOptions no_mpi{.mpi = false};
const std::string region = "main/!$omp parallel @main.c:10";
}  // namespace

TEST_CASE("threads wait for the last one at each kind of barrier") {
  TraceBuilder builder{1, no_mpi};
  builder.get_rank(0).add_parallel(3, [](ThreadBuilder& thread, int thread_number) {
    thread.add_compute("first", thread_number * 10ms)
        .add_omp_barrier()
        .add_compute("second", (2 - thread_number) * 4ms);
  });

  const AnalyzedTrace analysis{builder};
  CHECK(analysis.get_lost_time_by_location("omp-explicit-barrier") ==
        TimeByLocation{20ms, 10ms, 0ms});
  CHECK(analysis.get_lost_time_by_location("omp-implicit-barrier") ==
        TimeByLocation{0ms, 4ms, 8ms});
  CHECK(analysis.get_delay_costs_by_cause("omp-explicit-barrier") ==
        TimeByPath{{region + "/first on 2", 30ms}});
}

TEST_CASE("a worker's call path continues that of the thread that forked it") {
  TraceBuilder builder{1, no_mpi};
  const auto add_work = [](ThreadBuilder& thread, int) { thread.add_compute("work", 5ms); };
  builder.get_rank(0)
      .enter_region("setup")
      .add_parallel(2, add_work)
      .leave_region()
      .enter_region("solve")
      .add_parallel(4, add_work)
      .leave_region();

  const AnalyzedTrace analysis{builder};
  CHECK(analysis.get_exclusive_time("main/setup/!$omp parallel @main.c:10/work") == 10ms);
  CHECK(analysis.get_exclusive_time("main/solve/!$omp parallel @main.c:10/work") == 20ms);
}

TEST_CASE("a nested team has its own barriers and continues its master's call path") {
  TraceBuilder builder{1, no_mpi};
  builder.get_rank(0).add_parallel(2, [](ThreadBuilder& outer, int team) {
    const auto add_work = [=](ThreadBuilder& thread, int thread_number) {
      thread.add_compute("work", 10ms + thread_number * (team + 1) * 5ms);
    };
    outer.enter_region("half").add_parallel(2, add_work, 15).leave_region();
  });

  const AnalyzedTrace analysis{builder};
  const std::string inner = region + "/half/!$omp parallel @main.c:15";
  CHECK(analysis.get_exclusive_time(inner + "/work") == 55ms);
  CHECK(analysis.get_lost_time_by_path("omp-implicit-barrier") ==
        TimeByPath{{inner + "/!$omp implicit barrier @main.c:15", 15ms},
                   {region + "/!$omp implicit barrier @main.c:10", 5ms}});
}

TEST_CASE("workers idle while their master runs serial code") {
  TraceBuilder builder{1, no_mpi};
  const auto add_work = [](ThreadBuilder& thread, int) { thread.add_compute("work", 5ms); };
  builder.get_rank(0)
      .add_compute("read", 7ms)
      .add_parallel(3, add_work)
      .add_compute("serial", 20ms)
      .add_parallel(3, add_work)
      .add_compute("print", 3ms);

  const AnalyzedTrace analysis{builder};
  CHECK(analysis.get_lost_time_by_location("omp-idle") == TimeByLocation{0ms, 30ms, 30ms});
  CHECK(analysis.get_delay_costs_by_cause("omp-idle") ==
        TimeByPath{{"main/read on 0", 14ms}, {"main/serial on 0", 40ms}, {"main/print on 0", 6ms}});
}

TEST_CASE("workers lose nothing during MPI_Init and MPI_Finalize") {
  TraceBuilder builder{1, {.init_and_finalize = false}};
  builder.get_rank(0).add_compute("MPI_Init", 200ms).add_compute("read", 7ms);
  builder.get_rank(0)
      .add_parallel(2, [](ThreadBuilder& thread, int) { thread.add_compute(5ms); })
      .add_compute("MPI_Finalize", 50ms);

  CHECK(AnalyzedTrace{builder}.get_lost_time_by_location("omp-idle") == TimeByLocation{0ms, 7ms});
}

TEST_CASE("a lock waits for its previous holder") {
  TraceBuilder builder{1, no_mpi};
  std::string kind = "omp-critical";
  std::string locked_path = "/!$omp critical @main.c:40/!$omp critical sblock @main.c:40";
  std::function<void(ThreadBuilder&)> add_critical_section = [](ThreadBuilder& thread) {
    thread.add_critical(10ms);
  };
  SUBCASE("critical") {}
  SUBCASE("omp_set_lock") {
    kind = "omp-lock";
    locked_path = "/update";
    add_critical_section = [](ThreadBuilder& thread) {
      thread.add_lock(1).add_compute("update", 10ms).add_unlock(1);
    };
  }
  builder.get_rank(0).add_parallel(3, [&](ThreadBuilder& thread, int thread_number) {
    add_critical_section(thread.add_compute((2 - thread_number) * 1ms));
  });

  const AnalyzedTrace analysis{builder};
  CHECK(analysis.get_lost_time_by_location(kind) == TimeByLocation{18ms, 9ms, 0ms});
  Duration attributed_time{};
  for (const auto& [cause, cost] : analysis.get_delay_costs_by_cause(kind)) {
    if (cause.starts_with(region + locked_path)) attributed_time += cost.time;
  }
  CHECK(attributed_time > 24ms);
}

TEST_CASE("locks of one number on different ranks are different locks") {
  TraceBuilder builder{2};
  for (const int rank : {0, 1}) {
    builder.get_rank(rank).add_parallel(2, [=](ThreadBuilder& thread, int thread_number) {
      thread.add_compute(thread_number * 1ms).add_critical(5ms + rank * 10ms);
    });
  }
  CHECK(AnalyzedTrace{builder}.get_lost_time_by_location("omp-critical") ==
        TimeByLocation{0ms, 4ms, 0ms, 14ms});
}

TEST_CASE("a thread that runs tasks inside a barrier is not waiting") {
  TraceBuilder builder{1, no_mpi};
  builder.get_rank(0).add_parallel(2, [](ThreadBuilder& thread, int thread_number) {
    if (thread_number == 0)
      thread.add_task("cell", 10ms).add_task("cell", 15ms).add_compute("own", 40ms);
  });

  const AnalyzedTrace analysis{builder};
  CHECK(analysis.get_lost_time_by_location("omp-implicit-barrier") == TimeByLocation{0ms, 15ms});
  CHECK(analysis.get_exclusive_time("TASKS/!$omp task @main.c:50/cell") == 25ms);
}

TEST_CASE("a taskwait waits for the task that another thread runs") {
  TraceBuilder builder{1, no_mpi};
  builder.get_rank(0).add_parallel(2, [](ThreadBuilder& thread, int thread_number) {
    if (thread_number == 0)
      thread.add_task("long", 30ms).add_compute(1ms).add_task("short", 9ms, 55).add_taskwait();
  });

  const AnalyzedTrace analysis{builder};
  CHECK(analysis.get_lost_time_by_location("omp-taskwait") == TimeByLocation{20ms, 0ms});
  CHECK(analysis.get_delay_costs_by_cause("omp-taskwait") ==
        TimeByPath{{"TASKS/!$omp task @main.c:50/long on 1", 20ms}});
}

TEST_CASE("a suspended task keeps its call path, on whichever thread it resumes") {
  TraceBuilder builder{1, no_mpi};
  const OTF2_CommRef team = builder.get_archive().intern_team(
      {ArchiveWriter::make_location_ref(0, 0), ArchiveWriter::make_location_ref(0, 1)});
  const OTF2_RegionRef task = builder.get_archive().intern_region("!$omp task @main.c:50");
  const OTF2_RegionRef add_work = builder.get_archive().intern_region("cell");
  int resuming_thread = 0;
  SUBCASE("the same thread") {}
  SUBCASE("another thread") { resuming_thread = 1; }
  builder.get_rank(0).add_parallel(2, [&](ThreadBuilder& thread, int thread_number) {
    const auto switch_to_implicit_task = [=](OTF2_EvtWriter* out, OTF2_TimeStamp time) {
      OTF2_EvtWriter_ThreadTaskSwitch(out, nullptr, time, team, thread_number, 0);
    };
    if (thread_number == 0) {
      thread.add_records([=](OTF2_EvtWriter* out, OTF2_TimeStamp time) {
        OTF2_EvtWriter_ThreadTaskCreate(out, nullptr, time, team, 0, 1);
        OTF2_EvtWriter_ThreadTaskSwitch(out, nullptr, time, team, 0, 1);
        OTF2_EvtWriter_Enter(out, nullptr, time, task);
        OTF2_EvtWriter_Enter(out, nullptr, time, add_work);
      });
      thread.add_compute(5ms).add_records(switch_to_implicit_task);
    }
    thread.add_compute("other", 20ms);
    if (thread_number != resuming_thread) return;
    thread.add_records([=](OTF2_EvtWriter* out, OTF2_TimeStamp time) {
      OTF2_EvtWriter_ThreadTaskSwitch(out, nullptr, time, team, 0, 1);
    });
    thread.add_compute(7ms).add_records([=](OTF2_EvtWriter* out, OTF2_TimeStamp time) {
      OTF2_EvtWriter_Leave(out, nullptr, time, add_work);
      OTF2_EvtWriter_Leave(out, nullptr, time, task);
      OTF2_EvtWriter_ThreadTaskComplete(out, nullptr, time, team, 0, 1);
    });
    thread.add_records(switch_to_implicit_task);
  });

  const AnalyzedTrace analysis{builder};
  CHECK(analysis.get_exclusive_time("TASKS/!$omp task @main.c:50/cell") == 12ms);
  CHECK(analysis.get_exclusive_time(region + "/other") == 40ms);
  CHECK(analysis.trace.notes.entries.empty());
}

TEST_CASE("POSIX threads wait at a mutex and at a join") {
  TraceBuilder builder{1, no_mpi};
  constexpr OTF2_Paradigm posix = OTF2_PARADIGM_PTHREAD;
  builder.get_rank(0)
      .add_lock(1, posix)
      .create_thread(1)
      .add_compute("hold", 10ms)
      .add_unlock(1, posix)
      .join_thread(1);
  builder.get_thread(0, 1)
      .enter_region("worker")
      .add_compute(2ms)
      .add_lock(1, posix)
      .add_unlock(1, posix)
      .add_compute("tail", 20ms)
      .leave_region();

  const AnalyzedTrace analysis{builder};
  CHECK(analysis.get_lost_time_by_location("thread-lock") == TimeByLocation{0ms, 8ms});
  CHECK(analysis.get_lost_time_by_location("thread-join") == TimeByLocation{20ms, 0ms});
}

TEST_CASE("a condition waits for the thread that signals it") {
  TraceBuilder builder{1, no_mpi};
  builder.get_rank(0)
      .create_thread(1)
      .add_compute("produce", 10ms)
      .add_compute("pthread_cond_signal", 1us)
      .join_thread(1);
  builder.get_thread(0, 1)
      .enter_region("worker")
      .add_lock(1, OTF2_PARADIGM_PTHREAD)
      .enter_region("pthread_cond_wait");
  builder.get_thread(0, 1).add_records([](OTF2_EvtWriter* out, OTF2_TimeStamp time) {
    OTF2_EvtWriter_ThreadReleaseLock(out, nullptr, time, OTF2_PARADIGM_PTHREAD, 1, 1);
    OTF2_EvtWriter_ThreadAcquireLock(out, nullptr, time + 10'005'000, OTF2_PARADIGM_PTHREAD, 1, 2);
  });
  builder.get_thread(0, 1).add_compute(10ms + 5us).leave_region().leave_region();

  CHECK(AnalyzedTrace{builder}.get_lost_time_by_location("thread-lock") ==
        TimeByLocation{0ms, 10ms});
}

TEST_CASE("a POSIX barrier waits for the last thread that enters it") {
  TraceBuilder builder{1, no_mpi};
  builder.get_rank(0)
      .create_thread(1)
      .add_compute("pthread_barrier_wait", 10ms + 5us)
      .join_thread(1);
  builder.get_thread(0, 1)
      .enter_region("worker")
      .add_compute("rows", 10ms)
      .add_compute("pthread_barrier_wait", 1us)
      .leave_region();

  CHECK(AnalyzedTrace{builder}.get_delay_costs_by_cause("thread-lock") ==
        TimeByPath{{"worker/rows on 1", 10ms}});
}
