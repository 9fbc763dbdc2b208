#include "recorder/live/wait_graph.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text/number_formatting.h"
#include "base/text/plain_text.h"
#include "base/text/rank_list.h"

namespace kappa::recorder {
namespace {

std::span<const WaitTarget> get_wait_targets(const ThreadImage& thread) {
  const ThreadPosition& position = thread.state.position;
  const bool in_mpi =
      position.depth > 0 && is_mpi(thread.nodes[position.scopes[position.depth - 1]].call);
  return {position.wait_targets.data(),
          in_mpi || position.polling_start_ticks != 0 ? position.wait_target_count : 0};
}

Call get_current_call(const ThreadImage& thread) {
  return thread.nodes[thread.state.position.node].call;
}

Word get_communicator_identity(const ProcessImage& process, std::uint32_t communicator) {
  return process.get_header<CommunicatorDefinition>(communicator).identity;
}

bool waits_for_every_member(Call call) {
  return call == Call::mpi_Barrier || call == Call::mpi_Allreduce || call == Call::mpi_Allgather ||
         call == Call::mpi_Alltoall || call == Call::mpi_Finalize;
}

bool is_completion(Call call) { return call >= Call::mpi_Wait && call <= Call::mpi_Testsome; }

class PeerFinder {
 public:
  explicit PeerFinder(const Job& job) : job_{job}, collective_counts_(job.processes.size()) {
    for (std::size_t rank = 0; rank < collective_counts_.size(); ++rank) {
      const ProcessImage& process = job.processes[rank];
      for (const std::uint32_t ref : process.find_refs(DefinitionKind::communicator)) {
        const auto definition = process.get_header<CommunicatorDefinition>(ref);
        collective_counts_[rank][definition.identity] =
            static_cast<std::uint32_t>(definition.collective_count);
      }
    }
  }

  void add_peers(RankWait& wait, const WaitTarget& target) const {
    const ProcessImage& process = job_.processes[wait.rank];
    if (target.type == WaitTarget::group) {
      std::ranges::copy(process.get_numbers(target.ref), std::back_inserter(wait.peers));
    } else if (target.type == WaitTarget::collective || target.type == WaitTarget::finalize) {
      wait.is_collective = !is_completion(wait.call) || wait.peers.empty();
      for (const std::uint32_t member : process.get_members(target.ref)) {
        if (member != wait.rank && is_missing(member, wait, target)) wait.peers.push_back(member);
      }
    } else {
      const auto ranks = process.get_peers(target.ref);
      const bool is_wildcard = target.peer == WaitTarget::any;
      if (!is_wildcard && static_cast<std::size_t>(target.peer) >= ranks.size()) return;
      for (const std::uint32_t peer : is_wildcard ? ranks : ranks.subspan(target.peer, 1)) {
        if (is_wildcard && peer == wait.rank) continue;
        wait.peers.push_back(peer);
        wait.can_progress = wait.can_progress || has_matching_operation(peer, wait, target);
      }
    }
  }

 private:
  /// Returns whether a thread of `rank` has a wait target on `communicator` that satisfies `test`.
  template <class Test>
  bool has_wait_target(std::uint32_t rank, Word communicator, Test test) const {
    if (rank >= job_.processes.size()) return false;
    const ProcessImage& process = job_.processes[rank];
    return std::ranges::any_of(process.threads, [&](const ThreadImage& thread) {
      return std::ranges::any_of(get_wait_targets(thread), [&](const WaitTarget& target) {
        return target.type != WaitTarget::group &&
               get_communicator_identity(process, target.ref) == communicator &&
               test(target, get_current_call(thread));
      });
    });
  }

  bool is_missing(std::uint32_t member, const RankWait& wait, const WaitTarget& target) const {
    if (member >= collective_counts_.size()) return false;
    const Word communicator = get_communicator_identity(job_.processes[wait.rank], target.ref);
    if (target.type == WaitTarget::finalize) {
      return !job_.processes[member].state.finalized &&
             !has_wait_target(member, communicator, [](const WaitTarget& other, Call) {
               return other.type == WaitTarget::finalize;
             });
    }
    const auto collective_count = collective_counts_[member].find(communicator);
    if (collective_count == collective_counts_[member].end() ||
        static_cast<std::int32_t>(collective_count->second - target.tag) < 0) {
      return true;
    }
    // A member that has called a different collective will never arrive in this one.
    return !is_completion(wait.call) &&
           has_wait_target(member, communicator, [&](const WaitTarget& other, Call call) {
             return other.type == WaitTarget::collective && other.tag == target.tag &&
                    call != wait.call && !is_completion(call);
           });
  }

