// OpenMP as Score-P's adapters and Kappa's recorder write it, record by record.
#include "model/parameters.h"
#include "tests/support/analyzed_trace.h"

using namespace kappa;
using namespace kappa::trace_reader;

namespace {

const std::string parallel_path = "main/!$omp parallel @main.c:10";
const std::string task_path_prefix = "TASKS/!$omp task @main.c:50/";

/// One process whose threads form a team, in an archive that defines the recorder's parameters.
struct TeamBuilder {
  explicit TeamBuilder(int thread_count) : thread_count{thread_count} {
    std::vector<OTF2_LocationRef> locations(thread_count);
    for (int thread_number = 0; thread_number < thread_count; ++thread_number)
      locations[thread_number] = ArchiveWriter::make_location_ref(0, thread_number);
    team = trace_builder.get_archive().intern_team(locations);
    for (std::uint32_t id = 0; id < model::parameter_names.size(); ++id) {
      trace_builder.get_archive().extra_definitions.emplace_back(
          [id, name = trace_builder.get_archive().intern_string(model::parameter_names[id])](
              OTF2_GlobalDefWriter* writer) {
            OTF2_GlobalDefWriter_WriteParameter(writer, id, name, OTF2_PARAMETER_TYPE_UINT64);
          });
    }
  }

  AnalyzedTrace analyze_region(const ThreadBuilder::Body& body) {
    trace_builder.get_rank(0).add_parallel(thread_count, body);
    return AnalyzedTrace{trace_builder};
  }

  /// Defines a region with the barrier role, as Score-P's OMPT adapter does.
  std::string define_as_barrier(const std::string& name) {
    trace_builder.get_archive().add_region({name, OTF2_REGION_ROLE_BARRIER, OTF2_PARADIGM_OPENMP});
    return name;
  }

  /// Thread 0 creates a task with a dependence on one address.
  void create_task(ThreadBuilder& thread, std::uint32_t generation, model::Parameter type,
                   std::uint64_t address = 8) const {
    thread.add_records([=, this](OTF2_EvtWriter* writer, OTF2_TimeStamp time) {
      OTF2_EvtWriter_ThreadTaskCreate(writer, nullptr, time, team, 0, generation);
    });
    add_parameter(thread, type, address);
  }

  void run_task(ThreadBuilder& thread, std::uint32_t generation, const std::string& work,
                Duration length) const {
    thread.add_records([=, this](OTF2_EvtWriter* writer, OTF2_TimeStamp time) {
      OTF2_EvtWriter_ThreadTaskSwitch(writer, nullptr, time, team, 0, generation);
    });
    thread.enter_region("!$omp task @main.c:50").add_compute(work, length).leave_region();
    thread.add_records([=, this](OTF2_EvtWriter* writer, OTF2_TimeStamp time) {
      OTF2_EvtWriter_ThreadTaskComplete(writer, nullptr, time, team, 0, generation);
    });
  }

  static void add_parameter(ThreadBuilder& thread, model::Parameter parameter,
                            std::uint64_t value) {
    thread.add_records([=](OTF2_EvtWriter* writer, OTF2_TimeStamp time) {
      OTF2_EvtWriter_ParameterUnsignedInt(writer, nullptr, time, base::to_index(parameter), value);
    });
  }

  int thread_count;
  TraceBuilder trace_builder{1, {.mpi = false}};
  OTF2_CommRef team;
};

ApproximateTime predict_gain(const AnalyzedTrace& analyzed, const std::string& work,
                             double factor) {
  return Duration{analyzed
                      .predict_scenario({{analysis::Edit::Kind::scale,
                                          analyzed.find_paths_ending_in(work), factor}})
                      .gain};
}

}  // namespace

TEST_CASE("an ordered block waits for the end of the one before") {
  TeamBuilder builder{3};
  const AnalyzedTrace analyzed =
      builder.analyze_region([](ThreadBuilder& thread, int thread_number) {
        thread.enter_region("!$omp ordered").add_compute(thread_number * 10ms);
        thread.add_compute("!$omp ordered sblock", 10ms).leave_region();
      });

  CHECK(analyzed.get_lost_time_by_location("omp-ordered") == TimeByLocation{0ms, 10ms, 20ms});
  const std::string block = parallel_path + "/!$omp ordered/!$omp ordered sblock on ";
  CHECK(analyzed.get_delay_costs_by_cause("omp-ordered") ==
        TimeByPath{{block + "0", 20ms}, {block + "1", 10ms}});
}

