#include "trace-reader/events/thread_tracker.h"

#include <algorithm>

namespace kappa::trace_reader {

namespace {

constexpr bool is_openmp_barrier(model::Role role) {
  return role == model::Role::omp_implicit_barrier || role == model::Role::omp_explicit_barrier;
}

}  // namespace

model::CallPathId ThreadTracker::get_idle_path(EventContext& context) {
  if (idle_path_ == base::none<model::CallPathId>)
    idle_path_ = context.paths.find_or_add_child(context.trace, fork_point, idle_region);
  return idle_path_;
}

void ThreadTracker::begin_team(EventContext& context, Ref ref) {
  if (context.is_in_library_call) return;
  if (ref != last_team_.ref) {
    const model::GroupId* group = find_value(context.definitions.teams, ref);
    last_team_ =
        group != nullptr ? CachedTeam{ref, *group, &collective_counts_[*group]} : CachedTeam{};
  }
  Team team{last_team_.group, last_team_.collective_count, fork_step_ != base::none<model::Step>,
            context.path, task_};
  if (team.group == base::none<model::GroupId>) {
    context.import_state.notes.add_anomaly(model::TraceAnomaly::undefined_reference);
    team.is_master = true;
  } else {
    team.is_master |= context.location.thread == 0;
    const u32 instance_number = (*team.collective_count)++;
    const model::Envelope fork{model::LinkKind::fork, team.is_master, !team.is_master, true,
                               team.group};
    if (team.is_master) {
      const model::Step last_link_step =
          context.location.links.empty() ? 0 : context.location.links.back().get_first_step();
      context.add_link(fork_step_ != base::none<model::Step> && fork_step_ >= last_link_step
                           ? fork_step_
                           : context.split_step(),
                       base::none<model::Step>, fork);
      const bool is_nested = context.paths[context.path].is_below_fork;
      team.fork = static_cast<u32>(context.import_state.forks.size());
      context.import_state.forks.push_back(
          {team.group, instance_number, context.path,
           is_nested ? static_cast<u32>(context.import_state.visits.size() - 1) : base::none<u32>});
    } else {
      idle_step_ =
          context.get_current_step() == 0 ||
                  context.paths[context.timeline.get_path(context.get_current_step())].role ==
                      model::Role::omp_idle
              ? context.get_current_step()
              : context.add_step();
      context.timeline.set_path(idle_step_, get_idle_path(context));
      context.add_link(base::none<model::Step>, idle_step_, fork);
      context.import_state.visits.push_back({team.group, instance_number, idle_step_});
      context.path = fork_point;  // its step begins with the parallel region
    }
  }
  fork_step_ = base::none<model::Step>;
  task_ = 0;
  teams_.push_back(team);
}

void ThreadTracker::end_team(EventContext& context) {
  if (context.is_in_library_call || teams_.empty()) return;
  const Team team = teams_.back();
  teams_.pop_back();
  task_ = team.outer_task;
  ended_fork_row_ = team.fork;
  if (team.is_master) return;
  context.path = team.outer_path;
  if (context.timeline.get_path(context.get_current_step()) == fork_point &&
      context.location.links.back().get_first_step() < context.get_current_step()) {
    const model::Ticks leave_time = context.timeline.get_time(context.get_current_step());
    context.timeline.pop_back();
    context.timeline.append_step(leave_time, get_idle_path(context), true);
  } else {
    context.timeline.append_step(context.now, get_idle_path(context), true);
  }
}

void ThreadTracker::enter_construct(EventContext& context) {
  const model::Role role = context.get_role();
  if (role == model::Role::omp_task &&
      context.timeline.get_path(context.get_current_step()) == tasks_root_ &&
      context.timeline.get_time(context.get_current_step()) == context.now &&
      (context.location.links.empty() ||
       context.location.links.back().get_first_step() < context.get_current_step())) {
    context.timeline.pop_back();
  }
  context.add_step(true);
  if (role == model::Role::omp_parallel && idle_step_ != base::none<model::Step>) {
    if (context.paths[context.path].idle_path == base::none<model::CallPathId>) {
      const model::RegionId idle_region_id =
          context.definitions.idle_regions.at(context.paths[context.path].region);
      const model::CallPathId idle_path = context.paths.find_or_add_child(
          context.trace, fork_point, idle_region_id, context.paths[context.path].site);
      context.paths[context.path].idle_path = idle_path;
    }
    context.timeline.set_path(std::exchange(idle_step_, base::none<model::Step>),
                              context.paths[context.path].idle_path);
  } else if (role == model::Role::thread_signal) {
    context.location.marks.wakeups.push_back(context.get_current_step());
  } else if (role == model::Role::thread_barrier) {  // any arrival may be the last
    context.location.marks.wakeups.push_back(context.get_current_step());
    context.add_link(base::none<model::Step>, context.get_current_step(),
                     {.kind = model::LinkKind::condition});
  } else if (role == model::Role::thread_condition &&
             !context.get_region().name.starts_with("pthread_") &&
             !context.get_region().name.starts_with("cnd_")) {
    // A semaphore or futex has no mutex, whose acquisition adds a condition variable's link.
    context.add_link(base::none<model::Step>, context.get_current_step(),
                     {.kind = model::LinkKind::condition});
  } else if (role == model::Role::omp_ordered && get_team() != base::none<model::GroupId>) {
    context.add_link(base::none<model::Step>, context.get_current_step(),
                     {.kind = model::LinkKind::ordered, .group = get_team()}, model::no_post_key);
  } else if (is_openmp_barrier(role) && get_team() != base::none<model::GroupId>) {
    Team& team = teams_.back();
    ++*team.collective_count;
    team.barrier = context.add_link(context.get_current_step(), base::none<model::Step>,
                                    {model::LinkKind::team_barrier, true, true, true, team.group});
  }
}

void ThreadTracker::leave_construct(EventContext& context) {
  if (is_openmp_barrier(context.get_role())) {
    const u32 row =
        teams_.empty() ? base::none<u32> : std::exchange(teams_.back().barrier, base::none<u32>);
    if (row == base::none<u32>)
      return context.import_state.unexplained_steps.push_back(context.get_current_step());
    context.location.links[row].completion_step = context.get_current_step();
    if (context.location.links[row].is_deferred()) context.location.completions.push_back(row);
  } else if (context.get_role() == model::Role::omp_block &&
             context.paths[context.paths[context.path].parent].role == model::Role::omp_ordered) {
    post_ordered(context, model::no_post_key,
                 context.timeline.size());  // the step that the caller appends
  } else if (context.get_role() == model::Role::omp_taskgroup &&
             context.timeline.get_path(context.get_current_step()) == context.path &&
             context.now - context.timeline.get_time(context.get_current_step()) >=
                 context.min_idle_duration) {
    context.import_state.taskgroup_links.push_back(context.add_link(
        base::none<model::Step>, context.get_current_step(), {.kind = model::LinkKind::task_wait}));
  }
  if (context.definitions.has_tasks)
    add_idle_link(context, model::LinkKind::task_wait, base::none<u32>);
}

/// Adds a link to the step that is ending, if the thread idled in it at a barrier or taskwait.
void ThreadTracker::add_idle_link(EventContext& context, model::LinkKind kind, u32 creator) {
  if ((is_openmp_barrier(context.get_role()) || context.get_role() == model::Role::omp_taskwait) &&
      get_team() != base::none<model::GroupId> &&
      context.now - context.timeline.get_time(context.get_current_step()) >=
          context.min_idle_duration) {
    context.add_link(base::none<model::Step>, context.get_current_step(),
                     {kind, true, true, false, get_team(), creator});
  }
}

/// Appends `task` of the innermost team to `events`, with the running step.
void ThreadTracker::add_task_event(EventContext& context,
                                   base::Column<LocationImportState::TaskEvent>& events, u64 task) {
  if (get_team() == base::none<model::GroupId>) return;
  const std::vector<u32>& members = context.trace.groups[get_team()].members;
  if (task >> 32 < members.size())
    events.push_back({base::to_id<model::LocationId>(members[task >> 32]), static_cast<u32>(task),
                      context.get_current_step()});
}

void ThreadTracker::post_ordered(EventContext& context, u32 key, model::Step step) {
  context.location.marks.ordered_posts.push_back(step);
  context.location.marks.ordered_keys.push_back(key);
}

/// Returns the `ordered` link of the running step, or null.
model::Link* ThreadTracker::find_ordered_link(EventContext& context) {
  if (context.location.links.empty()) return nullptr;
  model::Link& link = context.location.links.back();
  return link.completion_step == context.get_current_step() &&
                 context.location.get_envelope(link).kind == model::LinkKind::ordered
             ? &link
             : nullptr;
}

void ThreadTracker::finish_location(EventContext& context) {
  // Some producers record the waits of `ordered`, but not the end of its blocks.
  if (!context.location.marks.ordered_posts.empty() ||
      !context.paths.has_role(model::Role::omp_ordered))
    return;
  for (const model::Link& link : context.location.links) {
    if (context.location.get_envelope(link).kind == model::LinkKind::ordered &&
        link.get_match_key() == model::no_post_key)
      context.import_state.unexplained_steps.push_back(link.completion_step);
  }
}

void ThreadTracker::add_parameter(EventContext& context, model::Parameter parameter, u64 value) {
  if (context.is_in_library_call) return;
  const auto key = static_cast<u32>(value);
  switch (parameter) {
    case model::Parameter::ordered_post:
      return post_ordered(context, key, context.split_step());
    case model::Parameter::ordered_wait:
      if (model::Link* link = find_ordered_link(context)) {
        link->set_match_key(key);
      } else if (context.get_role() == model::Role::omp_critical) {
        context.add_link(base::none<model::Step>, context.get_current_step(),
                         {.kind = model::LinkKind::ordered}, key);
      }
      return;
    case model::Parameter::event_fulfilled:
      return context.location.marks.task_ends.push_back(context.split_step());
    default:
      if (context.location.marks.task_creations.empty()) return;
      // The implicit tasks of nested teams are different parents.
      context.import_state.dependences.push_back(
          {value, task_ != 0 ? task_ : u64{teams_.size()} << 32, created_generation_,
           context.location.marks.task_creations.back(), parameter});
  }
}

void ThreadTracker::switch_task(EventContext& context, u32 creator, u64 task) {
  if (task == task_ || context.is_in_library_call) return;
  add_idle_link(context, model::LinkKind::task_start, creator);
  // Tied tasks resume in the reverse order of their suspension, so the search is short.
  const auto newest = suspended_tasks_.rbegin();
  const auto oldest = newest + std::min<std::ptrdiff_t>(std::ssize(suspended_tasks_), 128);
  const auto resumed = std::find_if(newest, oldest, [&](const SuspendedTask& suspended_task) {
    return suspended_task.task == task;
  });
  if (context.definitions.has_task_dependences && resumed == oldest &&
      context.get_role() >= model::Role::omp_task_create &&
      context.get_role() <= model::Role::omp_taskwait) {
    add_task_event(context, context.import_state.task_starts, task);
  }
  if (tasks_root_ == base::none<model::CallPathId>)
    tasks_root_ =
        context.paths.find_or_add_child(context.trace, model::root_call_path, tasks_region);
  const SuspendedTask running_task{task_, context.path};
  context.path = resumed != oldest ? resumed->path : tasks_root_;
  if (resumed != oldest) suspended_tasks_.erase(std::prev(resumed.base()));
  suspended_tasks_.push_back(running_task);
  task_ = task;
  resume_step_ = context.add_step();
}

void ThreadTracker::leave_migrated_region(EventContext& context, model::RegionId region) const {
  if (context.paths[context.timeline.get_path(resume_step_)].depth > 64) return;
  absl::flat_hash_map<model::CallPathId, model::CallPathId> new_paths{
      {tasks_root_, context.paths.find_or_add_child(context.trace, tasks_root_, region)}};
  std::vector<model::CallPathId> unresolved;
  for (model::Step step = resume_step_; step <= context.get_current_step(); ++step) {
    model::CallPathId path = context.timeline.get_path(step);
    for (unresolved.clear(); !new_paths.contains(path) && context.paths[path].depth != 0;
         path = context.paths[path].parent) {
      unresolved.push_back(path);
    }
    if (!new_paths.contains(path)) continue;
    for (path = new_paths[path]; !unresolved.empty(); unresolved.pop_back()) {
      const LocalPaths::Node node = context.paths[unresolved.back()];
      path = new_paths[unresolved.back()] =
          context.paths.find_or_add_child(context.trace, path, node.region, node.site);
    }
    context.timeline.set_path(step, path);
  }
  context.add_step();
}

// Score-P records no switch back until the next task or the barrier's end.
void ThreadTracker::complete_task(EventContext& context) {
  if (task_ == 0 || suspended_tasks_.empty() || context.is_in_library_call) return;
  const u64 completed_task = std::exchange(task_, suspended_tasks_.back().task);
  context.path = suspended_tasks_.back().path;
  suspended_tasks_.pop_back();
  if (context.timeline.get_path(context.get_current_step()) == tasks_root_ &&
      context.timeline.get_time(context.get_current_step()) == context.now) {
    context.timeline.set_path(context.get_current_step(), context.path);
  } else {
    context.add_step();
  }
  context.location.marks.task_ends.push_back(resume_step_ = context.get_current_step());
  if (context.definitions.has_task_dependences)
    add_task_event(context, context.import_state.task_ends, completed_task);
}

void ThreadTracker::acquire_lock(EventContext& context, u32 lock, u32 order) {
  const model::Role role = context.get_role();
  // Score-P's OMPT adapter gives the order of ordered blocks as that of a lock.
  if (role == model::Role::omp_ordered && find_ordered_link(context) != nullptr)
    context.location.links.pop_back();
  if (role != model::Role::omp_critical && role != model::Role::omp_lock &&
      role != model::Role::thread_lock && role != model::Role::omp_ordered &&
      role != model::Role::thread_condition) {
    return;
  }
  const model::LinkKind kind =
      role == model::Role::thread_condition ? model::LinkKind::condition : model::LinkKind::lock;
  context.add_link(base::none<model::Step>, context.get_current_step(), {.kind = kind, .tag = lock},
                   order);
}

void ThreadTracker::release_lock(EventContext& context, u32 lock, u32 order) {
  if (!model::is_mpi(context.get_role()))
    context.location.marks.releases.push_back({lock, order, context.split_step()});
}

void ThreadTracker::create_thread(EventContext& context, u32 key) {
  context.location.marks.thread_creations[key] = context.split_step();
}

void ThreadTracker::begin_thread(EventContext& context, u32 key) {
  if (context.location.thread == 0) return;
  context.add_link(base::none<model::Step>, context.get_current_step(),
                   {.kind = model::LinkKind::thread_start}, key);
  context.add_step();
}

void ThreadTracker::end_thread(EventContext& context, u32 key) {
  context.location.marks.thread_ends[key] = context.split_step();
}

void ThreadTracker::join_thread(EventContext& context, u32 key) {
  const model::Step step =
      context.is_in_library_call ? context.get_current_step() : context.add_step();
  context.add_link(base::none<model::Step>, step, {.kind = model::LinkKind::thread_join}, key);
  if (!context.is_in_library_call) context.add_step();
}

}  // namespace kappa::trace_reader
