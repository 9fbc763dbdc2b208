#include "recorder/archive/job.h"

#include <algorithm>
#include <limits>
#include <map>
#include <ranges>
#include <tuple>
#include <utility>

namespace kappa::recorder {
namespace {

/// A threaded process beside an MPI or OpenMP job is a utility if it is shorter than this.
constexpr Word max_utility_ns = 250'000'000;
/// The time that a launcher may take to start and stop its jobs, however short they are.
constexpr Word launcher_overhead_ns = 3'000'000'000;

/// Ends each image that its process replaced by execve() at the start of the next image, and marks
/// it as exited. `processes` is sorted by start time. Returns whether each image was replaced.
std::vector<bool> close_replaced_images(std::vector<ProcessImage>& processes) {
  std::vector<bool> is_replaced(processes.size());
  std::map<std::pair<NameBuffer, int>, std::size_t> latest_index;
  for (std::size_t index = 0; index < processes.size(); ++index) {
    const ProcessState& state = processes[index].state;
    const auto [entry, is_new] = latest_index.try_emplace({state.host, state.pid}, index);
    if (is_new) continue;
    const std::size_t previous_index = std::exchange(entry->second, index);
    ProcessState& previous = processes[previous_index].state;
    if (previous.exited || previous.start_clocks.steady_ns >= state.start_clocks.steady_ns)
      continue;
    previous.last_clocks = state.start_clocks;
    previous.exited = true;
    is_replaced[previous_index] = true;
  }
  return is_replaced;
}

/// Appends one job for each group of `processes` that overlap in time, the longest first.
/// `processes` is sorted by start time.
void append_concurrent_groups(std::vector<ProcessImage> processes, std::vector<Job>& jobs) {
  std::vector<Job> groups;
  Word group_end_ns = 0;
  for (ProcessImage& process : processes) {
    if (process.state.start_clocks.real_ns >= group_end_ns) groups.emplace_back();
    group_end_ns = std::max(group_end_ns, process.state.last_clocks.real_ns);
    groups.back().processes.push_back(std::move(process));
  }
  std::ranges::stable_sort(groups, std::greater{}, get_duration_ns);
  jobs.append_range(groups | std::views::as_rvalue);
}

/// An interval of real time, in nanoseconds.
struct TimeSpan {
  Word begin = std::numeric_limits<Word>::max();
  Word end = 0;
};

TimeSpan get_time_span(const Job& job) {
  TimeSpan span;
  for (const ProcessImage& process : job.processes) {
    if (process.threads.empty()) continue;
    span.begin = std::min(span.begin, process.state.start_clocks.real_ns);
    span.end = std::max(span.end, process.state.last_clocks.real_ns);
  }
  return span;
}

/// Whether a threaded process is a short utility, or a launcher that mostly waits for the MPI and
/// OpenMP jobs that run during `job_spans`.
bool is_threaded_helper(const ProcessState& state, std::span<const TimeSpan> job_spans) {
  if (job_spans.empty()) return false;
  Word overlap_ns = 0;
  for (const TimeSpan& span : job_spans) {
    const Word begin = std::max(span.begin, state.start_clocks.real_ns);
    const Word end = std::min(span.end, state.last_clocks.real_ns);
    if (begin < end) overlap_ns += end - begin;
  }
  const Word duration_ns = state.last_clocks.steady_ns - state.start_clocks.steady_ns;
  return duration_ns < (overlap_ns == 0 ? max_utility_ns : 2 * overlap_ns + launcher_overhead_ns);
}

}  // namespace

Word HostClock::to_global_ns(Word steady) const {
  const auto& [first, second] = offsets;
  const double drift = static_cast<double>(second.offset_ns - first.offset_ns) /
                       static_cast<double>(second.steady_ns - first.steady_ns);
  const auto elapsed = static_cast<double>(static_cast<std::int64_t>(steady - first.steady_ns));
  return steady + first.offset_ns + static_cast<std::int64_t>(drift * elapsed);
}

Word get_duration_ns(const Job& job) {
  Word max_duration_ns = 0;
  for (const ProcessImage& process : job.processes) {
    max_duration_ns = std::max(max_duration_ns, process.state.last_clocks.steady_ns -
                                                    process.state.start_clocks.steady_ns);
  }
  return max_duration_ns;
}

JobSet group_into_jobs(std::vector<ProcessImage> processes) {
  std::ranges::sort(processes, {},
                    [](const ProcessImage& process) { return process.state.start_clocks.real_ns; });
  const std::vector<bool> is_replaced = close_replaced_images(processes);

  // The nth process to have a rank belongs to the nth job of that name and size.
  std::map<std::tuple<NameBuffer, std::uint32_t, int>, std::size_t> occurrence_counts;
  std::map<std::tuple<NameBuffer, std::uint32_t, std::size_t>, Job> jobs_by_name;
  std::vector<ProcessImage> openmp, threaded, serial;
  for (std::size_t index = 0; index < processes.size(); ++index) {
    ProcessImage& process = processes[index];
    const ProcessState& state = process.state;
    const auto rank = static_cast<std::uint32_t>(std::max(0, state.rank));
    if (!state.uses_mpi || rank >= state.world_size) {
      if (state.uses_openmp) {
        openmp.push_back(std::move(process));
      } else if (state.thread_count > 1) {
        threaded.push_back(std::move(process));
      } else if (!is_replaced[index]) {
        serial.push_back(std::move(process));
      }
      continue;
    }
    Job& job = jobs_by_name[{state.job_name, state.world_size,
                             occurrence_counts[{state.job_name, state.world_size, rank}]++}];
    job.uses_mpi = true;
    job.processes.resize(state.world_size);
    job.processes[rank] = std::move(process);
  }
  auto jobs =
      jobs_by_name | std::views::values | std::views::as_rvalue | std::ranges::to<std::vector>();
  std::ranges::stable_sort(jobs, std::greater{}, get_duration_ns);
  append_concurrent_groups(std::move(openmp), jobs);

  const auto spans = jobs | std::views::transform(get_time_span) | std::ranges::to<std::vector>();
  std::vector<ProcessImage> helpers, threaded_programs;
  for (ProcessImage& process : threaded) {
    auto& target = is_threaded_helper(process.state, spans) ? helpers : threaded_programs;
    target.push_back(std::move(process));
  }
  append_concurrent_groups(std::move(threaded_programs), jobs);
  if (jobs.empty()) {
    append_concurrent_groups(std::move(serial), jobs);
  } else {
    helpers.append_range(serial | std::views::as_rvalue);
  }
  return {std::move(jobs), std::move(helpers)};
}

std::vector<HostClock> compute_host_clocks(const Job& job) {
  struct Host {
    ClockReading first, last;
    std::array<ClockOffset, 2> offsets{};
  };
  std::map<NameBuffer, Host> hosts;
  const ClockReading* reference = nullptr;
  for (const ProcessImage& process : job.processes) {
    if (process.threads.empty()) continue;
    const ProcessState& state = process.state;
    Host& host =
        hosts.try_emplace(state.host, Host{state.start_clocks, state.last_clocks}).first->second;
    if (state.start_clocks.steady_ns < host.first.steady_ns) host.first = state.start_clocks;
    if (state.last_clocks.steady_ns > host.last.steady_ns) host.last = state.last_clocks;
    if (host.offsets[0].steady_ns == 0) host.offsets = state.offsets;
    if (reference == nullptr) reference = &host.first;
  }
  std::vector<HostClock> clocks(job.processes.size());
  for (std::size_t rank = 0; rank < clocks.size(); ++rank) {
    if (job.processes[rank].threads.empty()) continue;
    const auto& [first, last, measured_offsets] = hosts[job.processes[rank].state.host];
    HostClock& clock = clocks[rank];
    clock = {first,
             static_cast<double>(last.steady_ns - first.steady_ns) /
                 static_cast<double>(std::max<Word>(1, last.ticks - first.ticks)),
             measured_offsets};
    // Not measured, so rely on the hosts' real-time clocks.
    if (measured_offsets[0].steady_ns == 0) {
      clock.offsets[0] = {first.steady_ns,
                          static_cast<std::int64_t>((first.real_ns - first.steady_ns) -
                                                    (reference->real_ns - reference->steady_ns))};
    }
    if (measured_offsets[1].steady_ns == 0) {
      clock.offsets[1] = {std::max(last.steady_ns, clock.offsets[0].steady_ns + 1),
                          clock.offsets[0].offset_ns};
    }
  }
  return clocks;
}

}  // namespace kappa::recorder
