#include "trace-reader/events/task_waits.h"

#include <absl/container/inlined_vector.h>

#include <algorithm>
#include <ranges>

namespace kappa::trace_reader {

namespace {

using u32 = std::uint32_t;
using u64 = std::uint64_t;
using ImportStates = base::Table<model::LocationId, LocationImportState>;

auto get_location_ids(const model::Rank& rank) {
  return std::views::iota(base::to_index(rank.first_location),
                          base::to_index(rank.first_location) + rank.location_count) |
         std::views::transform(base::to_id<model::LocationId>);
}

struct LocationStep {
  model::LocationId location = base::none<model::LocationId>;
  model::Step step = 0;
};

/// The ends of a set of tasks. Only the last on each thread is kept, since it implies the others.
struct TaskEnds {
  void add_end(LocationStep end) {
    if (end.location == base::none<model::LocationId>) return;
    auto* const existing = std::ranges::find(steps, end.location, &LocationStep::location);
    if (existing == steps.end()) return steps.push_back(end);
    existing->step = std::max(existing->step, end.step);
  }
  absl::InlinedVector<LocationStep, 2> steps;
};

/// The accesses of sibling tasks to one address. Consecutive dependences of one type other than
/// `out` form a group, whose members depend on the previous group and not on each other.
class AccessHistory {
 public:
  /// Appends the access of the task that ends at `end`, and adds what it needs to `predecessors`.
  void add_access(model::Parameter type, LocationStep end, TaskEnds& predecessors) {
    if (type != type_ || type == model::Parameter::depend_out) {
      previous_.steps.assign(current_.steps.begin(), current_.steps.end());
      current_.steps.clear();
    }
    type_ = type;
    current_.add_end(end);
    for (const LocationStep& predecessor : previous_.steps) predecessors.add_end(predecessor);
  }

 private:
  TaskEnds previous_;
  TaskEnds current_;
  model::Parameter type_ = model::Parameter::depend_out;
};

/// The step `signal`, which the step before a task's start waits for.
struct TaskPrerequisite {
  model::Step waiting_step;
  model::LinkKind kind;
  LocationStep signal;
};

class DependenceLinker {
 public:
  DependenceLinker(model::Trace& trace, const model::Rank& rank, ImportStates& import_states)
      : trace_{trace},
        rank_{rank},
        import_states_{import_states},
        prerequisites_(rank.location_count) {}

  void link_tasks() {
    for (const model::LocationId id : get_location_ids(rank_)) {
      for (const LocationImportState::Dependence& dependence : import_states_[id].dependences)
        executions_.try_emplace({id, dependence.generation});
    }
    if (executions_.empty()) return;
    for (const model::LocationId id : get_location_ids(rank_)) find_executions(id);
    for (const model::LocationId id : get_location_ids(rank_)) find_prerequisites(id);
    for (const model::LocationId id : get_location_ids(rank_)) insert_links(trace_.locations[id]);
  }

 private:
  struct Execution {
    LocationStep before_start;
    LocationStep end;
  };

  model::Ticks get_time(LocationStep step) const {
    return trace_.locations[step.location].timeline.get_time(step.step);
  }

  void find_executions(model::LocationId id) {
    for (const LocationImportState::TaskEvent& start : import_states_[id].task_starts) {
      Execution* execution = find_value(executions_, {start.creator, start.generation});
      // An untied task also starts on each thread that resumes it.
      if (execution != nullptr &&
          (execution->before_start.location == base::none<model::LocationId> ||
           get_time({id, start.step}) < get_time(execution->before_start))) {
        execution->before_start = {id, start.step};
      }
    }
    for (const LocationImportState::TaskEvent& end : import_states_[id].task_ends) {
      if (Execution* execution = find_value(executions_, {end.creator, end.generation}))
        execution->end = {id, end.step};
    }
  }

  void find_prerequisites(model::LocationId creator) {
    absl::flat_hash_map<std::pair<u64, u64>, AccessHistory> histories;  // by parent and address
    const auto is_same_task = [](const auto& first, const auto& second) {
      return first.generation == second.generation;
    };
    for (const auto task :
         import_states_[creator].dependences | std::views::chunk_by(is_same_task)) {
      const LocationImportState::Dependence& first = task.front();
      const Execution& execution = executions_.at({creator, first.generation});
      TaskEnds predecessors;
      // Every task reads `all_memory`, so that a task which writes it is ordered with all others.
      if (!std::ranges::contains(task, model::all_memory,
                                 &LocationImportState::Dependence::address)) {
        histories[{first.parent, model::all_memory}].add_access(model::Parameter::depend_in,
                                                                execution.end, predecessors);
      }
      for (const LocationImportState::Dependence& dependence : task) {
        histories[{dependence.parent, dependence.address}].add_access(dependence.type,
                                                                      execution.end, predecessors);
      }
      add_prerequisite(execution.before_start, model::LinkKind::task_start,
                       {creator, first.creation});
      for (const LocationStep& end : predecessors.steps)
        add_prerequisite(execution.before_start, model::LinkKind::task_wait, end);
    }
  }

