// The facts and placeholders that a rule's condition and text can refer to.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace kappa::pattern_rules {

// FACT(name, scope, unit, meaning). docs/rules.md lists the same, and a test compares the two.
#define KAPPA_FACTS(FACT)                                                                          \
  FACT(bytes, wait, bytes, "the size of the message waited for longest")                           \
  FACT(tag, wait, number, "its tag, or -1 where there is no message")                              \
  FACT(wait_s, wait, seconds, "how long the wait took")                                            \
  FACT(rank, wait, number, "the rank that waits")                                                  \
  FACT(thread, wait, number, "the thread that waits")                                              \
  FACT(partner_rank, wait, number, "the rank that it waits for")                                   \
  FACT(older_message_pending, mark, flag, "a later call receives a message that was sent earlier") \
  FACT(master_in_mpi, mark, flag, "a thread idles while its master communicates")                  \
  FACT(waits_for_task_creation, mark, flag, "the thread ran a newly created task next")            \
  FACT(partner_waiting, mark, flag, "the partner was itself waiting for a third")                  \
  FACT(partner_serving, mark, flag, "the partner first served others that waited")                 \
  FACT(waits, site, flag, "the time is waiting, and not a cost")                                   \
  FACT(lost_s, site, seconds, "the time lost, summed over locations")                              \
  FACT(share, site, percent, "the same as a share of working time")                                \
  FACT(count, site, number, "how many times it loses time")                                        \
  FACT(mean_s, site, seconds, "the mean of those losses")                                          \
  FACT(visits, site, number, "how many times the call is made")                                    \
  FACT(messages, site, number, "the messages or collective operations that it starts or ends")     \
  FACT(mean_bytes, site, bytes, "their mean size, or that of its file requests")                   \
  FACT(in_bursts, site, percent, "the share of them that follow each other without an answer")     \
  FACT(losing_ranks, site, number, "how many ranks lose time")                                     \
  FACT(same_partner, site, percent, "the share of the waiting that is for one and the same rank")  \
  FACT(serving_share, site, percent,                                                               \
       "the share of the waiting in which the partner served others")                              \
  FACT(two_way, site, percent, "the share that is between ranks which send to each other")         \
  FACT(nonblocking, site, flag, "the call completes what another call started")                    \
  FACT(partner_nonblocking, site, flag, "the partner's call only starts a message")                \
  FACT(polls, site, flag, "the call is a test or a non-blocking probe")                            \
  FACT(caller_share, site, percent, "its share of the nearest caller that also does other work")   \
  FACT(probes, site, flag, "the call is a probe")                                                  \
  FACT(collective, site, flag, "the call takes part in collective operations")                     \
  FACT(omp_barrier, site, flag, "the call is an OpenMP barrier of any kind")                       \
  FACT(omp_atomic, site, flag, "the call takes libgomp's lock for atomics and reductions")         \
  FACT(thread_barrier, site, flag, "the call is a POSIX barrier")                                  \
  FACT(ends_loop, site, flag, "the call is the barrier of an OpenMP loop")                         \
  FACT(ends_region, site, flag, "no other barrier of its parallel region could follow it")         \
  FACT(after_locks, site, percent, "the waits for locks in that region, over this loss")           \
  FACT(uneven_threads, site, percent,                                                              \
       "how much of it falls on the same threads over the whole run")                              \
  FACT(ends_single, site, flag, "the call is the barrier of a single construct")                   \
  FACT(explicit_barrier, site, flag, "the call is a barrier directive")                            \
  FACT(region_idle, site, flag, "the threads are outside any parallel region")                     \
  FACT(tiny_calls, site, flag, "the call is to a function too short to trace")                     \
  FACT(region_s, site, seconds, "the mean length of the parallel region around or after it")       \
  FACT(in_master_worker, site, flag, "the call belongs to a master/worker phase")                  \
  FACT(on_master, site, percent, "the share of the loss that is the master's")                     \
  FACT(in_pipeline, site, flag, "the call belongs to a pipeline or wavefront")                     \
  FACT(in_halo_exchange, site, flag, "the call belongs to a halo exchange")                        \
  FACT(cause_shared, cause, percent, "the share caused by code that the waiting ranks run too")    \
  FACT(cause_serial, cause, percent, "the share caused by code that a single rank runs")           \
  FACT(cause_stalled, cause, percent, "the share caused in MPI or OpenMP calls that move little")  \
  FACT(cause_allocating, cause, percent, "the share caused in malloc, free, new and delete")       \
  FACT(cause_persistent, cause, percent, "how much of the shared part the run's totals also show") \
  FACT(cause_io, cause, percent, "the share caused by file I/O, and its preparation, on one rank") \
  FACT(cause_in_loop, cause, percent, "the share caused inside OpenMP loops")                      \
  FACT(cause_in_single, cause, percent, "the share caused inside single and master constructs")    \
  FACT(cause_in_task, cause, percent, "the share caused inside tasks")                             \
  FACT(cause_in_master, cause, percent, "the share caused by the computing of a master")           \
  FACT(cause_in_workers, cause, percent, "the share caused by the workers of a master")            \
  FACT(cause_in_pipeline, cause, percent, "the share caused by the stages of a pipeline")          \
  FACT(time_ratio, cause, ratio, "the slowest rank's time in the largest cause, over the mean")    \
  FACT(work_ratio, cause, ratio, "the same for its counted work, or 0 without such a counter")     \
  FACT(node_ratio, cause, ratio, "how much slower all ranks of one node are there, or 0")          \
  FACT(ranks, run, number, "how many ranks the run has")                                           \
  FACT(threads, run, number, "the most threads of one rank")                                       \
  FACT(nodes, run, number, "how many nodes it ran on")                                             \
  FACT(duration_s, run, seconds, "its length")                                                     \
  FACT(tasks, run, number, "how many OpenMP tasks ran")                                            \
  FACT(task_s, run, seconds, "their mean length")                                                  \
  FACT(task_cost_s, run, seconds, "the mean cost of creating and scheduling one")                  \
  FACT(task_cutoff_s, run, seconds, "the length at which a task would repay that twenty times")    \
  FACT(loops_recorded, run, flag, "the trace shows every OpenMP loop")                             \
  FACT(own_recorder, run, flag, "Kappa's recorder wrote the trace")                                \
  FACT(master_worker, run, flag, "some phase is master/worker")                                    \
  FACT(pipeline, run, flag, "some phase is a pipeline")                                            \
  FACT(wavefront, run, flag, "some phase is a wavefront")                                          \
  FACT(halo_exchange, run, flag, "some phase is a halo exchange")                                  \
  FACT(bulk_synchronous, run, flag, "some phase alternates computing and collective operations")   \
  FACT(master, run, number, "the master's rank")                                                   \
  FACT(workers, run, number, "how many workers it has")                                            \
  FACT(on_demand, run, flag, "it hands each work item to whichever worker is free")                \
  FACT(items, run, number, "how many work items it hands out")                                     \
  FACT(master_busy, run, percent, "the share of the phase in which it does not wait")              \
  FACT(best_workers, run, number, "the fewest workers that finish within 2% of the same time")     \
  FACT(best_split, run, ratio, "the best factor for the number of work items or pipeline blocks")  \
  FACT(stages, run, number, "how many ranks the pipeline has")                                     \
  FACT(slow_stage, run, number, "the rank with the most work in it")                               \
  FACT(stage_ratio, run, ratio, "that rank's work over the mean")

