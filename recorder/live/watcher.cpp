#include "recorder/live/watcher.h"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <thread>
#include <utility>

#include "base/input_error.h"
#include "recorder/live/rank_list.h"
#include "recorder/live/stack_totals.h"
#include "recorder/live/wait_graph.h"
#include "recorder/trace_directory.h"

namespace kappa::recorder {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr auto snapshot_timeout = 700ms;

Control apply_settings(Control control, const WatchSettings& settings) {
  if (settings.paused)
    control.tracing = *settings.paused ? Control::Tracing::paused : Control::Tracing::resumed;
  if (settings.depth) control.depth = *settings.depth;
  if (settings.period_s)
    control.period_ns = static_cast<Word>(std::min(*settings.period_s, 1e6) * 1e9);
  if (settings.ranks) {
    std::string list = *settings.ranks == "all" ? "" : *settings.ranks;
    std::erase(list, ' ');
    if (list.size() >= control.ranks.size() || (*settings.ranks != "all" && !find_rank(list, 0))) {
      throw base::InputError{
          fmt::format("expected a list of ranks such as 0-3,8, or all, got '{}'", *settings.ranks)};
    }
    control.ranks = {};
    list.copy(control.ranks.data(), list.size());
  }
  return control;
}

struct History {
  StackTotals totals;
  Word ticks = 0;  // of the last sample
  double mpi_ticks = 0;
};

std::string get_state_name(const ProcessImage& process, const ThreadImage& thread) {
  const ThreadPosition& position = thread.state.position;
  if (process.state.exited) return "exited";
  if (process.state.request == 0) return "silent";
  if (!thread.state.is_running) return "idle";
  const Call call =
      position.depth > 0 ? thread.nodes[position.scopes[position.depth - 1]].call : Call::frame;
  if (is_mpi(call) || position.polling_start_ticks != 0) return "mpi";
  return get_call_info(call).scope_kind == ScopeKind::leaf || call == Call::critical ? "waiting"
                                                                                     : "computing";
}

double update_mpi_share(const ProcessImage& process, const ThreadImage& thread, History& history) {
  double mpi_ticks = 0;
  for (const Node& node : thread.nodes) {
    if (is_mpi(node.call)) mpi_ticks += static_cast<double>(node.ticks);
  }
  const Word previous_ticks = std::exchange(history.ticks, process.state.last_clocks.ticks);
  const auto span = static_cast<double>(
      history.ticks - (previous_ticks != 0 ? previous_ticks : thread.state.start_ticks));
  return std::clamp((mpi_ticks - std::exchange(history.mpi_ticks, mpi_ticks)) / std::max(1.0, span),
                    0.0, 1.0);
}

/// The files of one process. With --scratch, `state` is on the process's node and is empty here.
struct ProcessFiles {
  fs::path state;
  fs::path snapshot;
};
using Listing = std::map<std::string, ProcessFiles>;

Listing list_processes(const fs::path& records) {
  Listing listing;
  for (const fs::path& file : list_files(records, "")) {
    const fs::path extension = file.extension();
    if (extension != ".process" && extension != ".snapshot") continue;
    ProcessFiles& files = listing[fs::path{file}.replace_extension()];
    (extension == ".process" ? files.state : files.snapshot) = file;
  }
  return listing;
}

/// Reads the state `file` of a process that has written no snapshot.
std::optional<ProcessImage> read_unresponsive_process(const fs::path& file) {
  std::optional<ProcessImage> process = read_process(file);
  if (!process || process->threads.empty()) return std::nullopt;
  for (ThreadImage& thread : process->threads) {
    for (Node& node : thread.nodes) {
      if (node.ticks < 0)
        node.ticks = std::max<std::int64_t>(0, node.ticks + process->state.last_clocks.ticks);
    }
  }
  return process;
}

}  // namespace

struct Watcher::State {
  TraceDirectory directory;
  Symbolizer symbolizer;
  std::map<std::pair<std::string, std::size_t>, History> histories;
  std::set<std::string> unresponsive_stems;  // not waited for until they respond again
  Listing listing;
  Clock::time_point listing_time;
  WatchSettings local_settings;
  Word period_ns = 0;  // at the last sample
  using SnapshotMap = std::map<std::string, ProcessImage>;

  Control get_control() const { return apply_settings(read_run_control(), local_settings); }
  Control read_run_control() const {
    return read_value<Control>(directory.get_records_path() / "control").value_or(Control{});
  }

