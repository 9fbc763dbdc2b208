// Hybrid runs: each rank has a team of OpenMP threads.
#include <algorithm>

#include "benchmarks/shapes.h"

namespace kappa {
namespace {

using Kind = SimulatedEvent::Kind;

class Team {
 public:
  Team(SimulatedRun& run, std::uint32_t rank)
      : threads{&run.get_thread(rank), run.size.thread_count} {
    std::vector<OTF2_LocationRef> locations(threads.size());
    for (std::uint32_t thread = 0; thread < threads.size(); ++thread)
      locations[thread] = ArchiveWriter::make_location_ref(rank, thread);
    id_ = run.archive.intern_team(locations);
  }

  void fork_team(OTF2_RegionRef parallel) const {
    threads[0].record_event(Kind::fork, {}, threads.size());
    const Nanoseconds fork_time = threads[0].now;
    for (SimulatedThread& thread : threads) {
      thread.wait_until(fork_time);
      thread.advance_time(800);
      thread.record_event(Kind::team_begin, make_member_message(0));
      thread.enter_region(parallel);
    }
  }
  void join_team(OTF2_RegionRef parallel, OTF2_RegionRef closing_barrier) const {
    add_barrier(closing_barrier);
    for (SimulatedThread& thread : threads) {
      thread.leave_region(parallel);
      thread.record_event(Kind::team_end, make_member_message(0));
    }
    threads[0].wait_until(get_latest_time());
    threads[0].record_event(Kind::join);
  }
  void enter_region(OTF2_RegionRef region) const {
    for (SimulatedThread& thread : threads) thread.enter_region(region);
  }
  void leave_region(OTF2_RegionRef region) const {
    for (SimulatedThread& thread : threads) thread.leave_region(region);
  }
  void synchronize_threads() const {
    const Nanoseconds timestamp = get_latest_time();
    for (SimulatedThread& thread : threads) {
      thread.wait_until(timestamp);
      thread.advance_time(300);
    }
  }
  void add_barrier(OTF2_RegionRef region) const {
    enter_region(region);
    synchronize_threads();
    leave_region(region);
  }
  Message make_member_message(std::uint32_t thread) const { return {.peer = thread, .comm = id_}; }

  std::span<SimulatedThread> threads;
  std::uint32_t sequence_number = 0;  // lock acquisitions, or tasks

 private:
  Nanoseconds get_latest_time() const {
    return std::ranges::max_element(threads, {}, &SimulatedThread::now)->now;
  }
  OTF2_CommRef id_;
};

/// Repeats serial work, `body` in a parallel region, and an MPI_Allreduce.
void repeat_region(SimulatedRun& run, const std::function<void(Team&)>& body) {
  const auto step = run.intern_region("time_step"), serial = run.intern_region("prepare"),
             parallel = run.intern_region("!$omp parallel @main.c:10"),
             closing = run.intern_region("!$omp implicit barrier @main.c:30");
  std::vector<Team> teams;
  teams.reserve(run.size.rank_count);
  for (std::uint32_t rank = 0; rank < run.size.rank_count; ++rank) teams.emplace_back(run, rank);
  while (run.needs_more_events()) {
    run.enter_all(step);
    for (Team& team : teams) {
      team.threads[0].add_compute(serial, 8'000);
      team.fork_team(parallel);
      body(team);
      team.join_team(parallel, closing);
    }
    run.add_collective(run.mpi_allreduce, OTF2_COLLECTIVE_OP_ALLREDUCE, 8);
    run.leave_all(step);
  }
}

}  // namespace

void simulate_openmp(SimulatedRun& run) {
  const auto loop = run.intern_region("!$omp for @main.c:12"),
             loop_end = run.intern_region("!$omp implicit barrier @main.c:15"),
             rows = run.intern_region("update_rows"),
             critical = run.intern_region("!$omp critical @main.c:20"),
             block = run.intern_region("!$omp critical sblock @main.c:20"),
             barrier = run.intern_region("!$omp barrier @main.c:24");
  std::vector<SimulatedThread*> queue;
  repeat_region(run, [&](Team& team) {
    team.enter_region(loop);
    queue.clear();
    for (SimulatedThread& thread : team.threads) {
      thread.add_compute(rows, 30'000 + 4'000 * (queue.size() % 4));
      queue.push_back(&thread);
    }
    team.add_barrier(loop_end);
    team.leave_region(loop);
    team.enter_region(critical);
    std::ranges::stable_sort(queue, {}, &SimulatedThread::now);
    Nanoseconds release_time = 0;
    for (SimulatedThread* thread : queue) {
      thread->wait_until(release_time);
      thread->record_event(Kind::acquire, {}, ++team.sequence_number);
      thread->add_compute(block, 1'000);
      thread->record_event(Kind::release, {}, team.sequence_number);
      release_time = thread->now;
    }
    team.leave_region(critical);
    team.add_barrier(barrier);
  });
}

void simulate_tasks(SimulatedRun& run) {
  const auto single = run.intern_region("!$omp single @main.c:12"),
             block = run.intern_region("!$omp single sblock @main.c:12"),
             create = run.intern_region("!$omp create task @main.c:14"),
             task = run.intern_region("!$omp task @main.c:14"),
             work = run.intern_region("update_cell"),
             single_end = run.intern_region("!$omp implicit barrier @main.c:18");
  std::vector<Nanoseconds> creation_times(64);
  repeat_region(run, [&](Team& team) {
    SimulatedThread& creator = team.threads[0];
    std::uint32_t generation = team.sequence_number;
    team.enter_region(single);
    creator.enter_region(block);
    for (Nanoseconds& timestamp : creation_times) {
      creator.advance_time(1'500);
      creator.enter_region(create);
      creator.record_event(Kind::task_create, team.make_member_message(0), ++team.sequence_number);
      timestamp = creator.now;
      creator.leave_region(create);
    }
    creator.leave_region(block);
    team.enter_region(single_end);
    for (const Nanoseconds timestamp : creation_times) {
      const auto idle = std::ranges::min_element(team.threads, {}, &SimulatedThread::now);
      idle->wait_until(timestamp);
      idle->record_event(Kind::task_switch, team.make_member_message(0), ++generation);
      idle->enter_region(task);
      idle->add_compute(work, 2'000 + run.pick_below(12'000));
      idle->leave_region(task);
      idle->record_event(Kind::task_complete, team.make_member_message(0), generation);
      idle->record_event(Kind::task_switch, team.make_member_message(idle - team.threads.begin()),
                         0);
    }
    team.synchronize_threads();
    team.leave_region(single_end);
    team.leave_region(single);
  });
}

}  // namespace kappa
