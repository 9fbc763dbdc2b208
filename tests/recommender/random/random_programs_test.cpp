// Generates programs, applies each patch that is offered, and compares the runs of both versions.
#include <fmt/format.h>

#include <set>

#include "tests/recommender/random/batch.h"
#include "tests/recommender/random/candidate_queries.h"

using namespace kappa;
using namespace kappa::recommender;
using namespace kappa::recommender::random_programs;

namespace {

constexpr unsigned default_program_count = 80;

unsigned read_setting(const char* name, unsigned default_value) {
  const char* value = std::getenv(name);
  return value != nullptr ? std::stoul(value) : default_value;
}

struct Comparison {
  std::size_t original_index;  // into the batch's versions
  std::size_t version_index;
  std::string patch_id;  // empty for the second copy of the original, which checks the generator
  std::string patch;
};

struct Statistics {
  std::set<unsigned> patched_seeds;
  std::map<std::string, int> patch_counts;
};

void compare_outcomes(const Comparison& comparison, const RandomProgram& program,
                      const Outcome& expected, const Outcome& actual) {
  const bool is_patched = !comparison.patch_id.empty();
  if (is_patched && !expected.error.empty()) return;  // reported for the second copy
  std::string error = expected.error.empty() ? actual.error : expected.error;
  if (error.empty() && (expected.checksums.empty() || actual.checksums != expected.checksums))
    error = fmt::format("checksums differ. Expected:\n{}Actual:\n{}", expected.checksums,
                        actual.checksums);
  CHECK_MESSAGE(error.empty(),
                fmt::format("seed {}, {}: {}\n--- {}\n{}\n{}", program.seed,
                            is_patched ? "wrong patch " + comparison.patch_id : "invalid original",
                            error, program.get_file_name(), program.text, comparison.patch));
}

void check_programs(Paradigm paradigm, const std::vector<RandomProgram>& programs,
                    Statistics& statistics) {
  std::vector<Version> versions;
  std::vector<Comparison> comparisons;
  for (const RandomProgram& program : programs) {
    if (program.paradigm != paradigm) continue;
    const std::size_t original_index = versions.size();
    const auto add_version = [&](const std::string& text, const Hint& hint) {
      comparisons.push_back({original_index, versions.size(), hint.id, hint.patch});
      versions.push_back({&program, text});
    };
    std::set<std::string> patches;
    const std::string file = program.get_file_name();
    for (const HintResult& result : query_hints({{file, program.text}}, list_queries(program))) {
      if (!result.has_patch() || !patches.insert(result.hints[0].patch).second) continue;
      if (statistics.patched_seeds.insert(program.seed).second) {
        versions.push_back({&program, program.text});
        add_version(program.text, {});
      }
      add_version(result.patched_files.at(file), result.hints[0]);
      ++statistics.patch_counts[result.hints[0].id];
    }
  }
  const std::vector<Outcome> outcomes = run_batch(paradigm, versions);
  for (const Comparison& comparison : comparisons) {
    compare_outcomes(comparison, *versions[comparison.version_index].program,
                     outcomes[comparison.original_index], outcomes[comparison.version_index]);
  }
}

}  // namespace

TEST_CASE("patched random programs print the same, for several inputs, rank and thread counts") {
  const unsigned first_seed = read_setting("KAPPA_FIRST_SEED", 1);
  const unsigned program_count = read_setting("KAPPA_PROGRAMS", default_program_count);
  std::vector<RandomProgram> programs;
  programs.reserve(program_count);
  for (unsigned index = 0; index < program_count; ++index)
    programs.push_back(generate_program(first_seed + index));

  Statistics statistics;
  check_programs(Paradigm::mpi, programs, statistics);
  check_programs(Paradigm::openmp, programs, statistics);

  // scripts/test-random-programs adds up these lines.
  fmt::print("count seeds {}\ncount patched-seeds {}\n", program_count,
             statistics.patched_seeds.size());
  for (const auto& [id, count] : statistics.patch_counts) fmt::print("count {} {}\n", id, count);

  if (program_count < default_program_count) return;  // too few for rates
  CHECK(statistics.patched_seeds.size() * 10 >= program_count * 3);
  if (first_seed != 1) return;
  for (const std::string id :
       {"hoist-send", "split-receive", "post-receive-early", "sink-wait", "split-send",
        "overlap-sends", "post-receives-together", "split-collective", "change-schedule",
        "add-nowait", "critical-to-atomic"}) {
    CHECK_MESSAGE(statistics.patch_counts[id] > 0, id);
  }
}

TEST_CASE("the driver of the random programs detects each kind of wrong patch") {
  const RandomProgram program{.text = R"(#include <mpi.h>
#include <stdio.h>
int main(int argc, char **argv) {
  int rank, size, out = 1, in = 0;
  MPI_Request requests[2];
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  MPI_Irecv(&in, 1, MPI_INT, (rank + size - 1) % size, 0, MPI_COMM_WORLD, &requests[0]);
  MPI_Isend(&out, 1, MPI_INT, (rank + 1) % size, 0, MPI_COMM_WORLD, &requests[1]);
  STATEMENT;
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  printf("%d\n", in);
  return 0;
}
)"};
  const std::vector<std::pair<std::string, std::string>> errors_by_statement{
      {"out++", "send buffer"},
      {"in = 1", "receive buffer"},
      {"return 0", "not completed"},
      {"MPI_Send(&out, 1, MPI_INT, 0, 1, MPI_COMM_WORLD)", "not received"},
      {"MPI_Recv(&out, 1, MPI_INT, 0, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE)", "deadlock"},
      {"undeclared++", "does not compile"}};
  std::vector<Version> versions;
  const auto add_version = [&](const std::string& statement) {
    versions.push_back(
        {&program, "#undef STATEMENT\n#define STATEMENT " + statement + "\n" + program.text});
  };
  for (const auto& [statement, error] : errors_by_statement) add_version(statement);
  add_version(R"(printf("%d\n", 0))");
  add_version(R"(printf("%d\n", in))");

  const std::vector<Outcome> outcomes = run_batch(Paradigm::mpi, versions);
  for (std::size_t index = 0; index < errors_by_statement.size(); ++index) {
    INFO(outcomes[index].error);
    CHECK(outcomes[index].error.contains(errors_by_statement[index].second));
  }
  const Outcome& valid = outcomes[errors_by_statement.size()];
  CHECK(valid.error.empty());
  CHECK(outcomes.back().checksums != valid.checksums);
}
