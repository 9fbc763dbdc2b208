#include "tests/recommender/random/candidate_queries.h"

#include <absl/strings/str_split.h>

#include <algorithm>

namespace kappa::recommender::random_programs {
namespace {

const std::map<std::string, std::vector<std::string>> patch_ids_by_text{
    {"MPI_Send(", {"hoist-send", "split-send", "overlap-sends"}},
    {"MPI_Ssend(", {"hoist-send", "split-send"}},
    {"MPI_Recv(", {"split-receive", "post-receive-early", "post-receives-together"}},
    {"MPI_Sendrecv(", {"hoist-send", "split-receive"}},
    {"MPI_Irecv(", {"post-receive-early"}},
    {"MPI_Isend(", {"hoist-send"}},
    {"MPI_Wait(", {"sink-wait"}},
    {"MPI_Waitall(", {"sink-wait"}},
    {"MPI_Allreduce(", {"split-collective"}},
    {"MPI_Allgather(", {"split-collective"}},
    {"MPI_Barrier(", {"split-collective"}},
    {"MPI_Bcast(", {"split-collective"}},
    {"MPI_Reduce(", {"split-collective"}},
    {"omp parallel for", {"change-schedule"}},
    {"omp for", {"change-schedule", "add-nowait"}},
    {"omp single", {"add-nowait"}},
    {"omp sections", {"add-nowait"}},
    {"omp critical", {"critical-to-atomic"}}};

}  // namespace

std::vector<HintQuery> list_queries(const RandomProgram& program) {
  const std::vector<std::string> lines = absl::StrSplit(program.text, '\n');
  std::vector<int> paired_lines;
  for (int line = 1; line <= std::ssize(lines); ++line) {
    if (lines[line - 1].ends_with(same_instance_comment)) paired_lines.push_back(line);
  }
  std::vector<HintQuery> queries;
  for (int line = 1; line <= std::ssize(lines); ++line) {
    // A recorded run may or may not have shown the other call of the pair.
    std::vector<int> member_lines;
    const std::size_t index = std::ranges::find(paired_lines, line) - paired_lines.begin();
    if (index < paired_lines.size() && program.seed % 4 != 0)
      member_lines.push_back(paired_lines[index ^ 1]);
    for (const auto& [text, ids] : patch_ids_by_text) {
      if (!lines[line - 1].contains(text)) continue;
      for (const std::string& id : ids)
        queries.push_back({id, program.get_file_name(), line, member_lines});
    }
  }
  return queries;
}

}  // namespace kappa::recommender::random_programs
