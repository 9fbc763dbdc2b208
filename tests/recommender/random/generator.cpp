#include "tests/recommender/random/generator.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <ranges>

#include "tests/recommender/random/declarations.h"

namespace kappa::recommender::random_programs {
namespace {

constexpr const char* main_prologue = R"(int main(int argc, char **argv) {
  const int n = atoi(argv[1]), slow_index = atoi(argv[2]);
  unsigned total = 0;
)";

constexpr const char* mpi_prologue = R"(int rank, size;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  const int first_value = rank;
)";

// Indents by the depth of braces, and drops empty lines.
std::string indent_text(const std::string& text) {
  std::string result;
  std::ptrdiff_t depth = 0;
  for (const auto raw_line : absl::StrSplit(text, '\n', absl::SkipWhitespace())) {
    const std::string line{absl::StripAsciiWhitespace(raw_line)};
    if (!line.starts_with('#')) result.append(2 * (depth - (line.starts_with('}') ? 1 : 0)), ' ');
    result += line + '\n';
    depth += std::ranges::count(line, '{') - std::ranges::count(line, '}');
  }
  return result;
}

std::string generate_main_loop(const RandomProgram& program, std::mt19937& random) {
  Grammar grammar{random, program.dialect};
  add_buffer_rules(grammar, random, program.dialect, program.paradigm);
  if (program.paradigm == Paradigm::mpi) {
    add_mpi_rules(grammar);
  } else {
    add_openmp_rules(grammar);
  }
  return grammar.expand_text(
      "for (int step = 0; step < 2; step++) {\n$work\n$phase\n"
      "`@@@@if (step == n % 2) continue;`\n`@$work\n$phase`\n$work\n}\n");
}

}  // namespace

RandomProgram generate_program(unsigned seed) {
  std::mt19937 random{seed};
  RandomProgram program{.seed = seed};
  program.paradigm = random() % 100 < 62 ? Paradigm::mpi : Paradigm::openmp;
  const auto percentile = random() % 100;
  program.dialect = percentile < 65   ? Dialect::c
                    : percentile < 94 ? Dialect::cpp
                                      : Dialect::cpp_library;

  const bool uses_mpi = program.paradigm == Paradigm::mpi;
  const std::string prologue =
      std::string{main_prologue} + (uses_mpi ? mpi_prologue : "const int first_value = 1;\n");
  const std::string main_loop = generate_main_loop(program, random);
  const std::string epilogue = std::string{"printf(\"%u\\n\", total);\n"} +
                               (uses_mpi ? "MPI_Finalize();\n" : "") + "return 0;\n}\n";

  std::string file_scope;
  std::string setup;
  std::string teardown;
  for (const Declaration& declaration : find_declarations(prologue + main_loop + epilogue)) {
    file_scope += declaration.file_scope + '\n';
    setup += declaration.setup + '\n';
    teardown.insert(0, declaration.teardown + '\n');
    const bool declares_nothing = declaration.file_scope.empty() ||
                                  declaration.file_scope.starts_with("#include") ||
                                  declaration.file_scope.contains("#define");
    if (declares_nothing) continue;
    for (const auto name : absl::StrSplit(declaration.names, ' '))
      program.declared_names.emplace_back(name);
  }
  program.text = indent_text(file_scope + prologue + setup + main_loop + teardown + epilogue);
  return program;
}

}  // namespace kappa::recommender::random_programs