  /// Returns whether `peer` has posted the matching send or receive, so the message is in transfer.
  bool has_matching_operation(std::uint32_t peer, const RankWait& wait,
                              const WaitTarget& target) const {
    return has_wait_target(
        peer, get_communicator_identity(job_.processes[wait.rank], target.ref),
        [&](const WaitTarget& other, Call) {
          if (other.type !=
              (target.type == WaitTarget::send ? WaitTarget::receive : WaitTarget::send))
            return false;
          const auto ranks = job_.processes[peer].get_peers(other.ref);
          const bool is_for_waiter = other.peer == WaitTarget::any ||
                                     (static_cast<std::size_t>(other.peer) < ranks.size() &&
                                      ranks[other.peer] == wait.rank);
          return is_for_waiter && (other.tag == target.tag || other.tag == WaitTarget::any ||
                                   target.tag == WaitTarget::any);
        });
  }

  const Job& job_;
  std::vector<std::map<Word, std::uint32_t>>
      collective_counts_;  // collectives, by rank and communicator
};

/// Returns whether `thread` is idle, or blocked until another thread of its process acts.
bool is_thread_parked(const ThreadImage& thread) {
  const ThreadPosition& position = thread.state.position;
  const Call call =
      position.depth > 0 ? thread.nodes[position.scopes[position.depth - 1]].call : Call::frame;
  return !thread.state.is_running || call == Call::barrier || call == Call::implicit_barrier ||
         call == Call::pthread_join || call == Call::pthread_barrier_wait;
}

/// Returns for each rank whether it is blocked for good. Starts from all stuck ranks, and removes
/// those that an unblocked rank could still release until nothing changes.
std::vector<bool> find_blocked_ranks(const Job& job, const std::vector<RankWait>& waits) {
  std::vector<std::size_t> free_threads;
  for (const ProcessImage& process : job.processes) {
    const auto parked_count =
        static_cast<std::size_t>(std::ranges::count_if(process.threads, is_thread_parked));
    free_threads.push_back(process.state.finalized   ? 0
                           : process.threads.empty() ? 1
                                                     : process.threads.size() - parked_count);
  }
  for (const RankWait& wait : waits) {
    if (wait.seconds >= stuck_threshold_s && !wait.can_progress && free_threads[wait.rank] > 0)
      --free_threads[wait.rank];
  }
  std::vector<bool> blocked_ranks;
  blocked_ranks.reserve(free_threads.size());
  for (const std::size_t count : free_threads) blocked_ranks.push_back(count == 0);
  const auto is_blocked = [&blocked_ranks](std::uint32_t rank) {
    return rank < blocked_ranks.size() && blocked_ranks[rank];
  };
  for (bool changed = true; changed;) {
    changed = false;
    for (const RankWait& wait : waits) {
      if (!blocked_ranks[wait.rank] ||
          (wait.requires_all_peers ? std::ranges::any_of(wait.peers, is_blocked)
                                   : std::ranges::all_of(wait.peers, is_blocked))) {
        continue;
      }
      blocked_ranks[wait.rank] = false;
      changed = true;
    }
  }
  return blocked_ranks;
}

std::vector<std::vector<std::size_t>> find_cycles(const Job& job,
                                                  const std::vector<RankWait>& waits) {
  const std::vector<bool> blocked_ranks = find_blocked_ranks(job, waits);
  std::map<std::uint32_t, std::size_t> wait_index_by_rank;
  for (std::size_t index = 0; index < waits.size(); ++index) {
    if (blocked_ranks[waits[index].rank]) wait_index_by_rank.emplace(waits[index].rank, index);
  }
  std::vector<std::vector<std::size_t>> cycles;
  std::vector<bool> is_visited(waits.size());
  for (const auto& [rank, start] : wait_index_by_rank) {
    std::vector<std::size_t> path;
    for (std::size_t wait_index = start;;) {
      if (is_visited[wait_index]) {
        if (const auto cycle_begin = std::ranges::find(path, wait_index); cycle_begin != path.end())
          cycles.emplace_back(cycle_begin, path.end());
        break;
      }
      is_visited[wait_index] = true;
      path.push_back(wait_index);
      const auto next = std::ranges::find_if(
          waits[wait_index].peers, [&](auto peer) { return wait_index_by_rank.contains(peer); });
      if (next == waits[wait_index].peers.end()) break;
      wait_index = wait_index_by_rank[*next];
    }
  }
  return cycles;
}

std::string format_wait(const RankWait& wait) {
  std::string text = fmt::format("in {}", get_call_info(wait.call).name);
  if (wait.line.number != 0) text += " at " + format_source_line(wait.line);
  if (!wait.function.empty())
    text += fmt::format(" ({})", base::truncate_middle(wait.function, 80));
  return text + fmt::format(" for {}{}", base::format_ranks(wait.peers),
                            wait.is_collective ? " to arrive" : "");
}

}  // namespace

std::string format_source_line(const SourceLine& line) {
  if (line.number == 0) return {};
  return fmt::format("{}:{}", std::filesystem::path{line.file}.filename().string(), line.number);
}

WaitGraph build_wait_graph(const Job& job, Symbolizer& symbolizer) {
  const PeerFinder peer_finder{job};
  WaitGraph graph;
  for (std::uint32_t rank = 0; rank < job.processes.size(); ++rank) {
    const ProcessImage& process = job.processes[rank];
    for (std::uint32_t index = 0; index < process.threads.size(); ++index) {
      const ThreadImage& thread = process.threads[index];
      const ThreadPosition& position = thread.state.position;
      const auto get_elapsed_seconds = [&](Word ticks) {
        return process.to_seconds(static_cast<double>(
            process.state.last_clocks.ticks - std::min(ticks, process.state.last_clocks.ticks)));
      };
      const bool is_polling = position.polling_start_ticks != 0;
      RankWait wait{rank, index, get_current_call(thread),
                    get_elapsed_seconds(is_polling ? position.polling_start_ticks
                                                   : position.last_event_ticks)};
      if (!is_mpi(wait.call) || process.state.finalized) continue;
      wait.can_progress = is_polling;
      wait.requires_all_peers = waits_for_every_member(wait.call);
      for (const WaitTarget& target : get_wait_targets(thread)) peer_finder.add_peers(wait, target);
      std::ranges::sort(wait.peers);
      wait.peers.erase(std::unique(wait.peers.begin(), wait.peers.end()), wait.peers.end());
      if (wait.peers.empty()) continue;
      const SymbolizedPath path = symbolizer.symbolize_path(
          process, symbolizer.get_mappings(process), thread, position.node);
      if (!path.frames.empty()) wait.function = path.frames.back().function->name;
      if (path.last_line != nullptr) wait.line = *path.last_line;
      graph.waits.push_back(std::move(wait));
    }
  }
  graph.deadlocks = find_cycles(job, graph.waits);
  return graph;
}

std::string format_stuck_ranks(const WaitGraph& graph) {
  constexpr std::size_t max_listed = 8;  // of cycles, of steps in each, and of other groups
  std::vector<std::string> lines;
  std::vector<bool> is_reported(graph.waits.size());
  for (const auto& cycle : graph.deadlocks) {
    std::vector<std::string> steps;
    for (const std::size_t index : cycle) {
      is_reported[index] = true;
      const RankWait& wait = graph.waits[index];
      if (steps.size() < max_listed)
        steps.push_back(fmt::format("rank {} waits {}", wait.rank, format_wait(wait)));
    }
    if (cycle.size() > max_listed)
      steps.push_back(fmt::format("and so on round {} ranks", cycle.size()));
    if (lines.size() < max_listed)
      lines.push_back(fmt::format("Deadlock: {}.", fmt::join(steps, "; ")));
  }
  if (graph.deadlocks.size() > max_listed) {
    lines.push_back(fmt::format("There are {} such cycles.", graph.deadlocks.size()));
  }

  struct Group {
    std::vector<std::uint32_t> ranks;
    double seconds = 0;
  };
  std::map<std::string, Group> groups;
  for (std::size_t index = 0; index < is_reported.size(); ++index) {
    const RankWait& wait = graph.waits[index];
    if (is_reported[index] || wait.seconds < stuck_threshold_s) continue;
    Group& group = groups[format_wait(wait)];
    if (group.ranks.empty() || group.ranks.back() != wait.rank) group.ranks.push_back(wait.rank);
    group.seconds = std::max(group.seconds, wait.seconds);
  }
  std::size_t count = 0;
  for (const auto& [description, group] : groups) {
    if (count++ == max_listed) {
      lines.push_back(fmt::format("Ranks wait in {} more places.", groups.size() - max_listed));
      break;
    }
    lines.push_back(fmt::format("R{} {} waited {} {}.", base::format_ranks(group.ranks).substr(1),
                                group.ranks.size() == 1 ? "has" : "have",
                                base::format_duration(group.seconds), description));
  }
  return fmt::format("{}", fmt::join(lines, "\n"));
}

}  // namespace kappa::recorder
