#include "recommender/hint_evidence.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_split.h>

#include <algorithm>

namespace kappa::recommender {
namespace {

// Returns the directive at the line of `finding` with its continuation lines, in lower case and
// without whitespace. It reads the text, so it also works for sources that are not parsed.
std::string read_directive(TransformContext& context, const pattern_rules::Finding& finding) {
  const auto location = context.sources.find_source_location(finding.path);
  if (!location || !context.sources.get_root()) return {};
  const auto& text =
      context.code.get_source_tree().get_text(*context.sources.get_root() / location->file);
  if (!text) return {};
  const std::vector<std::string> lines = absl::StrSplit(absl::AsciiStrToLower(*text), '\n');
  const auto is_directive = [&](int index) {
    return index >= 0 && index < std::ssize(lines) &&
           (lines[index].contains("$omp") ||
            (lines[index].contains("pragma") && lines[index].contains("omp")) ||
            (index > 0 && absl::EndsWith(absl::StripAsciiWhitespace(lines[index - 1]), "\\")));
  };
  int line_index = location->line - 1;
  if (!is_directive(line_index)) --line_index;
  while (is_directive(line_index) && is_directive(line_index - 1)) --line_index;
  std::string directive;
  for (; is_directive(line_index); ++line_index) directive += lines[line_index];
  std::erase_if(directive, absl::ascii_isspace);
  return directive;
}

}  // namespace

bool has_ordered_operations(const model::Trace& trace) {
  for (std::size_t index = 1; index < trace.paths.size(); ++index) {
    const model::Region& region = trace.get_region(base::to_id<model::CallPathId>(index));
    if (model::is_io(region.role) ||
        (region.role >= model::Role::mpi_fence && region.role <= model::Role::mpi_win_unlock) ||
        region.role == model::Role::mpi_test || region.role == model::Role::mpi_iprobe ||
        region.name == "MPI_Rsend" || region.name == "MPI_Irsend")
      return true;
  }
  return false;
}

bool has_any_clause(TransformContext& context, const pattern_rules::Finding& finding,
                    std::initializer_list<std::string_view> clauses) {
  const std::string directive = read_directive(context, finding);
  return std::ranges::any_of(clauses,
                             [&](std::string_view clause) { return directive.contains(clause); });
}

bool has_dynamic_schedule(TransformContext& context, const pattern_rules::Finding& finding) {
  return has_any_clause(context, finding, {"schedule(dynamic", "schedule(guided"});
}

}  // namespace kappa::recommender