TEST_CASE("an ordered block that did not wait still limits a predicted gain") {
  TeamBuilder builder{2};
  const AnalyzedTrace analyzed =
      builder.analyze_region([](ThreadBuilder& thread, int thread_number) {
        if (thread_number == 1) thread.add_compute("prepare", 30ms);
        thread.add_compute("!$omp ordered", 1us).add_compute("update", 20ms);
        TeamBuilder::add_parameter(thread, model::Parameter::ordered_post, model::no_post_key);
      });

  CHECK(analyzed.get_lost_time_by_location("omp-ordered") == TimeByLocation{0ms, 0ms});
  CHECK(predict_gain(analyzed, "prepare", 0) == 10ms);
}

TEST_CASE("a doacross wait needs the post of its own sink, not the latest") {
  TeamBuilder builder{3};
  const AnalyzedTrace analyzed =
      builder.analyze_region([](ThreadBuilder& thread, int thread_number) {
        if (thread_number == 2) {
          TeamBuilder::add_parameter(thread.enter_region("!$omp ordered").add_compute(0ms),
                                     model::Parameter::ordered_wait, 100);
          thread.add_compute(12ms).leave_region();
        } else {
          thread.add_compute("row", 10ms + thread_number * 1ms);
          TeamBuilder::add_parameter(thread, model::Parameter::ordered_post, 100 + thread_number);
        }
      });

  CHECK(analyzed.get_delay_costs_by_cause("omp-ordered") ==
        TimeByPath{{parallel_path + "/row on 0", 10ms}});
}

TEST_CASE("ordered waits with no posts are reported as unexplained") {
  TeamBuilder builder{2};
  const AnalyzedTrace analyzed =
      builder.analyze_region([](ThreadBuilder& thread, int thread_number) {
        thread.add_compute("!$omp ordered", thread_number * 10ms).add_compute(10ms);
      });

  CHECK(analyzed.get_anomaly_count(model::TraceAnomaly::unexplained_time) == 1);
}

TEST_CASE("a task waits for its predecessor, not for the task that was created last") {
  TeamBuilder builder{3};
  model::Parameter first = model::Parameter::depend_out;
  model::Parameter second = model::Parameter::depend_in;
  std::uint64_t second_address = 8;
  SUBCASE("in after out") {}
  SUBCASE("out after in") { std::swap(first, second); }
  SUBCASE("in after inoutset") { first = model::Parameter::depend_inoutset; }
  SUBCASE("omp_all_memory") {
    second = model::Parameter::depend_out;
    second_address = model::all_memory;
  }
  const AnalyzedTrace analyzed =
      builder.analyze_region([&](ThreadBuilder& thread, int thread_number) {
        if (thread_number == 0) {
          builder.create_task(thread, 1, first);
          builder.create_task(thread, 2, second, second_address);
          builder.create_task(thread.add_compute(5ms), 3, model::Parameter::depend_in, 16);
          return;
        }
        thread.enter_region("!$omp taskwait").add_compute(thread_number == 1 ? 1us : 30ms + 2us);
        builder.run_task(thread, thread_number, thread_number == 1 ? "produce" : "consume", 30ms);
        thread.leave_region();
      });

  CHECK(analyzed.get_delay_costs_by_cause("omp-taskwait") ==
        TimeByPath{{task_path_prefix + "produce on 1", 30ms}});
  for (const analysis::Wait& wait : analyzed.waits[model::LocationId{2}])
    CHECK((wait.marks & analysis::waits_for_task_creation) == 0);
}

