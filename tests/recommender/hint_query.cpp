#include "tests/recommender/hint_query.h"

#include <absl/strings/str_split.h>

#include <algorithm>

#include "recommender/rewrite/unified_diff.h"
#include "source-mapper/frontend/source_tree.h"

namespace kappa::recommender {
namespace {

constexpr const char* headers = R"(#include <mpi.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#define N 1024
#define WORLD MPI_COMM_WORLD
static void fill(double *to) { for (int i = 0; i < N; i++) to[i] = i; }
static void smooth(double *v) { for (int i = 1; i < N; i++) v[i] += v[i - 1]; }
static double sum(const double *v) { double s = 0; for (int i = 0; i < N; i++) s += v[i]; return s; }
)";

constexpr const char* main_prologue = R"(
int main(int argc, char **argv) {
  int rank, size, n = atoi(argv[1]);
  double edge[N], inner[N], other[N];
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(WORLD, &rank);
  MPI_Comm_size(WORLD, &size);)";

constexpr const char* main_epilogue = "  MPI_Finalize();\n  return 0;\n}\n";

model::CallPathId add_path(model::Trace& trace, const source_mapper::Files& files,
                           const std::string& file, int line) {
  const std::vector<std::string> lines = absl::StrSplit(files.at(file), '\n');
  const std::string& text = lines.at(line - 1);
  const model::CallPathId main =
      trace.paths.find_or_add_child(model::root_call_path, model::RegionId{1});
  if (text.contains("#pragma omp")) {
    const bool is_critical = text.contains("critical");
    const std::string name = is_critical ? "!$omp critical" : "!$omp for";
    return trace.paths.find_or_add_child(
        main, trace.regions.add_row(
                  {.name = name,
                   .file = file,
                   .line = line,
                   .role = is_critical ? model::Role::omp_critical : model::Role::omp_loop,
                   .openmp = model::parse_openmp_construct(name)}));
  }
  const std::size_t offset = text.find("MPI_");
  const std::string name = offset == std::string::npos
                               ? "MPI_Send"
                               : text.substr(offset, text.find('(', offset) - offset);
  trace.sites.push_back({file, line});
  return trace.paths.find_or_add_child(
      main, trace.regions.add_row({.name = name, .role = model::Role::mpi_other}),
      trace.sites.size() - 1);
}

std::pair<std::string, int> find_line(const source_mapper::Files& files, const std::string& text) {
  for (const auto& [file, content] : files) {
    const std::size_t offset = content.find(text);
    if (offset != std::string::npos)
      return {file, std::count(content.begin(), content.begin() + offset, '\n') + 1};
  }
  throw std::runtime_error{"no line contains " + text};
}

}  // namespace

std::vector<HintResult> query_hints(const source_mapper::Files& files,
                                    const std::vector<HintQuery>& queries) {
  const source_mapper::ScratchDirectory directory{files};
  model::Trace trace;
  trace.regions = {{.name = "(outside main)"}, {.name = "main"}};
  std::vector<pattern_rules::Finding> findings;
  for (const HintQuery& query : queries) {
    const model::CallPathId path = add_path(trace, files, query.file, query.line);
    findings.push_back({.path = path,
                        .partner_path = path,
                        .member_paths = {path},
                        .longest_wait = {.end = query.wait_time},
                        .advice = {{query.id, "The rule's own words."}}});
    for (const int line : query.member_lines)
      findings.back().member_paths.push_back(add_path(trace, files, query.file, line));
  }
  source_mapper::SourceMap sources{trace, {.source_directory = directory.path}};
  const auto predict = [](std::span<const analysis::Scenario> scenarios) {
    return std::vector<analysis::Prediction>(scenarios.size(), {true, 1});
  };
  std::vector<HintResult> results;
  for (std::vector<Hint>& hints :
       recommend_hints(trace, findings, base::none<model::CallPathId>, sources, predict)) {
    HintResult& result = results.emplace_back(HintResult{std::move(hints), files});
    if (!result.has_patch()) continue;
    for (auto& [file, text] : compute_patched_texts(result.hints[0].replacements, sources))
      result.patched_files[file] = std::move(text);
  }
  return results;
}

HintResult query_hints(const std::string& id, const source_mapper::Files& files,
                       const std::string& text, const std::vector<std::string>& members) {
  const auto [file, line] = find_line(files, text);
  HintQuery query{id, file, line, {}};
  for (const std::string& member : members)
    query.member_lines.push_back(find_line(files, member).second);
  HintResult result = query_hints(files, {query})[0];
  if (result.has_patch()) {
    const source_mapper::ScratchDirectory copy{files};
    copy.write_file("the.diff", result.hints[0].patch);
    REQUIRE(copy.run_command("patch -s -p1 --fuzz=0 < the.diff"));
    for (const auto& [name, content] : result.patched_files)
      CHECK(source_mapper::read_file(copy.path / name) == content);
  }
  return result;
}

source_mapper::Files make_program(const std::string& body, const std::string& declarations,
                                  const std::string& file) {
  return {{file, headers + declarations + main_prologue + body + main_epilogue}};
}

std::string patch_main_body(const std::string& id, const std::string& body, const std::string& text,
                            const std::string& declarations, const std::string& file) {
  const HintResult result = query_hints(id, make_program(body, declarations, file), text);
  if (!result.has_patch()) return "refused: " + result.get_blocker();
  const std::string& file_text = result.patched_files.at(file);
  const std::size_t begin = file_text.find(main_prologue) + std::string_view{main_prologue}.size();
  return file_text.substr(begin, file_text.rfind(main_epilogue) - begin);
}

}  // namespace kappa::recommender
