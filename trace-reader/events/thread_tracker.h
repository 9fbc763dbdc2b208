#pragma once

#include <map>
#include <vector>

#include "trace-reader/events/event_context.h"

namespace kappa::trace_reader {

/// Turns one location's records of thread teams, barriers, tasks, locks and POSIX threads into
/// links and into the marks that other threads' links are matched to.
///
/// A task's id is its creator's thread number in the high 32 bits and its generation number in the
/// low ones. The implicit task has id 0.
class ThreadTracker {
 public:
  using Ref = Definitions::Ref;
  using u32 = std::uint32_t;
  using u64 = std::uint64_t;

  /// These two are for `context.path`, a region that is neither the user's nor MPI's. The caller
  /// adds the step after the region.
  void enter_construct(EventContext& context);
  void leave_construct(EventContext& context);
  /// Reports the waits that cannot be matched, after the last record.
  static void finish_location(EventContext& context);

  void fork_team(EventContext& context) { fork_step_ = context.split_step(); }
  void join_team(EventContext& context) {
    if (const u32 row = std::exchange(ended_fork_row_, base::none<u32>); row != base::none<u32>)
      context.import_state.forks[row].join_time = context.now;
  }
  void begin_team(EventContext& context, Ref ref);
  void end_team(EventContext& context);
  /// Moves a fork that has no team yet from `old_step` to `new_step`.
  void move_fork(model::Step old_step, model::Step new_step) {
    if (fork_step_ == old_step) fork_step_ = new_step;
  }

  static void create_task(EventContext& context) {
    context.location.marks.task_creations.push_back(context.split_step());
  }
  /// Later dependence parameters belong to the task of this `generation`.
  void create_task(EventContext& context, u32 generation) {
    created_generation_ = generation;
    create_task(context);
  }
  /// `creator` is a thread number in the team, or `none`.
  void switch_task(EventContext& context, u32 creator, u64 task);
  void complete_task(EventContext& context);
  bool is_in_explicit_task() const { return task_ != 0; }
  /// Whether an explicit task is running and has no open region on this thread.
  bool is_at_task_root(const EventContext& context) const {
    return task_ != 0 && context.path == tasks_root_;
  }
  /// An untied task leaves `region`, which it entered on another thread. Moves the task's steps
  /// since it resumed here under that region.
  void leave_migrated_region(EventContext& context, model::RegionId region) const;
  /// Handles any parameter but `sleep`.
  void add_parameter(EventContext& context, model::Parameter parameter, u64 value);

  /// `order` counts the acquisitions of `lock`.
  static void acquire_lock(EventContext& context, u32 lock, u32 order);
  static void release_lock(EventContext& context, u32 lock, u32 order);

  /// `key` identifies the created thread.
  static void create_thread(EventContext& context, u32 key);
  static void begin_thread(EventContext& context, u32 key);
  static void end_thread(EventContext& context, u32 key);
  static void join_thread(EventContext& context, u32 key);

 private:
  struct Team {
    model::GroupId group;
    u32* collective_count;  // forks and barriers so far, in all of the team's parallel regions
    bool is_master;
    model::CallPathId outer_path;
    u64 outer_task;
    u32 barrier = base::none<u32>;  // the link row of the open barrier
    u32 fork = base::none<u32>;     // the row in `import_state.forks`, on the master
  };
  struct CachedTeam {
    Ref ref = base::none<Ref>;
    model::GroupId group = base::none<model::GroupId>;
    u32* collective_count = nullptr;
  };
  struct SuspendedTask {
    u64 task;
    model::CallPathId path;
  };

  model::GroupId get_team() const {
    return teams_.empty() ? base::none<model::GroupId> : teams_.back().group;
  }
  model::CallPathId get_idle_path(EventContext& context);
  void add_idle_link(EventContext& context, model::LinkKind kind, u32 creator);
  void add_task_event(EventContext& context, base::Column<LocationImportState::TaskEvent>& events,
                      u64 task);
  static void post_ordered(EventContext& context, u32 key, model::Step step);
  static model::Link* find_ordered_link(EventContext& context);

  std::vector<Team> teams_;  // the innermost is last
  std::map<model::GroupId, u32> collective_counts_;
  CachedTeam last_team_;
  model::CallPathId idle_path_ = base::none<model::CallPathId>;
  model::CallPathId tasks_root_ = base::none<model::CallPathId>;
  std::vector<SuspendedTask> suspended_tasks_;
  u64 task_ = 0;
  model::Step resume_step_ = 0;  // where the running task last began to run on this thread
  u32 created_generation_ = 0;   // of the task that this thread created last
  u32 ended_fork_row_ =
      base::none<u32>;  // the row in `import_state.forks` that the next join belongs to
  model::Step fork_step_ = base::none<model::Step>;
  model::Step idle_step_ = base::none<model::Step>;
};

}  // namespace kappa::trace_reader