TEST_CASE("a dependence that did not wait limits a predicted gain, and two readers have none") {
  for (const model::Parameter first : {model::Parameter::depend_out, model::Parameter::depend_in}) {
    TeamBuilder builder{2};
    const AnalyzedTrace analyzed =
        builder.analyze_region([&](ThreadBuilder& thread, int thread_number) {
          if (thread_number == 0) {
            builder.create_task(thread, 1, first);
            builder.create_task(thread, 2, model::Parameter::depend_in);
          }
          if (thread_number == 1) thread.add_compute("prepare", 30ms);
          builder.run_task(thread.enter_region("!$omp taskwait"), thread_number + 1, "cell", 20ms);
          thread.leave_region();
        });
    CHECK(predict_gain(analyzed, "prepare", 0) ==
          (first == model::Parameter::depend_out ? 10ms : 30ms));
  }
}

TEST_CASE("a taskwait or taskgroup with the barrier role is no barrier") {
  for (const char* name : {"!$omp taskwait", "!$omp taskgroup @main.c:15"}) {
    TeamBuilder builder{2};
    const std::string construct = builder.define_as_barrier(name);
    const AnalyzedTrace analyzed =
        builder.analyze_region([&](ThreadBuilder& thread, int thread_number) {
          for (int iteration = 0; iteration < 3; ++iteration) {
            if (thread_number == 0) thread.add_compute(construct, 1us).add_compute("work", 10ms);
            thread.add_omp_barrier();
          }
        });
    CHECK(analyzed.get_lost_time_by_location("omp-explicit-barrier") == TimeByLocation{0ms, 30ms});
    CHECK(analyzed.trace.notes.entries.empty());
  }
}

TEST_CASE("Score-P's taskgroup waits only if it ends with a task of another thread") {
  for (const Duration length : {20ms, 30ms}) {
    TeamBuilder builder{2};
    const std::string taskgroup = builder.define_as_barrier("!$omp taskgroup");
    const AnalyzedTrace analyzed =
        builder.analyze_region([&](ThreadBuilder& thread, int thread_number) {
          if (thread_number == 0) thread.add_compute(taskgroup, length + 5us);
          if (thread_number == 1) builder.run_task(thread, 1, "cell", 20ms);
        });
    CHECK(analyzed.get_lost_time_by_location("omp-taskwait") ==
          TimeByLocation{length == 20ms ? 20ms : 0ms, 0ms});
  }
}

TEST_CASE(
    "a worker that reports the closing barrier's end at the next fork is idle from the join") {
  TeamBuilder builder{2};
  const OTF2_CommRef team = builder.team;
  for (int iteration = 0; iteration < 4; ++iteration) {
    ThreadBuilder& master = builder.trace_builder.get_rank(0);
    master.add_records([](OTF2_EvtWriter* writer, OTF2_TimeStamp time) {
      OTF2_EvtWriter_ThreadFork(writer, nullptr, time, OTF2_PARADIGM_OPENMP, 2);
    });
    for (const int thread_number : {0, 1}) {
      ThreadBuilder& thread = builder.trace_builder.get_thread(0, thread_number);
      thread.add_records([team](OTF2_EvtWriter* writer, OTF2_TimeStamp time) {
        OTF2_EvtWriter_ThreadTeamBegin(writer, nullptr, time, team);
      });
      thread.enter_region("!$omp parallel")
          .add_compute(5ms)
          .add_compute("!$omp implicit barrier", thread_number * 20ms)
          .leave_region();
      thread.add_records([team](OTF2_EvtWriter* writer, OTF2_TimeStamp time) {
        OTF2_EvtWriter_ThreadTeamEnd(writer, nullptr, time, team);
      });
    }
    master.add_records([](OTF2_EvtWriter* writer, OTF2_TimeStamp time) {
      OTF2_EvtWriter_ThreadJoin(writer, nullptr, time, OTF2_PARADIGM_OPENMP);
    });
    master.add_compute("serial", 20ms);
  }

  const AnalyzedTrace analyzed{builder.trace_builder};
  CHECK(analyzed.get_lost_time_by_location("omp-idle") == TimeByLocation{0ms, 80ms});
  CHECK(analyzed.get_delay_costs_by_cause("omp-idle") == TimeByPath{{"main/serial on 0", 80ms}});
}