  void add_prerequisite(LocationStep waiting_step, model::LinkKind kind, LocationStep signal) {
    if (waiting_step.location == base::none<model::LocationId> ||
        get_time(signal) > get_time({waiting_step.location, waiting_step.step + 1})) {
      return;
    }
    prerequisites_[trace_.locations[waiting_step.location].thread].push_back(
        {waiting_step.step, kind, signal});
  }

  /// Merges the prerequisites into the links of `location`, sorted by first step.
  void insert_links(model::Location& location) {
    base::Column<TaskPrerequisite>& prerequisites = prerequisites_[location.thread];
    if (prerequisites.empty()) return;
    std::ranges::stable_sort(prerequisites, {}, &TaskPrerequisite::waiting_step);
    const auto start_envelope = static_cast<u32>(location.envelopes.size());
    const u32 wait_envelope = start_envelope + 1;
    location.envelopes.push_back({.kind = model::LinkKind::task_start});
    location.envelopes.push_back({.kind = model::LinkKind::task_wait});

    base::Column<model::Link> merged;
    base::Column<u32> new_rows;
    const TaskPrerequisite* next = prerequisites.begin();
    const auto append_prerequisites_before = [&](model::Step step) {
      for (; next != prerequisites.end() && next->waiting_step < step; ++next) {
        if (next->signal.location == get_id(location)) continue;
        merged.push_back(
            {.completion_step = next->waiting_step,
             .attributes = {.envelope = next->kind == model::LinkKind::task_start ? start_envelope
                                                                                  : wait_envelope},
             .partner = next->signal.location,
             .target = next->signal.step});
      }
    };
    for (model::Link link : location.links) {
      append_prerequisites_before(link.get_first_step());
      new_rows.push_back(static_cast<u32>(merged.size()));
      if (location.get_envelope(link).kind == model::LinkKind::task_start) {
        const auto task_prerequisites =
            std::span{next, std::as_const(prerequisites).end()} |
            std::views::take_while([&](const TaskPrerequisite& prerequisite) {
              return prerequisite.waiting_step == link.completion_step;
            });
        const auto ends_idle_time = [&](const TaskPrerequisite& prerequisite) {
          return get_time(prerequisite.signal) > location.timeline.get_time(link.completion_step);
        };
        if (std::ranges::any_of(task_prerequisites, ends_idle_time)) continue;
        // The task waited for mutual exclusion, an event or an unrecorded task: match by time.
        if (!task_prerequisites.empty()) link.attributes.envelope = wait_envelope;
      }
      merged.push_back(link);
    }
    append_prerequisites_before(base::none<model::Step>);
    merged.shrink_to_fit();
    location.links = std::move(merged);
    for (u32& row : location.completions) row = new_rows[row];
    for (model::Location::Poll& poll : location.polls) poll.link = new_rows[poll.link];
  }

  model::LocationId get_id(const model::Location& location) const {
    return base::to_id<model::LocationId>(base::to_index(rank_.first_location) + location.thread);
  }

  model::Trace& trace_;
  const model::Rank& rank_;
  ImportStates& import_states_;
  absl::flat_hash_map<std::pair<model::LocationId, u32>, Execution>
      executions_;                                             // by creator, generation
  std::vector<base::Column<TaskPrerequisite>> prerequisites_;  // by thread
};

/// Whether a task of `location` ends after `begin`, and not after `end`.
bool has_task_end(const model::Location& location, model::Ticks begin, model::Ticks end) {
  const auto get_time = [&](model::Step step) { return location.timeline.get_time(step); };
  const model::Step* first =
      std::ranges::upper_bound(location.marks.task_ends, begin, {}, get_time);
  return first != location.marks.task_ends.end() && get_time(*first) <= end;
}

}  // namespace

void link_task_dependences(model::Trace& trace, const model::Rank& rank,
                           ImportStates& import_states) {
  DependenceLinker{trace, rank, import_states}.link_tasks();
  for (const model::LocationId id : get_location_ids(rank)) {
    import_states[id].dependences = {};
    import_states[id].task_starts = {};
    import_states[id].task_ends = {};
  }
}

void find_taskgroup_waits(model::Trace& trace, const model::Rank& rank,
                          ImportStates& import_states) {
  const model::Ticks max_wakeup_latency = trace.to_ticks(200e-6);
  for (const model::LocationId id : get_location_ids(rank)) {
    model::Location& location = trace.locations[id];
    for (const u32 row : import_states[id].taskgroup_links) {
      model::Link& link = location.links[row];
      const model::Ticks end = location.timeline.get_time(link.completion_step + 1);
      const model::Ticks begin =
          std::max(location.timeline.get_time(link.completion_step), end - max_wakeup_latency);
      if (std::ranges::any_of(get_location_ids(rank), [&](model::LocationId other) {
            return other != id && has_task_end(trace.locations[other], begin, end);
          })) {
        const model::CallPathId taskgroup = location.timeline.get_path(link.completion_step);
        location.timeline.set_path(
            link.completion_step,
            import_states[id].paths.find_or_add_child(trace, taskgroup, taskgroup_wait_region));
      } else {
        link.attributes.envelope = location.envelopes.size();
        location.envelopes.push_back({});
      }
    }
  }
}

}  // namespace kappa::trace_reader