  /// Returns the stems of the live, responsive processes that are missing from `snapshots`.
  std::set<std::string> find_pending_stems(const SnapshotMap& snapshots) const {
    std::set<std::string> stems;
    for (const auto& [stem, files] : listing) {
      if (snapshots.contains(stem) || unresponsive_stems.contains(stem)) continue;
      if (const auto state = read_process_state(files.state); state && !state->exited)
        stems.insert(stem);
    }
    return stems;
  }

  SnapshotMap collect_snapshots(Word request, Word interval_ns) {
    const auto deadline = Clock::now() + snapshot_timeout;
    Clock::duration retry_delay = 5ms;  // the time that a monitor needs for its snapshots
    std::this_thread::sleep_for(std::chrono::nanoseconds{get_poll_delay_ns(request, interval_ns)} +
                                retry_delay);
    SnapshotMap snapshots;
    std::optional<std::set<std::string>> pending_stems;
    for (std::size_t ranks = 1;; std::this_thread::sleep_for(retry_delay)) {
      // The listing is cached for `snapshot_timeout` while all processes respond to the first
      // attempt.
      if (pending_stems || Clock::now() - listing_time > snapshot_timeout) {
        listing = list_processes(directory.get_records_path());
        listing_time = Clock::now();
      }
      for (const auto& [stem, files] : listing) {
        if (snapshots.contains(stem)) continue;
        std::optional<ProcessImage> process = read_snapshot(files.snapshot);
        if (!process || process->state.request < request) continue;
        ranks = std::max<std::size_t>(ranks, process->state.world_size);
        snapshots.emplace(stem, std::move(*process));
        unresponsive_stems.erase(stem);
        if (pending_stems) pending_stems->erase(stem);
      }
      if (!pending_stems) pending_stems = find_pending_stems(snapshots);
      // With --scratch the listing lacks the processes that have not responded, so count the ranks.
      if (pending_stems->empty() && snapshots.size() + unresponsive_stems.size() >= ranks &&
          !snapshots.empty())
        break;
      if (Clock::now() >= deadline || !fs::exists(directory.get_records_path())) break;
      retry_delay = std::min<Clock::duration>(2 * retry_delay, 40ms);
    }
    unresponsive_stems.merge(*pending_stems);
    return snapshots;
  }

  std::vector<ProcessImage> collect_processes(Word request, Word interval_ns) {
    SnapshotMap snapshots = collect_snapshots(request, interval_ns);
    std::vector<ProcessImage> processes;
    if (snapshots.empty()) return processes;
    processes.reserve(listing.size());
    for (const auto& [stem, files] : listing) {
      if (snapshots.contains(stem)) continue;
      if (auto process = read_unresponsive_process(files.state))
        processes.push_back(std::move(*process));
    }
    for (auto& [stem, process] : snapshots) processes.push_back(std::move(process));
    return processes;
  }

  LiveLocation make_location(const ProcessImage& process, std::uint32_t rank, std::uint32_t index,
                             std::size_t depth) {
    const ThreadImage& thread = process.threads[index];
    History& history = histories[{process.path_stem, index}];
    LiveLocation location{rank, index, process.state.host.data(), get_state_name(process, thread)};
    location.mpi_share = update_mpi_share(process, thread, history);
    if (process.state.exited) return location;
    const ThreadPosition& position = thread.state.position;
    const Word start_time = position.polling_start_ticks != 0 ? position.polling_start_ticks
                                                              : position.last_event_ticks;
    if ((location.state == "mpi" || location.state == "waiting") &&
        process.state.last_clocks.ticks > start_time) {
      location.in_call_s =
          process.to_seconds(static_cast<double>(process.state.last_clocks.ticks - start_time));
    }
    location.stack = history.totals.compute_stack(process, thread, symbolizer);
    if (depth != 0 && location.stack.size() > depth) {
      location.stack.erase(location.stack.begin(),
                           location.stack.end() - static_cast<std::ptrdiff_t>(depth));
    }
    return location;
  }

