// Runs the recommender on a line of a program, as if a trace had shown a wait there.
#pragma once

#include <doctest/doctest.h>

#include "recommender/hint.h"
#include "tests/source-mapper/scratch_directory.h"

namespace kappa::recommender {

struct HintQuery {
  std::string id;
  std::string file;
  int line = 0;
  std::vector<int> member_lines;  // the other ranks' calls of a collective
  model::Ticks wait_time = 10'000'000;
};

struct HintResult {
  std::vector<Hint> hints;
  source_mapper::Files patched_files;  // every file, with the first hint's patch

  bool has_patch() const { return !hints.empty() && !hints[0].patch.empty(); }
  std::string get_blocker() const { return hints.empty() ? "(no hint)" : hints[0].blocker; }
};

std::vector<HintResult> query_hints(const source_mapper::Files& files,
                                    const std::vector<HintQuery>& queries);
/// Queries the hint `id` for the first line, in any of `files`, that contains `text`. `members`
/// select the other ranks' calls of a collective in the same way. Checks that the diff applies.
HintResult query_hints(const std::string& id, const source_mapper::Files& files,
                       const std::string& text, const std::vector<std::string>& members = {});

/// Returns a program whose main() contains `body`, after `declarations` at file scope.
/// hint_query.cpp has the names that are always declared.
source_mapper::Files make_program(const std::string& body, const std::string& declarations = "",
                                  const std::string& file = "main.c");

/// Returns `body` after the patch of the hint `id` for the line with `text`, or else "refused: "
/// and the blocker.
std::string patch_main_body(const std::string& id, const std::string& body, const std::string& text,
                            const std::string& declarations = "",
                            const std::string& file = "main.c");

}  // namespace kappa::recommender

/// Checks that `result` has no patch, and that its blocker contains `reason`.
#define CHECK_REFUSED(result, reason)                      \
  do {                                                     \
    const std::string checked_text = (result);             \
    INFO(checked_text);                                    \
    CHECK(checked_text.starts_with("refused: "));          \
    CHECK(checked_text.find(reason) != checked_text.npos); \
  } while (false)

#define CHECK_PATCHED(result)                      \
  do {                                             \
    const std::string checked_text = (result);     \
    INFO(checked_text);                            \
    CHECK(!checked_text.starts_with("refused: ")); \
  } while (false)
