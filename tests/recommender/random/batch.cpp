#include "tests/recommender/random/batch.h"

#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include <set>
#include <sstream>

#include "source-mapper/frontend/source_tree.h"
#include "tests/source-mapper/scratch_directory.h"
#include "tests/support/mpi_environment.h"

namespace kappa::recommender::random_programs {
namespace {

constexpr const char* driver_directory = KAPPA_SOURCE_DIR "/tests/recommender/random/driver";
constexpr const char* compile_options =
    "-O0 -w -fopenmp -fdiagnostics-plain-output -DOMPI_SKIP_MPICXX -DROW_INDEX=0 -DCLAMP";
constexpr const char* environment =
    "env OMPI_MCA_odls_base_sigkill_timeout=0 OMP_WAIT_POLICY=passive OMP_CANCELLATION=true";

class Batch {
 public:
  Batch(Paradigm paradigm, std::span<const Version> versions)
      : paradigm_{paradigm}, versions_{versions}, outcomes_(versions.size()) {}

  std::vector<Outcome> run_versions() {
    build_executable();
    for (const int process_count : {2, 3, 4}) {
      for (std::size_t index = 0; index < versions_.size();)
        index = run_until_failure(process_count, index);
    }
    return outcomes_;
  }

 private:
  std::string read_log() const {
    return source_mapper::read_file(directory_.path / "log").value_or("");
  }

  // Macros give the file-scope names of each version its index as a suffix.
  std::string join_versions(bool is_cpp) const {
    std::set<std::string> includes;
    std::string definitions;
    for (std::size_t index = 0; index < versions_.size(); ++index) {
      const RandomProgram& program = *versions_[index].program;
      if ((program.dialect != Dialect::c) != is_cpp || !outcomes_[index].error.empty()) continue;
      std::vector<std::string> names = program.declared_names;
      names.emplace_back("main");
      for (const std::string& name : names)
        definitions += fmt::format("#undef {0}\n#define {0} {0}_{1}\n", name, index);
      definitions += fmt::format("DECLARE_MAIN\n#line 1 \"version {} \"\n", index);
      for (const std::string& line :
           std::vector<std::string>(absl::StrSplit(versions_[index].text, '\n'))) {
        if (line.starts_with("#include")) {
          includes.insert(line + '\n');
        } else {
          definitions += line;
        }
        definitions += '\n';
      }
      for (const std::string& name : names) definitions += fmt::format("#undef {}\n", name);
    }
    return absl::StrJoin(includes, "") + "#include \"redirections.h\"\n" + definitions;
  }

  // Returns whether the compiler's log blames a version that had no error yet.
  bool record_compile_errors() {
    bool has_new_error = false;
    std::istringstream log{read_log()};
    for (std::string line; std::getline(log, line);) {
      if (!line.starts_with("version ") || !line.contains("error: ")) continue;
      std::string& error = outcomes_.at(std::stoul(line.substr(line.find(' ')))).error;
      if (!error.empty()) continue;
      error = "does not compile: " + line;
      has_new_error = true;
    }
    return has_new_error;
  }

  void build_executable() {
    for (const bool is_cpp : {false, true}) {
      const char* file = is_cpp ? "cpp_versions.cpp" : "c_versions.c";
      while (true) {
        directory_.write_file(file, join_versions(is_cpp));
        if (directory_.run_command(fmt::format("LC_ALL=C {} {} -I'{}' -c {} 2> log",
                                               is_cpp ? KAPPA_MPICXX : KAPPA_MPICC, compile_options,
                                               driver_directory, file)))
          break;
        if (!record_compile_errors()) throw std::runtime_error{read_log()};
      }
    }
    if (!directory_.run_command(fmt::format("{} -O1 -fopenmp -c '{}'/*.c 2> log && "
                                            "{} -fopenmp -rdynamic *.o -o batch 2> log",
                                            KAPPA_MPICC, driver_directory, KAPPA_MPICXX)))
      throw std::runtime_error{read_log()};
  }

  // Runs the versions with no error from `first_index` on. Returns the index to continue at.
  std::size_t run_until_failure(int process_count, std::size_t first_index) {
    std::string indices;
    for (std::size_t index = first_index; index < versions_.size(); ++index) {
      if (outcomes_[index].error.empty()) indices += fmt::format(" {}", index);
    }
    const bool uses_mpi = paradigm_ == Paradigm::mpi;
    const std::string command =
        uses_mpi ? fmt::format("{} -n {} ./batch mpi", KAPPA_MPIRUN, process_count)
                 : fmt::format("OMP_NUM_THREADS={} ./batch openmp", process_count);
    directory_.write_file("results", "");
    const bool succeeded =
        directory_.run_command(fmt::format("({}{} {}{}; exit) > log 2>&1 < /dev/null",
                                           mpi_environment_prefix, environment, command, indices));

    const std::string context = fmt::format("{} {}", process_count, uses_mpi ? "ranks" : "threads");
    std::optional<std::size_t> last_index;
    std::istringstream results{source_mapper::read_file(directory_.path / "results").value_or("")};
    std::string kind;
    std::string text;
    for (std::size_t index = 0; results >> kind >> index && std::getline(results, text);) {
      Outcome& outcome = outcomes_.at(index);
      if (kind == "start") last_index = index;
      if (kind == "checksum") outcome.checksums += context + ',' + text + '\n';
      if (kind == "error" && outcome.error.empty()) outcome.error = context + ',' + text;
    }
    if (succeeded) return versions_.size();
    if (!last_index) throw std::runtime_error{command + " failed: " + read_log()};
    std::string& error = outcomes_[*last_index].error;
    if (error.empty()) error = context + ": crash or deadlock\n" + read_log();
    return *last_index + 1;
  }

  Paradigm paradigm_;
  std::span<const Version> versions_;
  std::vector<Outcome> outcomes_;
  source_mapper::ScratchDirectory directory_;
};

}  // namespace

std::vector<Outcome> run_batch(Paradigm paradigm, std::span<const Version> versions) {
  return versions.empty() ? std::vector<Outcome>{} : Batch{paradigm, versions}.run_versions();
}

}  // namespace kappa::recommender::random_programs