#define KAPPA_FACT_NAME(name, scope, unit, meaning) name,
enum class Fact : std::uint8_t { KAPPA_FACTS(KAPPA_FACT_NAME) };
#undef KAPPA_FACT_NAME

struct FactInfo {
  enum class Scope : char { wait, mark, site, cause, run };
  enum class Unit : char { number, flag, bytes, seconds, percent, ratio };
  std::string_view name;
  Scope scope;
  Unit unit;
  std::string_view meaning;
};

#define KAPPA_FACT_INFO(name, scope, unit, meaning) \
  FactInfo{#name, FactInfo::Scope::scope, FactInfo::Unit::unit, meaning},
inline constexpr std::array fact_table{KAPPA_FACTS(KAPPA_FACT_INFO)};
#undef KAPPA_FACT_INFO

struct Facts {
  std::array<double, fact_table.size()> values{};

  double& operator[](Fact fact) { return values[static_cast<std::size_t>(fact)]; }
  double operator[](Fact fact) const { return values[static_cast<std::size_t>(fact)]; }
};

/// The values of the facts of scope `wait`, which are the first in `fact_table`.
using WaitFacts = std::array<double, 6>;
static_assert(static_cast<std::size_t>(Fact::partner_rank) + 1 == WaitFacts{}.size());

/// Placeholders whose text comes from the trace.
inline constexpr std::array<std::string_view, 7> trace_placeholders{
    "losers", "partners", "causers", "overloaded", "underloaded", "slow_node", "filter"};
/// Placeholders that the recommender fills in from the source.
inline constexpr std::array<std::string_view, 10> source_placeholders{
    "call",    "function",       "line",  "buffer",     "loop",
    "partner", "partner_buffer", "cause", "cause_loop", "main_loop"};

/// Formats `value` for a hint's text, such as "1.5 ms" or "24%".
std::string format_fact(FactInfo::Unit unit, double value);

/// Returns `part / total`, or 0 unless `total` is positive.
inline double get_fraction(double part, double total) { return total > 0 ? part / total : 0; }

/// Returns the one of `names`, which must not be empty, with the least edit distance to `input`.
std::string_view find_nearest_name(std::string_view input, std::span<const std::string_view> names);

}  // namespace kappa::pattern_rules
