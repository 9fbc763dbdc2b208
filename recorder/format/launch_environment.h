// What a launcher's environment variables say about the job of this process. It is header-only,
// because the command and the preloaded libraries all use it.
#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <string_view>

namespace kappa::recorder {

struct LaunchEnvironment {
  enum class Launcher : std::uint8_t { none, open_mpi, slurm, pmi };
  Launcher launcher = Launcher::none;
  unsigned rank = 0;
  unsigned size = 1;
  unsigned local_size = 1;  // the processes on this host, or 0 if the launcher does not say
};

/// Removing these from the environment makes a process a job of its own.
inline constexpr const char* launch_size_variables[] = {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE",
                                                        "SLURM_STEP_NUM_TASKS"};

/// Parses the number at the start of `text`, and removes it from `text`.
inline std::optional<unsigned> consume_number(std::string_view& text) {
  unsigned number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc{}) return std::nullopt;
  text.remove_prefix(end - text.data());
  return number;
}

/// Returns an empty string for a variable that is not set.
inline std::string_view get_variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

inline std::optional<unsigned> get_numeric_variable(const char* name) {
  std::string_view text = get_variable(name);
  return consume_number(text);
}

/// Returns the entry `node_index` of a Slurm list such as "2(x3),1", or 0 if it has none.
inline unsigned get_slurm_node_entry(std::string_view list, unsigned node_index) {
  while (const std::optional<unsigned> value = consume_number(list)) {
    unsigned repetition_count = 1;
    if (list.starts_with("(x")) {
      list.remove_prefix(2);
      repetition_count = consume_number(list).value_or(1);
    }
    if (node_index < repetition_count) return *value;
    node_index -= repetition_count;
    const std::size_t separator = list.find(',');
    if (separator == std::string_view::npos) break;
    list.remove_prefix(separator + 1);
  }
  return 0;
}

/// Returns the job of the innermost launcher: mpirun may run inside a Slurm step, and then inherits
/// the step's variables.
inline LaunchEnvironment read_launch_environment() {
  using enum LaunchEnvironment::Launcher;
  const auto read_job = [](LaunchEnvironment::Launcher launcher, const char* rank_name,
                           const char* size_name, std::optional<unsigned> local_size) {
    const std::optional<unsigned> rank = get_numeric_variable(rank_name);
    const unsigned size = get_numeric_variable(size_name).value_or(0);
    if (!rank || *rank >= size) return LaunchEnvironment{};
    return LaunchEnvironment{launcher, *rank, size, std::min(size, local_size.value_or(0))};
  };
  if (const auto job = read_job(open_mpi, "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE",
                                get_numeric_variable("OMPI_COMM_WORLD_LOCAL_SIZE"));
      job.launcher != none) {
    return job;
  }
  // Hydra sets MPI_LOCALNRANKS. `srun --mpi=pmi2` sets the two PMI variables without it.
  const auto pmi_job =
      read_job(pmi, "PMI_RANK", "PMI_SIZE", get_numeric_variable("MPI_LOCALNRANKS"));
  if (pmi_job.launcher != none && pmi_job.local_size != 0) return pmi_job;
  const auto step =
      read_job(slurm, "SLURM_PROCID", "SLURM_STEP_NUM_TASKS",
               get_slurm_node_entry(get_variable("SLURM_STEP_TASKS_PER_NODE"),
                                    get_numeric_variable("SLURM_NODEID").value_or(0)));
  if (step.launcher == none || (pmi_job.launcher != none && pmi_job.size != step.size)) {
    return pmi_job;
  }
  return step;
}

}  // namespace kappa::recorder
