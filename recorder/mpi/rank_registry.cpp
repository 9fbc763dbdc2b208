#include "recorder/mpi/rank_registry.h"

#include <dirent.h>
#include <sys/stat.h>
#include <unistd.h>

#include <string>

#include "recorder/preload/process.h"

namespace kappa::recorder {
namespace {

std::string get_registry_directory() {
  const Word job_hash = std::hash<std::string_view>{}(process.state->job_name.data());
  return process.settings.records_directory.data() +
         ("/ranks-" + std::to_string(process.state->world_size) + "-" + std::to_string(job_hash));
}

std::uint32_t count_registered_ranks(const std::string& directory) {
  DIR* entries = opendir(directory.c_str());
  if (entries == nullptr) return 0;
  std::uint32_t count = 0;
  while (const dirent* entry = readdir(entries)) count += entry->d_name[0] != '.' ? 1 : 0;
  closedir(entries);
  return count;
}

}  // namespace

void register_rank() {
  const std::string directory = get_registry_directory();
  mkdir(directory.c_str(), 0755);
  mkdir((directory + "/" + std::to_string(process.state->rank)).c_str(), 0755);
}

// MPI_Init need not synchronise, so ranks can count different registrations. The first to decide
// publishes its answer as a symbolic link, whose creation is atomic, and all others adopt it.
bool are_all_ranks_registered(bool is_single_host) {
  const std::string directory = get_registry_directory();
  const auto is_complete = [&] {
    return count_registered_ranks(directory) == process.state->world_size;
  };
  for (int retry_count = is_single_host ? 0 : 50; retry_count > 0 && !is_complete(); --retry_count)
    usleep(100'000);
  const std::string link = directory + ".complete";
  char answer = is_complete() ? 'y' : 'n';
  if (symlink(std::string{answer}.c_str(), link.c_str()) == 0 || errno != EEXIST)
    return answer == 'y';
  return readlink(link.c_str(), &answer, 1) == 1 ? answer == 'y' : is_complete();
}

}  // namespace kappa::recorder
