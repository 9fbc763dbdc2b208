#include "analysis/structure/work_items.h"

#include <cmath>
#include <map>
#include <queue>

namespace kappa::analysis {
namespace {

constexpr std::size_t max_master_links = 100'000;

struct PhaseEvent {
  enum class Kind : char { send, receive, collective };
  model::Step step;
  Kind kind;
  std::uint32_t row;
  WorkTime work_time;  // cumulative, from the first event to this one's end
};

struct PhaseContext {
  const model::Trace& trace;
  const Waits& waits;
  const Phase& phase;
  const base::Table<model::CallPathId, double>& factors;
  TimeSpan window;
};

/// Returns the phase's messages and the collectives between them on location `id`, in step order.
std::vector<PhaseEvent> collect_events(const PhaseContext& context, model::LocationId id) {
  const model::Location& location = context.trace.locations[id];
  std::vector<PhaseEvent> events;
  for (std::uint32_t row = 0; row < location.links.size(); ++row) {
    const model::Link& link = location.links[row];
    const model::LinkKind kind = location.get_envelope(link).kind;
    const model::Step step =
        kind == model::LinkKind::receive ? link.completion_step : link.get_first_step();
    if (step == base::none<model::Step> ||
        location.timeline.get_time(step + 1) < context.window.begin)
      continue;
    if (location.timeline.get_time(link.get_first_step()) > context.window.end) break;
    if (is_mpi_collective(kind)) {
      events.push_back({step, PhaseEvent::Kind::collective, row});
    } else if (model::is_message(kind) && link.partner != base::none<model::LocationId> &&
               std::ranges::binary_search(context.phase.calls, location.timeline.get_path(step))) {
      events.push_back(
          {step, kind == model::LinkKind::send ? PhaseEvent::Kind::send : PhaseEvent::Kind::receive,
           row});
    }
  }
  std::ranges::stable_sort(events, {}, &PhaseEvent::step);
  const auto is_message_event = [](const PhaseEvent& event) {
    return event.kind != PhaseEvent::Kind::collective;
  };
  events.erase(events.begin(), std::ranges::find_if(events, is_message_event));
  while (!events.empty() && !is_message_event(events.back())) events.pop_back();
  return events;
}

/// Sets each event's `work_time`, and returns the call paths that ran between the events.
std::vector<model::CallPathId> measure_work_times(const PhaseContext& context, model::LocationId id,
                                                  std::vector<PhaseEvent>& events) {
  if (events.empty()) return {};
  const model::Timeline& timeline = context.trace.locations[id].timeline;
  const base::Column<Wait>& waits = context.waits[id];
  absl::flat_hash_map<model::CallPathId, bool> is_mpi_by_path;
  model::Step step = events[0].step;
  const Wait* wait = std::partition_point(
      waits.begin(), waits.end(), [&](const Wait& candidate) { return candidate.step < step; });
  WorkTime work_time;
  for (PhaseEvent& event : events) {
    for (; step <= event.step; ++step) {
      model::Ticks time = timeline.get_duration(step);
      for (; wait != waits.end() && wait->step == step; ++wait) time -= wait->get_length();
      const model::CallPathId path = timeline.get_path(step);
      const auto [entry, is_inserted] = is_mpi_by_path.try_emplace(path);
      if (is_inserted) entry->second = model::is_mpi(context.trace.get_region(path).role);
      (entry->second ? work_time.message_time : work_time.compute_time) +=
          static_cast<model::Ticks>(static_cast<double>(time) * context.factors[path]);
    }
    event.work_time = work_time;
  }
  std::vector<model::CallPathId> paths;
  for (const auto& entry : is_mpi_by_path) paths.push_back(entry.first);
  return paths;
}

/// A work item on the worker's side. `row` is the link of its first receive.
struct WorkerJob {
  model::LocationId worker;
  std::uint32_t row;
  WorkTime work;
  model::Ticks end;
};

/// A job runs from one message of the master to the next. A message that the worker does not reply
/// to is a termination message, and no job.
std::vector<WorkerJob> find_jobs(const model::Location& location, model::LocationId id,
                                 const std::vector<PhaseEvent>& events) {
  std::vector<WorkerJob> jobs;
  const PhaseEvent* start = nullptr;
  const PhaseEvent* reply = nullptr;
  const auto finish_job = [&](const PhaseEvent* end) {
    if (start != nullptr && reply != nullptr) {
      jobs.push_back({id, start->row, end->work_time - start->work_time,
                      location.timeline.get_time(reply->step + 1)});
    }
    start = reply = nullptr;
  };
  for (const PhaseEvent& event : events) {
    if (event.kind == PhaseEvent::Kind::send) {
      if (start != nullptr) reply = &event;
    } else if (event.kind == PhaseEvent::Kind::collective) {
      finish_job(reply);
    } else if (start == nullptr || reply != nullptr) {
      finish_job(&event);
      start = &event;
    }
  }
  finish_job(reply);
  return jobs;
}

/// A work item or termination message on the master's side.
struct Assignment {
  model::LocationId worker;
  std::uint32_t row;  // in the worker's links
  WorkTime prepare_time, reply_time;
  TimeSpan span;
  bool opens_round;
  bool is_first_for_worker;
  bool is_immediate_reply;  // it directly follows this worker's request
};

std::vector<Assignment> find_assignments(const model::Location& master,
                                         const std::vector<PhaseEvent>& events) {
  std::vector<Assignment> assignments;
  std::map<model::LocationId, const PhaseEvent*> requests;  // null while the worker has an item
  const PhaseEvent* previous = nullptr;                     // the round's last assignment
  for (const PhaseEvent& event : events) {
    const model::Link& link = master.links[event.row];
    if (event.kind == PhaseEvent::Kind::collective) {
      requests.clear();
      previous = nullptr;
    } else if (event.kind == PhaseEvent::Kind::receive) {
      requests[link.partner] = &event;
    } else if (const auto [entry, is_new_worker] = requests.try_emplace(link.partner);
               is_new_worker || entry->second != nullptr) {
      const PhaseEvent* request = std::exchange(entry->second, nullptr);
      const PhaseEvent* from = previous != nullptr ? previous : is_new_worker ? &event : request;
      const PhaseEvent* ready_event = is_new_worker ? from : std::max(from, request);
      assignments.push_back(
          {link.partner,
           link.get_partner_row(),
           ready_event->work_time - from->work_time,
           event.work_time - ready_event->work_time,
           {master.timeline.get_time(from->step + 1), master.timeline.get_time(event.step + 1)},
           previous == nullptr,
           is_new_worker,
           request == &event - 1});
      previous = &event;
    }
  }
  return assignments;
}

/// Returns how long the master waits for one worker while another's message is pending, as it does
/// when it receives in a fixed order.
model::Ticks sum_wrong_order_waits(const PhaseContext& context, model::LocationId master) {
  const model::Timeline& timeline = context.trace.locations[master].timeline;
  model::Ticks sum = 0;
  for (const Wait& wait : context.waits[master]) {
    if ((wait.marks & older_message_pending) == 0) continue;
    sum += context.window.get_overlap(timeline.get_time(wait.step),
                                      timeline.get_time(wait.step) + wait.get_length());
  }
  return sum;
}

void build_rounds(const std::vector<Assignment>& assignments, const std::vector<WorkerJob>& jobs,
                  WorkItems& work) {
  absl::flat_hash_map<std::pair<model::LocationId, std::uint32_t>, const WorkerJob*> job_by_link;
  for (const WorkerJob& job : jobs) job_by_link[{job.worker, job.row}] = &job;
  std::size_t item_count = 0;
  std::size_t repeat_count = 0;
  std::size_t immediate_reply_count = 0;
  for (auto next = assignments.begin(); next != assignments.end();) {
    DispatchRound round;
    TimeSpan span = next->span;
    model::Ticks termination_count = 0;
    do {
      span.end = std::max(span.end, next->span.end);
      work.master_busy_time += (next->prepare_time + next->reply_time).get_total();
      repeat_count += next->is_first_for_worker ? 0 : 1;
      immediate_reply_count += next->is_immediate_reply ? 1 : 0;
      if (const auto job = job_by_link.find({next->worker, next->row}); job != job_by_link.end()) {
        round.items.push_back({next->prepare_time, next->reply_time, job->second->work});
        span.end = std::max(span.end, job->second->end);
      } else {
        round.termination_time += (next->prepare_time + next->reply_time).get_total();
        ++termination_count;
      }
      ++next;
    } while (next != assignments.end() && !next->opens_round);
    round.termination_time /= std::max<model::Ticks>(1, termination_count);
    item_count += round.items.size();
    work.recorded_time += span.get_length();
    work.rounds.push_back(std::move(round));
  }
  work.is_on_demand = item_count > work.worker_count &&
                      10 * immediate_reply_count >= 7 * repeat_count && repeat_count > 0 &&
                      10 * (item_count + work.worker_count) >= 9 * jobs.size();
}

/// Simulates a master that assigns each item to the worker that is free first.
class DispatchSimulator {
 public:
  explicit DispatchSimulator(std::uint32_t worker_count)
      : worker_free_times_{{}, std::vector<model::Ticks>(worker_count)} {}

