// The conditional directives of one file, found by lexing it without preprocessing.
#pragma once

#include <clang/Basic/LangOptions.h>
#include <clang/Basic/SourceManager.h>

#include <map>

#include "source-mapper/ir/program.h"

namespace kappa::source_mapper {

/// An #if, #elif or #else of any form, with the branch that it opens.
struct ConditionalDirective {
  llvm::StringRef keyword;
  std::vector<llvm::StringRef> condition;  // its tokens; `#ifndef X` is given as `! defined X`
  ByteRange span;                          // from the keyword to the end of the condition
  ByteRange branch;                        // from there to the `#` of the closing directive
  std::size_t group = 0;                   // the `span.begin` of its #if
  bool has_only_code = false;              // as in ConditionalBranch
  bool has_line_directive = false;         // likewise
  /// It only provides a default definition of the macro that it tests, or is an include guard.
  bool is_guard = false;
  /// It has no #else, tests one macro, and holds only statements that print.
  bool only_prints = false;
  /// If it belongs to a table of conditionals that only gives constants to macros, their names.
  std::vector<llvm::StringRef> value_macros;
};

/// The directives of `file`, by the offset of their keyword.
std::map<std::size_t, ConditionalDirective> scan_conditional_directives(
    const clang::SourceManager& sources, clang::FileID file, const clang::LangOptions& language);

bool is_identifier(llvm::StringRef token);

}  // namespace kappa::source_mapper
