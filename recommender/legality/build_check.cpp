#include "recommender/legality/build_check.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>

#include "recommender/rewrite/patch_set.h"
#include "source-mapper/frontend/builds/other_builds.h"
#include "source-mapper/frontend/builds/other_programs.h"
#include "source-mapper/frontend/outline.h"

namespace kappa::recommender {
namespace {

constexpr std::size_t max_other_programs = 32;

struct Candidate {
  std::size_t finding_index;
  Hint* hint;
};
using Candidates = std::vector<Candidate>;

// A new variable's numeric suffix depends on which other patches were tried before.
std::string remove_new_suffixes(const std::string& text,
                                const std::set<std::string, std::less<>>& old_names) {
  std::string result;
  std::string word;
  for (const char character : text + " ") {
    if (absl::ascii_isalnum(character) || character == '_') {
      word += character;
      continue;
    }
    if (!word.empty() && !absl::ascii_isdigit(word[0]) && !old_names.contains(word))
      word.erase(word.find_last_not_of("0123456789") + 1);
    result.append(std::exchange(word, "")).push_back(character);
  }
  return result;
}

bool is_same_edit(const Hint& first, const Hint& other, source_mapper::SourceMap& sources) {
  return std::ranges::equal(
      first.replacements, other.replacements,
      [&](const Replacement& left, const Replacement& right) {
        if (left.file != right.file || left.offset != right.offset || left.length != right.length)
          return false;
        if (left.text == right.text) return true;
        const auto old_names =
            source_mapper::collect_identifiers(sources.get_text(left.file).value_or(""));
        return remove_new_suffixes(left.text, old_names) ==
               remove_new_suffixes(right.text, old_names);
      });
}

// Whether the text that `edit` changes is part of a function in `code`.
bool is_compiled(const Replacement& edit, source_mapper::CodeBase& code) {
  const std::string file = *code.get_source_tree().get_root() / edit.file;
  const auto contains_edit = [&](source_mapper::ByteRange span) {
    return span.begin <= edit.offset && edit.offset + edit.length <= span.end;
  };
  return std::ranges::any_of(
      code.get_functions_in_file(file), [&](const source_mapper::Function* function) {
        const auto& branches = code.find_unit(function->unit)->result.branches;
        return (function->body.span.empty() || contains_edit(function->body.span)) &&
               std::ranges::none_of(branches, [&](const source_mapper::ConditionalBranch& branch) {
                 return !branch.is_taken && branch.file == file && contains_edit(branch.span);
               });
      });
}

bool changes_build(const Hint& hint, source_mapper::CodeBase& code) {
  return std::ranges::any_of(hint.replacements,
                             [&](const Replacement& edit) { return is_compiled(edit, code); });
}

std::string explain_difference(const Hint& hint, const std::vector<Hint>& other_hints,
                               const std::string& description) {
  const auto blocked = std::ranges::find_if(other_hints, [&](const Hint& other) {
    return other.id == hint.id && !other.blocker.empty();
  });
  return fmt::format("The same change cannot be proved {}.{}", description,
                     blocked != other_hints.end() ? " " + blocked->blocker : "");
}

class BuildCheck {
 public:
  BuildCheck(source_mapper::SourceMap& sources, const HintGenerator& generate)
      : sources_{sources}, generate_{generate} {}

  // Checks the configurations of one program, other than the one that `program` holds.
  void check_configurations(source_mapper::SourceMap& program, Candidates candidates,
                            const std::string& suffix) {
    const std::string blocker = source_mapper::visit_other_configurations(
        program, &program == &sources_,
        [&](source_mapper::SourceMap& build, const std::string& description) {
          compare_edits(build, candidates, description + suffix);
          return !candidates.empty();
        });
    if (blocker.empty()) return;
    for (const Candidate& candidate : candidates) withdraw_patch(*candidate.hint, blocker);
  }

  void check_program(const source_mapper::ProgramVariant& variant, Candidates candidates) {
    std::erase_if(candidates, is_withdrawn);
    if (candidates.empty()) return;
    source_mapper::SourceMap program{sources_, variant};
    source_mapper::CodeBase& code = program.get_code_base();
    for (const Candidate& candidate : code.load_variant() ? Candidates{} : candidates) {
      for (const SourceRange& range : candidate.hint->proof_ranges)
        code.load_units({&range.unit, 1});
    }
    const std::string description =
        fmt::format("in the program of {}, which also uses this code",
                    code.get_source_tree().get_relative_path(
                        variant.entry_file.empty() ? variant.added_unit : variant.entry_file));
    compare_edits(program, candidates, description);
    if (!candidates.empty()) check_configurations(program, candidates, " " + description);
  }

  static bool is_withdrawn(const Candidate& candidate) {
    return candidate.hint->replacements.empty();
  }

 private:
  // Withdraws the patches that are not also generated for `build`, and removes them from
  // `candidates`.
  void compare_edits(source_mapper::SourceMap& build, Candidates& candidates,
                     const std::string& description) {
    Candidates affected;
    std::vector<std::size_t> finding_indices;
    for (const Candidate& candidate : candidates) {
      if (!changes_build(*candidate.hint, build.get_code_base())) continue;
      affected.push_back(candidate);
      if (!std::ranges::contains(finding_indices, candidate.finding_index))
        finding_indices.push_back(candidate.finding_index);
    }
    const std::vector<std::vector<Hint>> generated = generate_(build, finding_indices);
    for (const auto& [finding_index, hint] : affected) {
      const std::vector<Hint>& other_hints =
          generated[std::ranges::find(finding_indices, finding_index) - finding_indices.begin()];
      if (std::ranges::none_of(
              other_hints, [&](const Hint& other) { return is_same_edit(*hint, other, sources_); }))
        withdraw_patch(*hint, explain_difference(*hint, other_hints, description));
    }
    std::erase_if(candidates, is_withdrawn);
  }

  source_mapper::SourceMap& sources_;
  const HintGenerator& generate_;
};

}  // namespace

void check_other_builds(std::span<std::vector<Hint>> hints, source_mapper::SourceMap& sources,
                        const HintGenerator& generate) {
  Candidates candidates;
  std::map<std::string, Candidates> candidates_by_file;
  for (std::size_t index = 0; index < hints.size(); ++index) {
    for (Hint& hint : hints[index]) {
      if (!hint.replacements.empty()) candidates.push_back({index, &hint});
      std::set<std::string> files;
      for (const Replacement& edit : hint.replacements) files.insert(edit.file);
      for (const std::string& file : files) candidates_by_file[file].push_back({index, &hint});
    }
  }
  if (candidates.empty()) return;
  BuildCheck check{sources, generate};
  check.check_configurations(sources, candidates, "");
  for (const auto& [file, file_candidates] : candidates_by_file) {
    if (std::ranges::all_of(file_candidates, BuildCheck::is_withdrawn)) continue;
    const std::vector<source_mapper::ProgramVariant> programs =
        source_mapper::find_other_programs(sources.get_code_base(), *sources.get_root() / file);
    if (programs.size() <= max_other_programs) {
      for (const source_mapper::ProgramVariant& program : programs)
        check.check_program(program, file_candidates);
      continue;
    }
    for (const Candidate& candidate : file_candidates) {
      withdraw_patch(*candidate.hint,
                     fmt::format("{} other programs may use {}, and at most {} are checked. Check "
                                 "the change against each use.",
                                 programs.size(), file, max_other_programs));
    }
  }
}

}  // namespace kappa::recommender