  void assign_item(model::Ticks prepare_time, model::Ticks reply_time, model::Ticks work) {
    clock_ = std::max(clock_ + prepare_time, worker_free_times_.top()) + reply_time;
    worker_free_times_.pop();
    worker_free_times_.push(clock_ + work);
  }
  model::Ticks terminate_workers(model::Ticks termination_time) {
    for (; !worker_free_times_.empty(); worker_free_times_.pop())
      clock_ = std::max(clock_, worker_free_times_.top()) + termination_time;
    return clock_;
  }

 private:
  model::Ticks clock_ = 0;
  std::priority_queue<model::Ticks, std::vector<model::Ticks>, std::greater<>> worker_free_times_;
};

}  // namespace

WorkItems extract_work_items(const model::Trace& trace, const Waits& waits, const Focus& focus,
                             const Phase& phase,
                             const base::Table<model::CallPathId, double>& factors) {
  const model::LocationId master = trace.ranks[phase.master].first_location;
  const model::Location& master_location = trace.locations[master];
  const TimeSpan phase_span{std::max(focus.spans[master].begin, phase.volume.first),
                            std::min(focus.spans[master].end, phase.volume.last)};
  PhaseContext context{trace, waits, phase, factors, focus.spans[master]};
  const model::Link* first = std::partition_point(
      master_location.links.begin(), master_location.links.end(), [&](const model::Link& link) {
        return master_location.timeline.get_time(link.get_first_step()) < phase_span.begin;
      });
  if (static_cast<std::size_t>(master_location.links.end() - first) > max_master_links) {
    context.window.end =
        std::min(context.window.end,
                 master_location.timeline.get_time(first[max_master_links].get_first_step()));
  }
  context.window.end = trace.process_group.reduce_value(context.window.end, std::ranges::min);

  std::vector<Assignment> assignments;
  std::vector<std::vector<WorkerJob>> jobs(trace.ranks.size());
  std::vector<std::vector<model::CallPathId>> paths(trace.ranks.size());
  model::Ticks wrong_order_time = 0;
  model::for_each_rank(trace, [&](std::uint32_t rank) {
    if (!std::ranges::binary_search(phase.ranks, rank)) return;
    const model::LocationId id = trace.ranks[rank].first_location;
    std::vector<PhaseEvent> events = collect_events(context, id);
    paths[rank] = measure_work_times(context, id, events);
    if (id == master) {
      assignments = find_assignments(master_location, events);
      wrong_order_time = sum_wrong_order_waits(context, master);
    } else {
      jobs[rank] = find_jobs(trace.locations[id], id, events);
    }
  });

  WorkItems work{.worker_count = static_cast<std::uint32_t>(phase.ranks.size() - 1),
                 .paths = base::Table<model::CallPathId, char>(trace.paths.size())};
  assignments = trace.process_group.gather_records(std::move(assignments));
  build_rounds(assignments, trace.process_group.gather_parts(jobs), work);
  for (const model::CallPathId path : trace.process_group.gather_parts(paths)) work.paths[path] = 1;
  if (10 * trace.process_group.reduce_value(wrong_order_time, std::plus{}) > work.recorded_time)
    work.is_on_demand = false;
  if (const model::Ticks sampled_time =
          phase_span.get_overlap(phase_span.begin, context.window.end);
      sampled_time > 0) {
    work.extrapolation_factor =
        static_cast<double>(phase_span.get_length()) / static_cast<double>(sampled_time);
  }
  return work;
}

model::Ticks simulate_schedule(const WorkItems& work, std::uint32_t worker_count,
                               double split_factor) {
  const auto piece_count = static_cast<model::Ticks>(std::max(1.0, std::round(split_factor)));
  const auto merge_count = static_cast<std::size_t>(std::max(1.0, std::round(1 / split_factor)));
  model::Ticks length = 0;
  for (const DispatchRound& round : work.rounds) {
    DispatchSimulator simulator{worker_count};
    for (std::size_t first = 0; first < round.items.size(); first += merge_count) {
      const auto items =
          std::span{round.items}.subspan(first, std::min(merge_count, round.items.size() - first));
      const auto get_piece_time = [&](WorkTime WorkItem::* part) {
        WorkTime sum;
        for (const WorkItem& item : items) sum = sum + item.*part;
        return sum.compute_time / piece_count +
               sum.message_time / static_cast<model::Ticks>(items.size());
      };
      for (model::Ticks count = 0; count < piece_count; ++count) {
        simulator.assign_item(get_piece_time(&WorkItem::prepare_time),
                              get_piece_time(&WorkItem::reply_time),
                              get_piece_time(&WorkItem::work));
      }
    }
    length += simulator.terminate_workers(round.termination_time);
  }
  return static_cast<model::Ticks>(static_cast<double>(length) * work.extrapolation_factor);
}

}  // namespace kappa::analysis
