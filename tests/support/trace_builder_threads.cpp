// The OpenMP and POSIX thread constructs of ThreadBuilder.
#include <algorithm>
#include <utility>

#include "tests/support/trace_builder.h"

namespace kappa {

struct ThreadBuilder::Team {
  struct Task {
    ThreadBuilder* creator;
    std::uint32_t generation;
    std::string region, work;
    Duration created, duration;
  };
  std::vector<ThreadBuilder*> members;
  OTF2_CommRef id = 0;
  ReadyTime fork_time;
  std::map<int, std::size_t> arrival_counts;  // by barrier
  std::map<int, Duration> last_arrival, release_times;
  std::deque<Task> tasks;
  Duration tasks_done{};

  std::uint32_t get_thread_number(const ThreadBuilder* member) const {
    return std::ranges::find(members, member) - members.begin();
  }
};

namespace {

std::string make_construct_name(const std::string& name, int line) {
  return "!$omp " + name + " @main.c:" + std::to_string(line);
}

constexpr int first_critical_lock = 1000;

}  // namespace

ThreadBuilder& ThreadBuilder::add_parallel(int threads, const Body& body, int line) {
  std::vector<ThreadBuilder*>& workers = workers_[depth_];
  for (int thread_number = 1; std::ssize(workers) < threads - 1; ++thread_number) {
    if (!builder_.threads_.contains({rank_, thread_number}))
      workers.push_back(&builder_.get_thread(rank_, thread_number));
  }
  const auto team = std::make_shared<Team>();
  team->members = {this};
  team->members.insert(team->members.end(), workers.begin(), workers.begin() + threads - 1);
  std::vector<OTF2_LocationRef> locations;
  locations.reserve(threads);
  for (const ThreadBuilder* member : team->members) locations.push_back(member->get_location_ref());
  team->id = builder_.get_archive().intern_team(locations);

  add_action([=, this] {
    team->fork_time = now_;
    OTF2_EvtWriter_ThreadFork(writer_, nullptr, make_timestamp(), OTF2_PARADIGM_OPENMP, threads);
  });
  for (ThreadBuilder* member : team->members) {
    const auto outer = std::exchange(member->team_, team);
    const int outer_barriers = std::exchange(member->barrier_count_, 0);
    ++member->depth_;
    member->wait_until([team] { return team->fork_time; }).add_compute(builder_.options_.call_cost);
    member->add_records([team](OTF2_EvtWriter* writer, OTF2_TimeStamp time) {
      OTF2_EvtWriter_ThreadTeamBegin(writer, nullptr, time, team->id);
    });
    body(member->enter_region(make_construct_name("parallel", line)),
         static_cast<int>(team->get_thread_number(member)));
    member->add_implicit_barrier(line).leave_region();
    member->add_records([team](OTF2_EvtWriter* writer, OTF2_TimeStamp time) {
      OTF2_EvtWriter_ThreadTeamEnd(writer, nullptr, time, team->id);
    });
    --member->depth_;
    member->barrier_count_ = outer_barriers;
    member->team_ = outer;
  }
  return add_action([this] {
    OTF2_EvtWriter_ThreadJoin(writer_, nullptr, make_timestamp(), OTF2_PARADIGM_OPENMP);
  });
}

ThreadBuilder& ThreadBuilder::run_tasks_until(const std::function<ReadyTime()>& ready) {
  return add_blocking_action([this, ready, team = team_] {
    if (const ReadyTime ready_time = ready()) {
      now_ = std::max(now_, *ready_time);
      return true;
    }
    if (team->tasks.empty()) return is_forced_;
    const Team::Task task = team->tasks.front();
    team->tasks.pop_front();
    const std::uint32_t creator = team->get_thread_number(task.creator);
    now_ = std::max(now_, task.created) + builder_.options_.call_cost;
    OTF2_EvtWriter_ThreadTaskSwitch(writer_, nullptr, make_timestamp(), team->id, creator,
                                    task.generation);
    write_enter(task.region);
    write_enter(task.work);
    now_ += task.duration;
    write_leave();
    write_leave();
    OTF2_EvtWriter_ThreadTaskComplete(writer_, nullptr, make_timestamp(), team->id, creator,
                                      task.generation);
    OTF2_EvtWriter_ThreadTaskSwitch(writer_, nullptr, make_timestamp(), team->id,
                                    team->get_thread_number(this), 0);
    --task.creator->tasks_open_;
    task.creator->tasks_done_ = std::max(task.creator->tasks_done_, now_);
    team->tasks_done = std::max(team->tasks_done, now_);
    builder_.has_progressed_ = true;
    return false;
  });
}

ThreadBuilder& ThreadBuilder::add_team_barrier(const std::string& region) {
  const int barrier = barrier_count_++;
  enter_region(region).add_action([this, barrier, team = team_] {
    ++team->arrival_counts[barrier];
    team->last_arrival[barrier] = std::max(team->last_arrival[barrier], now_);
  });
  run_tasks_until([barrier, team = team_]() -> ReadyTime {
    if (team->arrival_counts[barrier] < team->members.size()) return {};
    if (!team->release_times.contains(barrier) && team->tasks.empty()) {
      team->release_times[barrier] = std::max(team->last_arrival[barrier], team->tasks_done);
    }
    return team->release_times.contains(barrier) ? ReadyTime{team->release_times[barrier]}
                                                 : ReadyTime{};
  });
  return finish_call();
}

ThreadBuilder& ThreadBuilder::add_omp_barrier(int line) {
  return add_team_barrier(make_construct_name("barrier", line));
}

ThreadBuilder& ThreadBuilder::add_implicit_barrier(int line) {
  return add_team_barrier(make_construct_name("implicit barrier", line));
}

ThreadBuilder& ThreadBuilder::add_task(const std::string& work, Duration duration, int line) {
  const std::uint32_t generation = ++tasks_created_;
  enter_region(make_construct_name("create task", line)).add_action([=, this, team = team_] {
    OTF2_EvtWriter_ThreadTaskCreate(writer_, nullptr, make_timestamp(), team->id,
                                    team->get_thread_number(this), generation);
    team->tasks.push_back(
        {this, generation, make_construct_name("task", line), work, now_, duration});
    ++tasks_open_;
  });
  return finish_call();
}

ThreadBuilder& ThreadBuilder::add_taskwait(int line) {
  enter_region(make_construct_name("taskwait", line));
  return run_tasks_until([this] { return tasks_open_ == 0 ? ReadyTime{tasks_done_} : ReadyTime{}; })
      .finish_call();
}

ThreadBuilder& ThreadBuilder::acquire_lock(int lock, OTF2_Paradigm paradigm) {
  TraceBuilder::Lock& state = builder_.locks_[{rank_, lock}];
  wait_until(
      [&state] { return std::exchange(state.is_held, true) ? ReadyTime{} : state.release_time; });
  return add_compute(builder_.options_.call_cost).add_action([=, this, &state] {
    OTF2_EvtWriter_ThreadAcquireLock(writer_, nullptr, make_timestamp(), paradigm, lock,
                                     ++state.order);
  });
}

ThreadBuilder& ThreadBuilder::release_lock(int lock, OTF2_Paradigm paradigm) {
  return add_action([=, this, &state = builder_.locks_[{rank_, lock}]] {
    OTF2_EvtWriter_ThreadReleaseLock(writer_, nullptr, make_timestamp(), paradigm, lock,
                                     state.order);
    state.is_held = false;
    state.release_time = now_;
  });
}

ThreadBuilder& ThreadBuilder::add_critical(Duration duration, int line) {
  enter_region(make_construct_name("critical", line))
      .acquire_lock(first_critical_lock + line, OTF2_PARADIGM_OPENMP);
  add_compute(make_construct_name("critical sblock", line), duration);
  return release_lock(first_critical_lock + line, OTF2_PARADIGM_OPENMP).finish_call();
}

ThreadBuilder& ThreadBuilder::add_lock(int lock, OTF2_Paradigm paradigm) {
  return enter_region(paradigm == OTF2_PARADIGM_OPENMP ? "omp_set_lock" : "pthread_mutex_lock")
      .acquire_lock(lock, paradigm)
      .leave_region();
}

ThreadBuilder& ThreadBuilder::add_unlock(int lock, OTF2_Paradigm paradigm) {
  return enter_region(paradigm == OTF2_PARADIGM_OPENMP ? "omp_unset_lock" : "pthread_mutex_unlock")
      .release_lock(lock, paradigm)
      .finish_call();
}

ThreadBuilder& ThreadBuilder::create_thread(int thread) {
  ThreadBuilder& child = builder_.get_thread(rank_, thread);
  child.is_started_ = false;
  const OTF2_CommRef contingent =
      builder_.get_archive().intern_team({get_location_ref(), child.get_location_ref()});
  enter_region("pthread_create").add_action([=, this, &child] {
    OTF2_EvtWriter_ThreadCreate(writer_, nullptr, make_timestamp(), contingent, thread);
    child.is_started_ = true;
    child.now_ = now_ + builder_.options_.call_cost;
    OTF2_EvtWriter_ThreadBegin(child.writer_, nullptr, child.make_timestamp(), contingent, thread);
    child.add_action([=, &child] {
      OTF2_EvtWriter_ThreadEnd(child.writer_, nullptr, child.make_timestamp(), contingent, thread);
    });
  });
  return finish_call();
}

ThreadBuilder& ThreadBuilder::join_thread(int thread) {
  ThreadBuilder& child = builder_.get_thread(rank_, thread);
  const OTF2_CommRef contingent =
      builder_.get_archive().intern_team({get_location_ref(), child.get_location_ref()});
  enter_region("pthread_join").wait_until([&child] {
    return child.actions_.empty() ? ReadyTime{child.now_} : ReadyTime{};
  });
  add_compute(builder_.options_.call_cost);
  return add_action([=, this] {
           OTF2_EvtWriter_ThreadWait(writer_, nullptr, make_timestamp(), contingent, thread);
         })
      .leave_region();
}

}  // namespace kappa
