#include "recorder/archive/coverage_gaps.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstring>
#include <ranges>
#include <set>

#include "base/text/number_formatting.h"
#include "base/text/rank_list.h"
#include "recorder/archive/gpu_runtimes.h"

namespace kappa::recorder {
namespace {

/// Returns the distinct texts of `kind` that the job's processes have defined.
std::set<std::string> collect_texts(const Job& job, DefinitionKind kind) {
  std::set<std::string> texts;
  for (const ProcessImage& process : job.processes) {
    for (const std::uint32_t ref : process.find_refs(kind)) texts.emplace(process.get_bytes(ref));
  }
  return texts;
}

/// A process that exits by a direct system call looks like one that was killed. Only for the
/// command's own process does the status tell them apart.
bool has_exited(const ProcessState& state, const CommandExit& command_exit) {
  return state.exited || (command_exit.status == 0 && state.pid == command_exit.pid);
}

/// Other jobs are ignored if together they take less than this share of all jobs' time.
constexpr double min_other_job_share = 0.05;

bool loads_parallel_runtime(const ProcessImage& process) {
  return std::ranges::any_of(process.find_refs(DefinitionKind::module), [&](std::uint32_t ref) {
    const std::string name =
        std::filesystem::path{process.get_trailing_text<ModuleDefinition>(ref)}.filename();
    return std::ranges::any_of(std::array{"libmpi", "libgomp", "libomp", "libiomp"},
                               [&](const char* prefix) { return name.starts_with(prefix); });
  });
}

std::string get_program_name(const ProcessState& state) {
  return std::filesystem::path{state.program.data()}.filename();
}

std::string describe_exit_status(const ProcessState& state) {
  return fmt::format("{} failed with status {}", get_program_name(state), state.exit_status);
}

std::string describe_child_signal(const ProcessState& state) {
  return fmt::format("a child process of {} was ended by signal {} ({})", get_program_name(state),
                     state.child_signal, strsignal(state.child_signal));
}

void append_reason(std::string& reasons, std::string_view reason) {
  if (!reasons.empty() && !reason.empty()) reasons += "; ";
  reasons += reason;
}

}  // namespace

std::string describe_incomplete_run(const Job& job, CommandExit command_exit) {
  std::vector<std::uint32_t> missing_ranks, unfinished_ranks;
  std::set<std::string>
      failures;  // which a script or a pipeline can hide from the command's status
  StopReason stop_reason = StopReason::none;
  for (std::uint32_t rank = 0; rank < job.processes.size(); ++rank) {
    const ProcessState& state = job.processes[rank].state;
    stop_reason = std::max(stop_reason, state.stop_reason);
    if (state.exit_status != 0) failures.insert(describe_exit_status(state));
    if (state.child_signal != 0) failures.insert(describe_child_signal(state));
    if (job.processes[rank].threads.empty()) {
      missing_ranks.push_back(rank);
    } else if (job.uses_mpi ? !state.finalized : !has_exited(state, command_exit)) {
      unfinished_ranks.push_back(rank);
    }
  }
  std::vector<std::string> reasons;
  if (command_exit.signal != 0) {
    reasons.push_back(fmt::format("the run was ended by signal {} ({})", command_exit.signal,
                                  strsignal(command_exit.signal)));
  } else if (const int status = command_exit.status.value_or(0); status != 0) {
    reasons.push_back(fmt::format("the command failed with status {}", status));
  } else {
    reasons.append_range(failures | std::views::take(4));
  }
  if (!unfinished_ranks.empty() && job.uses_mpi) {
    reasons.push_back(base::format_ranks(unfinished_ranks) + " did not finish MPI_Finalize");
  } else if (!unfinished_ranks.empty() && command_exit.signal == 0) {
    reasons.emplace_back("the program was killed or crashed");
  }
  if (command_exit.unreadable_process_count != 0 && !job.uses_mpi) {
    reasons.push_back(fmt::format("processes whose records are damaged: {}",
                                  command_exit.unreadable_process_count));
  }
  if (!missing_ranks.empty())
    reasons.push_back(base::format_ranks(missing_ranks) + " left no records");
  if (stop_reason == StopReason::write_error) {
    reasons.emplace_back("the recording stopped because a process could not write its records");
  } else if (stop_reason != StopReason::none) {
    reasons.emplace_back(stop_reason == StopReason::max_size
                             ? "the recording stopped at --max-size"
                             : "the recording stopped because the disk was full");
  }
  reasons.append_range(collect_texts(job, DefinitionKind::incomplete));
  return fmt::format("{}", fmt::join(reasons, "; "));
}

std::string describe_unobserved_activity(const Job& job) {
  std::set<std::string> activities = collect_texts(job, DefinitionKind::not_observed);
  std::set<std::string> modules;
  for (const ProcessImage& process : job.processes) {
    for (const std::uint32_t ref : process.find_refs(DefinitionKind::module)) {
      modules.insert(process.get_trailing_text<ModuleDefinition>(ref));
    }
  }
  if (const std::optional<std::string> runtime = find_used_gpu_runtime(modules)) {
    activities.insert(
        fmt::format("work on a GPU or another accelerator (the program loads {})", *runtime));
  }
  for (const ProcessImage& process : job.processes) {
    if (process.state.has_unrecorded_child)
      activities.emplace("the work of forked child processes");
  }
  return fmt::format("{}", fmt::join(activities, "; "));
}

CoverageGaps describe_command_gaps(const JobSet& job_set, CommandExit command_exit,
                                   std::span<const std::string> directory_names) {
  const Job& main_job = job_set.jobs.front();
  CoverageGaps gaps{describe_incomplete_run(main_job, command_exit),
                    describe_unobserved_activity(main_job)};
  // The main job's description already has the command's own failure.
  CommandExit exit_without_failure{.pid = command_exit.pid};
  if (command_exit.status == 0) exit_without_failure.status = 0;

  std::vector<std::string> failures;
  double other_jobs_ns = 0;
  for (const auto& [job, name] :
       std::views::zip(job_set.jobs | std::views::drop(1), directory_names)) {
    other_jobs_ns += static_cast<double>(get_duration_ns(job));
    const std::string reason = describe_incomplete_run(job, exit_without_failure);
    if (!reason.empty()) failures.push_back(fmt::format("in {}, {}", name, reason));
  }
  // Utilities such as grep and test fail in normal use, so only a parallel program's status counts.
  for (const ProcessImage& process : job_set.helpers) {
    const ProcessState& state = process.state;
    if (state.child_signal != 0 && gaps.interrupted.empty())
      failures.push_back(describe_child_signal(state));
    if (!loads_parallel_runtime(process)) continue;
    if (!has_exited(state, command_exit)) {
      failures.push_back(get_program_name(state) +
                         " was killed or crashed before its parallel work");
    } else if (state.exit_status != 0 && state.pid != command_exit.pid) {
      failures.push_back(describe_exit_status(state) + " before its parallel work");
    }
  }
  append_reason(gaps.interrupted, join_truncated(failures, "; "));

  const double total_ns = other_jobs_ns + static_cast<double>(get_duration_ns(main_job));
  if (other_jobs_ns > min_other_job_share * total_ns) {
    append_reason(gaps.not_observed,
                  fmt::format("the command's other jobs, which took {} of all jobs' time and have "
                              "their own traces in {}",
                              base::format_percent(other_jobs_ns / total_ns),
                              join_truncated(directory_names, ", ")));
  }
  return gaps;
}

std::string join_truncated(std::span<const std::string> items, std::string_view separator) {
  const std::size_t shown_count = std::min<std::size_t>(items.size(), 4);
  std::string text = fmt::to_string(fmt::join(items.first(shown_count), separator));
  if (shown_count < items.size()) text += fmt::format(" and {} more", items.size() - shown_count);
  return text;
}

}  // namespace kappa::recorder