  LiveSample make_sample(const Job& job, Control control) {
    control.ranks.back() = '\0';
    const WaitGraph graph = build_wait_graph(job, symbolizer);
    LiveSample sample{.ranks = static_cast<std::uint32_t>(job.processes.size()),
                      .stuck = format_stuck_ranks(graph)};
    for (const auto& cycle : graph.deadlocks) {
      auto& ranks = sample.deadlocks.emplace_back();
      for (const std::size_t wait : cycle) ranks.push_back(graph.waits[wait].rank);
    }
    auto wait = graph.waits.begin();
    for (std::uint32_t rank = 0; rank < sample.ranks; ++rank) {
      const ProcessImage& process = job.processes[rank];
      const ProcessState& state = process.state;
      sample.elapsed_s = std::max(
          sample.elapsed_s,
          1e-9 * static_cast<double>(state.last_clocks.steady_ns - state.start_clocks.steady_ns));
      sample.paused = sample.paused || (state.request != 0 && state.paused);
      for (std::size_t index = sample.counters.size();
           index < std::min<std::size_t>(state.counter_count, max_counters); ++index) {
        sample.counters.emplace_back(state.counters[index].name.data());
      }
      for (std::uint32_t thread = 0; thread < process.threads.size(); ++thread) {
        const bool is_waiting =
            wait != graph.waits.end() && wait->rank == rank && wait->thread == thread;
        if (is_rank_selected(control.ranks.data(), rank)) {
          sample.locations.push_back(make_location(process, rank, thread, control.depth));
          if (is_waiting) sample.locations.back().waiting_for = wait->peers;
        }
        if (is_waiting) ++wait;
      }
    }
    return sample;
  }
};

bool is_being_recorded(const fs::path& directory) {
  std::error_code ignored;
  return fs::is_directory(TraceDirectory::from_trace_path(directory).get_records_path(), ignored) &&
         TraceDirectory::from_trace_path(directory).is_running();
}

Watcher::Watcher(const fs::path& directory)
    : state_{new State{TraceDirectory::from_trace_path(directory)}} {
  // A script may start the watcher at the same time as the run.
  for (const auto deadline = Clock::now() + 500ms; !is_being_recorded(directory);
       std::this_thread::sleep_for(50ms)) {
    if (Clock::now() > deadline || fs::exists(state_->directory.get_anchor_path()))
      throw base::InputError{describe_missing_run()};
  }
  struct stat status{};
  if (stat(state_->directory.get_records_path().c_str(), &status) == 0 &&
      status.st_uid != geteuid()) {
    throw base::InputError{
        fmt::format("the run in {} is another user's, and only its owner can watch or control it",
                    directory.string())};
  }
}

Watcher::~Watcher() = default;

std::string Watcher::describe_missing_run() const {
  const TraceDirectory& directory = state_->directory;
  if (fs::exists(directory.get_anchor_path()) || fs::exists(directory.get_records_path())) {
    return fmt::format("the run in {0} has ended. `kappa analyze {0}` reads its trace.",
                       directory.get_path().string());
  }
  return fmt::format("no run has begun in {0}. Start one with `kappa record -o {0} -- COMMAND`.",
                     directory.get_path().string());
}

std::optional<LiveSample> Watcher::take_sample() {
  const TraceDirectory& directory = state_->directory;
  for (int attempt = 0;; ++attempt) {
    const Control control = state_->get_control();
    state_->period_ns = control.period_ns;
    const Word interval = std::clamp(control.period_ns, min_poll_interval_ns, max_poll_interval_ns);
    Word request = 0;
    try {
      request = directory.request_snapshots(interval);
    } catch (const base::InputError&) {
      if (!fs::exists(directory.get_records_path())) return std::nullopt;
      throw;
    }
    for (const Job& job : group_into_jobs(state_->collect_processes(request, interval)).jobs) {
      if (std::ranges::any_of(job.processes,
                              [](auto& process) { return process.state.request != 0; })) {
        return state_->make_sample(job, control);
      }
    }
    // No process has responded: the program has not started yet, is stopped, or has ended.
    if (!fs::exists(directory.get_records_path()) || !directory.is_running()) return std::nullopt;
    if (attempt == 3) return LiveSample{};
  }
}

void Watcher::set_run_settings(const WatchSettings& settings) {
  write_value_atomically(state_->directory.get_records_path() / "control",
                         apply_settings(state_->read_run_control(), settings));
}

void Watcher::set_local_settings(const WatchSettings& settings) {
  apply_settings({}, settings);  // throws now if the rank list is malformed
  state_->local_settings = settings;
}

void Watcher::wait_for_period(Clock::time_point start_time) const {
  // `take_sample` itself enforces a short period, by waiting for the monitors' next poll. During a
  // long period, another watcher may change it, and the run may end.
  for (Word period = state_->period_ns; period > max_poll_interval_ns;
       period = state_->get_control().period_ns) {
    const Clock::duration remaining_time =
        start_time + std::chrono::nanoseconds{period} - Clock::now();
    if (remaining_time <= 0s || !fs::exists(state_->directory.get_records_path())) return;
    std::this_thread::sleep_for(std::min<Clock::duration>(remaining_time, 200ms));
  }
}

}  // namespace kappa::recorder
