#include <fmt/format.h>

#include "base/parallel.h"
#include "tests/pattern-rules/diagnosed.h"

namespace kappa::pattern_rules {
namespace {

using Ranks = std::vector<std::uint32_t>;

TEST_CASE("each reference program gets the rule that it was written for") {
  const std::pair<std::string, std::string> cases[] = {
      {"barrier_imbalance", "load-imbalance"},
      {"blocked_sender_chain", "blocked-sender"},
      {"early_reduce", "early-reduce"},
      {"early_scan", "early-scan"},
      {"hybrid", "omp-loop-imbalance"},
      {"hybrid", "load-imbalance"},
      {"late_broadcast", "late-broadcast"},
      {"late_receiver_isend", "late-receiver"},
      {"late_receiver_rendezvous", "late-receiver"},
      {"late_receiver_ssend", "late-receiver"},
      {"late_sender", "late-sender"},
      {"late_sender_sendrecv", "late-sender"},
      {"late_sender_wait", "late-sender"},
      {"late_sender_waitall", "late-sender"},
      {"master_worker", "master-bottleneck"},
      {"mpi_io", "collective-io-wait"},
      {"mpi_io", "serial-io"},
      {"multiple_output", "multiple-output"},
      {"omp_critical", "omp-critical"},
      {"omp_explicit_barrier", "omp-barrier"},
      {"omp_lock", "omp-lock"},
      {"omp_loop_imbalance", "omp-loop-imbalance"},
      {"omp_tasks", "omp-taskwait"},
      {"persistent", "late-sender"},
      {"rma_fence", "rma-fence"},
      {"rma_pscw", "rma-late-post"},
      {"rma_pscw", "rma-early-wait"},
      {"rotating_imbalance", "shifting-imbalance"},
      {"subcomm_reversed", "late-sender"},
      {"wait_nxn", "load-imbalance"},
      {"wrong_order_different_source", "wrong-order"},
      {"wrong_order_same_source", "wrong-order"}};
  for (const auto& test_case : cases) {
    const DiagnosedTrace result{get_reference_trace_path(test_case.first)};
    INFO(test_case.first, ": ", test_case.second, ", beside ", result.get_top_finding().rule);
    CHECK(result.get_lost_ms(test_case.second) >
          0.2 * result.get_lost_ms(result.get_top_finding().rule));
  }
}

TEST_CASE("a barrier gets no hint that cannot help it") {
  const auto list_hint_ids = [](const std::string& name, const std::string& rule) {
    const DiagnosedTrace result{get_reference_trace_path(name)};
    std::string ids;
    for (const Advice& advice : result.get_finding(rule).advice) ids += advice.id + " ";
    return ids;
  };
  CHECK(list_hint_ids("omp_loop_imbalance", "omp-loop-imbalance") == "change-schedule collapse ");
  CHECK(list_hint_ids("omp_lock", "omp-barrier") == "relieve-lock ");
}

TEST_CASE("the balanced program gets no advice") {
  for (const Finding& finding :
       DiagnosedTrace{get_reference_trace_path("balanced")}.diagnosis.findings) {
    CHECK_MESSAGE(finding.advice.empty(), finding.rule);
  }
}

void add_imbalanced_steps(TraceBuilder& builder, const std::function<Duration(int)>& length) {
  repeat_steps(builder, 4, [&](ThreadBuilder& thread_builder, int rank, int) {
    thread_builder.add_compute("solve", length(rank)).add_allreduce();
  });
}

TEST_CASE(
    "imbalance names the ranks over and under, predicts the gain, and keeps its kind's patch") {
  TraceBuilder builder{4};
  add_imbalanced_steps(builder, [](int rank) { return rank == 3 ? 50ms : 10ms; });
  const DiagnosedTrace result{builder.write_archive()};
  CHECK(get_loss_kind_name(result.get_top_finding().kind) == "wait-at-nxn");
  CHECK(result.get_top_finding().ranks == Ranks{0, 1, 2});
  const Advice& advice = result.get_advice("load-imbalance", "rebalance");
  CHECK(advice.text.find("2.5 times the mean: too long on rank 3, too short on ranks 0-2") !=
        std::string::npos);
  CHECK(result.predict_gain_ms(advice.scenario) == make_approx(120));
  CHECK(
      result.get_advice("load-imbalance", "split-collective").scenario.at(0).crossing.is_unbounded);
}

TEST_CASE("imbalance that shows in a halo exchange is still imbalance") {
  TraceBuilder builder{4};
  repeat_steps(builder, 5, [](ThreadBuilder& thread_builder, int rank, int) {
    thread_builder.add_compute("solve", rank == 1 ? 30ms : 10ms);
    thread_builder.add_sendrecv((rank + 1) % 4, (rank + 3) % 4)
        .add_sendrecv((rank + 3) % 4, (rank + 1) % 4);
  });
  const DiagnosedTrace result{builder.write_archive()};
  CHECK(result.get_lost_ms("load-imbalance") > 250);
  CHECK(result.get_advice("load-imbalance", "hoist-send").scenario.size() == 1);
}

TEST_CASE("serial work is no imbalance, and all the calls of one collective are its members") {
  TraceBuilder builder{4};
  builder.get_rank(0).enter_region("lead").add_compute("plan", 40ms).add_barrier().leave_region();
  for (int rank = 1; rank < 4; ++rank)
    builder.get_rank(rank).enter_region("follow").add_barrier().leave_region();
  repeat_steps(builder, 1,
               [](ThreadBuilder& thread_builder, int, int) { thread_builder.add_barrier(); });
  const DiagnosedTrace result{builder.write_archive()};
  CHECK(result.get_top_finding().rule == "wait-at-barrier");
  CHECK(result.get_top_finding().member_paths.size() == 2);
  CHECK(result.predict_gain_ms(result.get_advice("wait-at-barrier", "spread-work").scenario) ==
        make_approx(30));
}

TEST_CASE("work that one rank does in the waiting function itself is serial") {
  TraceBuilder builder{3};
  for (int rank = 0; rank < 3; ++rank)
    builder.get_rank(rank)
        .enter_region("step")
        .add_compute(rank == 0 ? 30ms : 10us)
        .add_barrier()
        .leave_region();
  const DiagnosedTrace result{builder.write_archive()};
  CHECK(result.get_top_finding().rule == "wait-at-barrier");
  CHECK(result.predict_gain_ms(result.get_advice("wait-at-barrier", "spread-work").scenario) ==
        make_approx(20));
}

TEST_CASE("a node is slow only if a gap separates its ranks' times from the others'") {
  const auto get_top_rule = [](const std::function<Duration(int)>& length) {
    TraceBuilder builder{6};
    builder.get_archive().ranks_per_node = 2;
    add_imbalanced_steps(builder, length);
    return DiagnosedTrace{builder.write_archive()}.get_top_finding().rule;
  };
  CHECK(get_top_rule([](int rank) { return rank / 2 == 1 ? 15ms : 10ms; }) == "slow-node");
  CHECK(get_top_rule([](int rank) { return 10ms + rank * 2ms; }) == "load-imbalance");
  CHECK(get_top_rule([](int rank) { return rank == 1 || rank == 2 ? 15ms : 10ms; }) ==
        "load-imbalance");
}

TEST_CASE("counters tell a slow core from more work") {
  TraceBuilder builder{2};
  add_imbalanced_steps(builder, [](int rank) { return rank == 1 ? 20ms : 10ms; });
  const auto make_counter_edit = [](double on_slow_rank) {
    return [=](model::Trace& trace) {
      trace.counters.push_back({"PAPI_TOT_INS", "", true});
      for (model::Location& location : trace.locations) {
        double value = 0;
        for (model::Step step = 0; step < location.timeline.size(); ++step) {
          location.counters[0].push_back({location.timeline.get_time(step), value});
          if (trace.get_region(location.timeline.get_path(step)).name == "solve")
            value += location.rank == 1 ? on_slow_rank : 100;
        }
      }
    };
  };
  const DiagnosedTrace equal_work{builder.write_archive(), {.edit_trace = make_counter_edit(100)}};
  CHECK(equal_work.get_top_finding().rule == "slow-core");
  CHECK(equal_work.diagnosis.counters.at(equal_work.find_path("solve")).at("PAPI_TOT_INS") == 800);
  CHECK(DiagnosedTrace{builder.write_archive(), {.edit_trace = make_counter_edit(200)}}
            .get_top_finding()
            .rule == "load-imbalance");
}

TEST_CASE("the part of a wait that a buffer flush causes is measurement") {
  TraceBuilder builder{2};
  builder.get_rank(0).add_compute("fill", 10ms).add_compute("TRACE BUFFER FLUSH", 30ms).add_send(1);
  builder.get_rank(1).add_receive(0);
  const DiagnosedTrace result{builder.write_archive()};
  CHECK(result.get_lost_ms("late-sender") == make_approx(10));
  CHECK(result.get_lost_ms("measurement") == make_approx(60));
  CHECK(result.get_finding("measurement").advice.size() == 1);
}

TEST_CASE("tiny functions get a filter that keeps the callers of MPI") {
  TraceBuilder builder{1, {.call_cost = 0ns}};
  repeat_steps(builder, 12'000, [](ThreadBuilder& thread_builder, int, int) {
    thread_builder.add_compute("operator []", 200ns);
  });
  builder.get_rank(0).enter_region("sync").add_barrier().leave_region();
  const DiagnosedTrace result{builder.write_archive()};
  const std::string filter =
      "SCOREP_REGION_NAMES_BEGIN EXCLUDE operator?[[]] SCOREP_REGION_NAMES_END";
  CHECK(result.diagnosis.notes.entries.at(model::TraceAnomaly::tiny_functions)
            .detail.ends_with(filter));
  CHECK(result.get_advice("measurement", "filter-functions").text.ends_with(filter));
}

TEST_CASE("the cost of messages is a finding only where it matters") {
  const auto get_lost_ms = [](const std::string& rule, int count, std::uint64_t bytes,
                              Duration cost, Duration work) {
    TraceBuilder builder{2, {.call_cost = cost}};
    repeat_steps(builder, count, [&](ThreadBuilder& thread_builder, int rank, int) {
      thread_builder.add_compute(work).add_sendrecv(1 - rank, 1 - rank, {.bytes = bytes});
    });
    return DiagnosedTrace{builder.write_archive()}.get_lost_ms(rule);
  };
  CHECK(get_lost_ms("many-small-messages", 1000, 8, 2us, 1us) == make_approx(4));
  CHECK(get_lost_ms("many-small-messages", 1000, 8, 2us, 1ms) == 0);
  CHECK(get_lost_ms("transfer-bound", 10, 1 << 20, 1ms, 1ms) == make_approx(20));
  CHECK(get_lost_ms("transfer-bound", 10, 1 << 20, 1ms, 1s) == 0);
}

TEST_CASE("a gain is predicted only for small messages that need no answer in between") {
  const auto get_scenario = [](int burst) {
    TraceBuilder builder{2};
    repeat_steps(builder, 1200 / burst, [&](ThreadBuilder& thread_builder, int rank, int) {
      for (int message = 0; message < burst; ++message)
        thread_builder.add_irecv(1 - rank).add_isend(1 - rank);
      thread_builder.add_waitall();
    });
    return DiagnosedTrace{builder.write_archive()}
        .get_advice("many-small-messages", "aggregate-messages")
        .scenario;
  };
  CHECK(get_scenario(1).empty());
  CHECK(get_scenario(10).at(0).amount == doctest::Approx{0.1});
}

TEST_CASE("the gain of one edit covers every call path to its line") {
  TraceBuilder builder{2};
  for (const char* caller : {"solve", "check"}) {
    repeat_steps(builder, 1, [&](ThreadBuilder& thread_builder, int, int) {
      thread_builder.enter_region(caller).enter_region("dot");
    });
    repeat_steps(builder, 1000,
                 [](ThreadBuilder& thread_builder, int, int) { thread_builder.add_allreduce(); });
    repeat_steps(builder, 1, [](ThreadBuilder& thread_builder, int, int) {
      thread_builder.leave_region().leave_region();
    });
  }
  const DiagnosedTrace result{builder.write_archive()};
  CHECK(result.predict_gain_ms(
            result.get_advice("many-small-messages", "aggregate-messages").scenario) ==
        make_approx(2 * 0.97));
}

TEST_CASE("a partner that is slow inside MPI is no fault of the code") {
  TraceBuilder builder{2};
  for (int step = 0; step < 10; ++step) {
    builder.get_rank(0).add_compute("MPI_Isend", 4ms).add_barrier();
    builder.get_rank(1).add_barrier();
  }
  CHECK(DiagnosedTrace{builder.write_archive()}.get_lost_ms("stalled-partner") == make_approx(40));
}

TEST_CASE("another schedule is advised only where the same thread is slow") {
  const auto get_first_hint = [](int period) {
    TraceBuilder builder{1};
    repeat_steps(builder, 8, [&](ThreadBuilder& thread_builder, int, int step) {
      thread_builder.add_parallel(2, [&](ThreadBuilder& thread, int thread_number) {
        thread.add_compute("work", thread_number == step % period ? 2ms : 1ms);
      });
    });
    return DiagnosedTrace{builder.write_archive()}.get_top_finding().advice.at(0).id;
  };
  CHECK(get_first_hint(1) == "change-schedule");
  CHECK(get_first_hint(2) == "check-noise");
}

TEST_CASE("a sampled library frame counts as its caller") {
  TraceBuilder builder{2};
  builder.get_rank(0)
      .enter_region("integrate @a.c:3")
      .add_compute("__sin", 10ms)
      .add_compute("__cos", 10ms)
      .leave_region()
      .add_send(1);
  builder.get_rank(1).add_receive(0);
  const auto mark_sampled = [](model::Trace& trace) {
    for (model::Region& region : trace.regions) {
      if (region.name.starts_with("__")) region = {.name = region.name, .is_sampled = true};
    }
  };
  const DiagnosedTrace result{builder.write_archive(), {.edit_trace = mark_sampled}};
  CHECK(result.trace.get_region(result.get_top_finding().causes.at(0).path)
            .name.starts_with("integrate"));
  CHECK(result.trace.to_seconds(result.get_top_finding().causes.at(0).cost) * 1000 ==
        make_approx(20));
}

TEST_CASE("a loop of tests is polling") {
  TraceBuilder builder{2};
  builder.get_rank(0).add_compute("fill", 5ms).add_send(1);
  builder.get_rank(1).add_irecv(0).add_test_loop(0, 2us);
  const DiagnosedTrace result{builder.write_archive()};
  CHECK(result.get_top_finding().rule == "polling");
  CHECK(result.get_lost_ms("polling") == make_approx(5));
}

TEST_CASE("small file requests are a cost, and large ones are not") {
  const auto get_lost_ms = [](std::uint64_t bytes) {
    TraceBuilder builder{1};
    repeat_steps(builder, 200, [](ThreadBuilder& thread_builder, int, int) {
      thread_builder.add_compute("MPI_File_write", 50us);
    });
    const auto add_bytes = [&](model::Trace& trace) {
      model::Location& location = trace.locations.front();
      for (model::Step step = 0; step < location.timeline.size(); ++step) {
        if (model::is_io(trace.get_region(location.timeline.get_path(step)).role))
          location.amounts.push_back({step, 0, bytes});
      }
    };
    return DiagnosedTrace{builder.write_archive(), {.edit_trace = add_bytes}}.get_lost_ms(
        "small-io");
  };
  CHECK(get_lost_ms(16) == make_approx(10));
  CHECK(get_lost_ms(1 << 20) == 0);
}

TEST_CASE("time in a wait that has no records is unexplained") {
  TraceBuilder builder{1};
  builder.get_rank(0).add_compute("MPI_Wait", 10ms);
  CHECK(DiagnosedTrace{builder.write_archive()}.get_lost_ms("unexplained") == make_approx(10));
}

TEST_CASE("samples show only the imbalance that is left in the ranks' totals") {
  TraceBuilder builder{2, {.init_and_finalize = false}};
  builder.get_rank(0).add_compute("solve", 50ms).add_compute("pack", 10ms);
  builder.get_rank(1).add_compute("solve", 20ms).add_compute("pack", 20ms);
  const auto mark_sampled_only = [](model::Trace& trace) {
    trace.notes.add_anomaly(model::TraceAnomaly::sampled_only);
  };
  const DiagnosedTrace result{builder.write_archive(), {.edit_trace = mark_sampled_only}};
  CHECK(result.get_lost_ms("load-imbalance") == make_approx(20));
  CHECK(result.get_top_finding().causes.at(0).ranks == Ranks{0});
}

TEST_CASE("idle threads are classified by what their master does") {
  TraceBuilder builder{2};
  const auto work = [](ThreadBuilder& thread, int) { thread.add_compute("work", 5ms); };
  builder.get_rank(0)
      .add_parallel(3, work)
      .add_compute("prepare", 10ms)
      .add_receive(1)
      .add_parallel(3, work);
  builder.get_rank(1).add_compute("fill", 45ms).add_send(0).add_compute("fill", 5ms);
  const DiagnosedTrace result{builder.write_archive()};
  CHECK(result.get_lost_ms("omp-serial-section") == make_approx(20));
  CHECK(result.get_lost_ms("threads-idle-in-mpi") == make_approx(60));
}

TEST_CASE("the OpenMP runtime's costs are findings") {
  const auto get_top_rule = [](int regions, const ThreadBuilder::Body& body) {
    TraceBuilder builder{1};
    repeat_steps(builder, regions, [&](ThreadBuilder& thread_builder, int, int) {
      thread_builder.add_parallel(2, body);
    });
    return DiagnosedTrace{builder.write_archive()}.get_top_finding().rule;
  };
  const auto make_task_body = [](int count, Duration prepare_time, Duration length) {
    return [=](ThreadBuilder& thread, int thread_number) {
      for (int task = 0; thread_number == 0 && task < count; ++task)
        thread.add_compute("prepare", prepare_time).add_task("work", length);
    };
  };
  CHECK(get_top_rule(600, [](ThreadBuilder& thread, int) { thread.add_compute("work", 3us); }) ==
        "omp-fork-overhead");
  CHECK(get_top_rule(1, make_task_body(1200, 0us, 1us)) == "omp-fine-tasks");
  CHECK(get_top_rule(1, make_task_body(10, 5ms, 1ms)) == "omp-task-starvation");
}

TEST_CASE("only the waits within the focus count") {
  TraceBuilder builder{2};
  add_imbalanced_steps(builder, [](int rank) { return rank == 1 ? 20ms : 10ms; });
  const auto restrict_focus = [](const model::Trace& trace, analysis::Focus& focus) {
    for (analysis::TimeSpan& span : focus.spans) span.end = trace.begin + trace.to_ticks(0.035);
  };
  const DiagnosedTrace result{builder.write_archive(), {.edit_focus = restrict_focus}};
  CHECK(result.get_lost_ms("load-imbalance") == make_approx(15));
  CHECK(result.get_top_finding().count == 2);
}

TEST_CASE("the findings are the same for any number of threads") {
  const auto format_summary = [](unsigned threads) {
    base::set_thread_count(threads);
    std::string text;
    for (const Finding& finding :
         DiagnosedTrace{get_reference_trace_path("master_worker")}.diagnosis.findings) {
      text += fmt::format("{} {} {} {}\n", finding.rule, finding.lost_time,
                          finding.longest_wait.begin, fmt::join(finding.ranks, ","));
      for (const Advice& advice : finding.advice) text += advice.text;
    }
    return text;
  };
  CHECK(format_summary(1) == format_summary(4));
  base::set_thread_count(0);
}

}  // namespace
}  // namespace kappa::pattern_rules
