#include <fmt/format.h>

#include <cstdlib>
#include <random>

#include "analysis/structure/main_loop.h"
#include "base/temporary_directory.h"
#include "tests/pattern-rules/diagnosed.h"

namespace kappa::pattern_rules {
namespace {

using Grid = std::vector<int>;

/// Returns the neighbour of `rank` along `axis` in `direction` (1 or -1), or -1 if there is none.
int find_neighbour(const Grid& grid, int rank, std::size_t axis, int direction,
                   bool periodic = false) {
  int stride = 1;
  for (std::size_t inner_axis = axis + 1; inner_axis < grid.size(); ++inner_axis)
    stride *= grid[inner_axis];
  const int from = rank / stride % grid[axis];
  const int to = (from + direction + grid[axis]) % grid[axis];
  return to == from + direction || periodic ? rank + (to - from) * stride : -1;
}

void add_halo_exchange(ThreadBuilder& thread_builder, int rank, const Grid& grid, bool periodic) {
  thread_builder.enter_region("exchange");
  for (std::size_t axis = 0; axis < grid.size(); ++axis) {
    for (const int direction : {-1, 1}) {
      if (const int peer = find_neighbour(grid, rank, axis, direction, periodic); peer >= 0)
        thread_builder.add_irecv(peer).add_isend(peer);
    }
  }
  thread_builder.add_waitall().leave_region();
}

void add_sweep(ThreadBuilder& thread_builder, int rank, const Grid& grid, int direction, int blocks,
               Duration length) {
  thread_builder.enter_region(direction > 0 ? "forward" : "backward");
  for (int block = 0; block < blocks; ++block) {
    for (std::size_t axis = 0; axis < grid.size(); ++axis) {
      if (const int peer = find_neighbour(grid, rank, axis, -direction); peer >= 0)
        thread_builder.add_receive(peer);
    }
    thread_builder.add_compute("relax", length);
    for (std::size_t axis = 0; axis < grid.size(); ++axis) {
      if (const int peer = find_neighbour(grid, rank, axis, direction); peer >= 0)
        thread_builder.add_send(peer);
    }
  }
  thread_builder.leave_region();
}

TEST_CASE("a halo exchange is recognised with its grid") {
  for (const Grid& grid : {Grid{2}, {3}, {6}, {2, 2}, {2, 3}, {4, 3}, {2, 3, 2}}) {
    for (const bool periodic : {false, true}) {
      TraceBuilder builder{std::accumulate(grid.begin(), grid.end(), 1, std::multiplies{})};
      repeat_steps(builder, 4, [&](ThreadBuilder& thread_builder, int rank, int) {
        add_halo_exchange(thread_builder.add_compute("solve", 1ms + rank * 100us), rank, grid,
                          periodic);
        thread_builder.add_allreduce();
      });
      const DiagnosedTrace result{builder.write_archive()};
      REQUIRE(result.format_structures() == fmt::format("halo-exchange {}", fmt::join(grid, "x")));
      CHECK(result.diagnosis.structures[0].path == result.find_path("exchange"));
    }
  }
}

TEST_CASE("sweeps there and back are wavefronts, and a later exchange is a phase of its own") {
  TraceBuilder builder{6};
  repeat_steps(builder, 3, [](ThreadBuilder& thread_builder, int rank, int) {
    for (const int direction : {1, -1}) add_sweep(thread_builder, rank, {2, 3}, direction, 4, 1ms);
    add_halo_exchange(thread_builder, rank, {2, 3}, false);
  });
  CHECK(DiagnosedTrace{builder.write_archive()}.format_structures() ==
        "wavefront 2x3, wavefront 2x3, halo-exchange 2x3");
}

TEST_CASE("exchanges at every level of a recursion are one phase") {
  TraceBuilder builder{2};
  repeat_steps(builder, 500, [](ThreadBuilder& thread_builder, int rank, int) {
    thread_builder.enter_region("descend").add_sendrecv(1 - rank, 1 - rank);
  });
  repeat_steps(builder, 500,
               [](ThreadBuilder& thread_builder, int, int) { thread_builder.leave_region(); });
  CHECK(DiagnosedTrace{builder.write_archive()}.format_structures() == "halo-exchange 2");
}

TEST_CASE("two ranks that sweep there and back are a pipeline") {
  TraceBuilder builder{2};
  repeat_steps(builder, 12, [](ThreadBuilder& thread_builder, int rank, int step) {
    const bool is_leader = step / 2 % 2 == rank;
    if (!is_leader) thread_builder.add_receive(1 - rank);
    thread_builder.add_compute("relax", 5ms);
    if (is_leader) thread_builder.add_send(1 - rank);
  });
  const DiagnosedTrace result{builder.write_archive()};
  CHECK(result.format_structures() == "pipeline 2");
  CHECK(result.get_top_finding().rule == "pipeline-fill");
}

TEST_CASE("where all send to all, only small corners make a grid") {
  const auto get_structures = [](std::uint64_t corner_bytes) {
    TraceBuilder builder{4};
    repeat_steps(builder, 6, [&](ThreadBuilder& thread_builder, int rank, int) {
      for (const int rank_mask : {1, 2, 3})
        thread_builder.add_sendrecv(rank ^ rank_mask, rank ^ rank_mask,
                                    {.bytes = rank_mask == 3 ? corner_bytes : 800});
    });
    return DiagnosedTrace{builder.write_archive()}.format_structures();
  };
  CHECK(get_structures(8) == "halo-exchange 2x2");
  CHECK(get_structures(800) == "");
}

TEST_CASE("two ranks that exchange in a fixed order exchange halos") {
  TraceBuilder builder{2};
  for (int step = 0; step < 5; ++step) {
    builder.get_rank(0).add_compute(1ms).add_send(1).add_receive(1);
    builder.get_rank(1).add_compute(1ms).add_receive(0).add_send(0);
  }
  CHECK(DiagnosedTrace{builder.write_archive()}.format_structures() == "halo-exchange 2");
}

TEST_CASE("a ping-pong is no halo exchange") {
  TraceBuilder builder{2};
  for (int step = 0; step < 5; ++step) {
    builder.get_rank(0).add_send(1).add_receive(1);
    builder.get_rank(1).add_receive(0).add_send(0);
  }
  CHECK(DiagnosedTrace{builder.write_archive()}.format_structures().empty());
}

TEST_CASE("random traffic has no structure") {
  for (unsigned seed = 0; seed < 60; ++seed) {
    std::mt19937 random{seed};
    const int ranks = 3 + static_cast<int>(seed % 7);
    TraceBuilder builder{ranks};
    for (unsigned message = 0; message < 20 + seed * 5; ++message) {
      const int from = static_cast<int>(random() % ranks);
      const int to = (from + 1 + static_cast<int>(random() % (ranks - 1))) % ranks;
      builder.get_rank(from).add_compute("work", 10us * (random() % 50)).add_send(to);
      builder.get_rank(to).add_receive(from);
    }
    CHECK_MESSAGE(DiagnosedTrace{builder.write_archive()}.format_structures() == "", "seed ", seed);
  }
}

struct PipelineBuilder : TraceBuilder {
  PipelineBuilder(int blocks, Duration length, int slow_stage = -1)
      : TraceBuilder{4, {.call_cost = 20us}} {
    repeat_steps(*this, 3, [&](ThreadBuilder& thread_builder, int rank, int) {
      add_sweep(thread_builder, rank, {4}, 1, blocks, rank == slow_stage ? 3 * length : length);
      thread_builder.add_barrier();
    });
  }
};

double to_milliseconds(Duration length) { return static_cast<double>(length.count()) / 1e6; }

TEST_CASE("a pipeline's gain from smaller blocks is that of the run which has them") {
  PipelineBuilder builder{2, 8ms};
  const DiagnosedTrace result{builder.write_archive()};
  CHECK(result.format_structures() == "pipeline 4");
  const analysis::Scenario& scenario =
      result.get_advice("pipeline-fill", "smaller-blocks").scenario;
  const int split = static_cast<int>(scenario.at(0).amount);
  CHECK(result.predict_gain_ms(scenario) ==
        make_approx(to_milliseconds(builder.get_duration() -
                                    PipelineBuilder{2 * split, 8000us / split}.get_duration()))
            .epsilon(0.05));
}

TEST_CASE("a slow stage is named") {
  PipelineBuilder builder{20, 1ms, 2};
  CHECK(DiagnosedTrace{builder.write_archive()}
            .get_advice("slow-stage", "split-stage")
            .text.starts_with("Rank 2 has 2 times"));
}

/// A master/worker run in which each item goes to the worker that requests first.
struct MasterWorkerBuilder : TraceBuilder {
  MasterWorkerBuilder(int workers, Duration prepare_time, const std::vector<Duration>& items)
      : TraceBuilder{workers + 1} {
    std::vector<Duration> request_times(workers);
    Duration now{};
    for (std::size_t item = 0; item < items.size() + workers; ++item) {
      const auto next = std::ranges::min_element(request_times);
      const int worker = static_cast<int>(next - request_times.begin()) + 1;
      get_rank(0).add_receive(worker);
      get_rank(worker).add_send(0).add_receive(0);
      now = std::max(now, *next) + prepare_time;
      *next = item < items.size() ? now + items[item] : Duration::max();
      if (item < items.size()) {
        get_rank(0).add_compute("prepare", prepare_time);
        get_rank(worker).add_compute("process", items[item]);
      }
      get_rank(0).add_send(worker);
    }
  }
};

TEST_CASE("a busy master is a bottleneck, and the work is scheduled again for other counts") {
  const std::vector<Duration> items(40, 15ms);
  MasterWorkerBuilder builder{6, 10ms, items};
  const DiagnosedTrace result{builder.write_archive()};
  CHECK(result.format_structures() == "master-worker");
  CHECK(result.get_top_finding().rule == "master-bottleneck");
  CHECK(result.get_advice("master-bottleneck", "fewer-workers")
            .text.starts_with("Use 3 of the 6 workers"));
  for (const int workers : {1, 2}) {
    CHECK(result.predict_gain_ms({{analysis::Edit::Kind::set_workers, {}, 1.0 * workers}}) ==
          make_approx(to_milliseconds(builder.get_duration() -
                                      MasterWorkerBuilder{workers, 10ms, items}.get_duration())));
  }
  CHECK(result.predict_gain_ms(result.get_advice("master-bottleneck", "relieve-master").scenario) ==
        make_approx(to_milliseconds(builder.get_duration() -
                                    MasterWorkerBuilder{6, 5ms, items}.get_duration())));
  const analysis::Scenario moved{
      {analysis::Edit::Kind::start_earlier, {result.find_path("MPI_Send")}}};
  CHECK(!result.diagnosis.predict_gains({&moved, 1}).at(0).is_known);
}

TEST_CASE("a long last item starves the other workers") {
  std::vector<Duration> items(9, 10ms);
  items.back() = 80ms;
  MasterWorkerBuilder builder{4, 10us, items};
  const DiagnosedTrace result{builder.write_archive()};
  const analysis::Scenario& scenario = result.get_advice("idle-workers", "smaller-items").scenario;
  const int split = static_cast<int>(scenario.at(0).amount);
  std::vector<Duration> pieces;
  for (const Duration item : items) pieces.insert(pieces.end(), split, item / split);
  CHECK(
      result.predict_gain_ms(scenario) ==
      make_approx(to_milliseconds(builder.get_duration() -
                                  MasterWorkerBuilder{4, 10000ns / split, pieces}.get_duration())));
}

TEST_CASE("work that is assigned in a fixed order keeps its recorded dependencies") {
  TraceBuilder builder{4};
  for (int step = 0; step < 4; ++step) {
    for (int worker = 1; worker < 4; ++worker) builder.get_rank(0).add_send(worker);
    for (int worker = 1; worker < 4; ++worker) {
      builder.get_rank(worker).add_receive(0).add_compute("process", 10ms * worker).add_send(0);
      builder.get_rank(0).add_receive(worker);
    }
  }
  const DiagnosedTrace result{builder.write_archive()};
  CHECK(result.predict_gain_ms({{analysis::Edit::Kind::balance, {result.find_path("process")}}}) ==
        make_approx(40));
  const analysis::Scenario fewer{{analysis::Edit::Kind::set_workers, {}, 2}};
  CHECK(!result.diagnosis.predict_gains({&fewer, 1}).at(0).is_known);
}

TEST_CASE("the main loop is the outermost that holds most of the time") {
  TraceBuilder builder{2};
  repeat_steps(builder, 50, [](ThreadBuilder& thread_builder, int, int) {
    thread_builder.add_compute("read_line", 10us);
  });
  repeat_steps(builder, 1, [](ThreadBuilder& thread_builder, int, int) {
    thread_builder.enter_region("simulate");
  });
  repeat_steps(builder, 20, [](ThreadBuilder& thread_builder, int rank, int step) {
    thread_builder.enter_region(rank == 0 ? "step" : "other_step");
    for (int sweep = 0; sweep < 3; ++sweep) thread_builder.add_compute("smooth", 1ms);
    thread_builder.add_allreduce().leave_region();
    if (step % 5 == 0) thread_builder.add_compute("output", 1us);
  });
  repeat_steps(builder, 1, [](ThreadBuilder& thread_builder, int, int) {
    thread_builder.leave_region().add_compute("finish", 9ms);
  });
  const DiagnosedTrace result{builder.write_archive()};
  const auto loop = analysis::find_main_loop(result.trace);
  REQUIRE(loop);
  CHECK(loop->call == result.find_path("step"));
  CHECK(loop->iteration_count == 20);
  CHECK(result.format_structures() == "bulk-synchronous");
  for (const auto& [first, last, length] : {std::tuple{2, 7, 15.0}, {18, 99, 6.0}, {30, 40, 0.0}}) {
    for (const analysis::TimeSpan& span :
         analysis::find_iteration_spans(result.trace, *loop, first, last)) {
      CHECK(to_milliseconds(Duration{span.get_length()}) == make_approx(length));
    }
  }
}

TEST_CASE("a call for each neighbour is not an iteration, and a straight run has no loop") {
  TraceBuilder builder{3};
  repeat_steps(builder, 10, [](ThreadBuilder& thread_builder, int rank, int) {
    thread_builder.add_compute(1ms)
        .add_sendrecv((rank + 1) % 3, (rank + 2) % 3)
        .add_sendrecv((rank + 2) % 3, (rank + 1) % 3)
        .add_allreduce();
  });
  CHECK(analysis::find_main_loop(DiagnosedTrace{builder.write_archive()}.trace)
            .value()
            .iteration_count == 10);
  TraceBuilder loop_free{1};
  loop_free.get_rank(0).add_compute("solve", 1ms).add_barrier();
  CHECK(!analysis::find_main_loop(DiagnosedTrace{loop_free.write_archive()}.trace));
}

#ifdef KAPPA_MPIEXEC
TEST_CASE("each structure is recognised on a real run") {
  for (const auto& test_case : {std::pair{"farm", "master-worker"},
                                {"pipeline", "pipeline 6"},
                                {"wavefront", "wavefront 3x2"},
                                {"halo", "halo-exchange 3x2"},
                                {"steps", "bulk-synchronous"},
                                {"random", ""}}) {
    const base::TemporaryDirectory directory;
    const std::string command = fmt::format(
        "timeout 120 '{0}/bin/kappa' record -o '{1}/trace' -- '{2}' --allow-run-as-root "
        "--oversubscribe "
        "-n 6 '{0}/tests/structures' {3} >'{1}/log' 2>&1",
        KAPPA_BINARY_DIR, directory.get_path().string(), KAPPA_MPIEXEC, test_case.first);
    REQUIRE_MESSAGE(std::system(command.c_str()) == 0,
                    read_file_text(directory.get_path() / "log"));
    const DiagnosedTrace result{directory.get_path() / "trace"};
    CHECK(result.format_structures() == std::string{test_case.second});
    if (!result.format_structures().starts_with("bulk")) continue;
    CHECK(analysis::find_main_loop(result.trace).value().iteration_count == 8);
  }
}
#endif

}  // namespace
}  // namespace kappa::pattern_rules
