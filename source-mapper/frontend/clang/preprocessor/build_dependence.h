// Which values and sizes depend on a macro that the real build may define differently.
#pragma once

#include <clang/AST/ASTContext.h>
#include <clang/Lex/MacroInfo.h>
#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/DenseSet.h>

#include <set>
#include <span>

#include "source-mapper/ir/program.h"

namespace kappa::source_mapper {

/// A macro is overridable where the flags are unknown and the source only gives it a default
/// (`#ifndef N`, `#define N 100`), where Kappa guessed its -D, or where it is the compiler's
/// version. A macro that the branches of an #if define differently is not: each branch is parsed.
///
/// Results are memoised, so all queries together take time linear in the size of the AST.
class BuildDependence {
 public:
  /// Records that the overridable `macro`, whose name is at `name_location`, is expanded.
  void add_expansion(const clang::SourceManager& sources, clang::SourceLocation name_location,
                     const clang::MacroInfo& macro);
  /// Finds the types that are written with those macros. Call it once, before any query.
  void index_types(clang::ASTContext& context, const std::string& root);

  /// Whether `expression` may have another value in the real build: through a macro, an
  /// enumerator, a constant, a constexpr function, a template argument, sizeof or offsetof.
  bool is_overridable(const clang::Expr* expression);
  /// Whether `type` may have another size or layout in the real build. Types are compared in
  /// canonical form, so `double[N]` makes every array of that many doubles overridable.
  bool is_overridable(clang::QualType type);
  /// Whether the token at `location` comes from an overridable macro.
  bool is_overridable(clang::SourceLocation location);

  /// Marks as unknown the code in `functions` that comes from an overridable macro which stands for
  /// a function, a variable or a statement, and not for a value.
  void mark_overridable_code(std::span<Function* const> functions) const;

 private:
  class TypeIndexer;

  bool has_overridable_value(const clang::Stmt* statement);
  bool has_overridable_value(const clang::Decl* declaration);
  bool has_overridable_operand(const clang::Stmt* statement);

  const clang::SourceManager* sources_ = nullptr;
  llvm::DenseSet<clang::SourceLocation> name_locations_;
  llvm::DenseSet<clang::SourceLocation> outermost_expansions_;
  llvm::DenseSet<clang::SourceLocation> body_tokens_;  // of the expanded macros' definitions
  std::set<clang::SourceLocation> call_expansions_;
  std::set<clang::SourceLocation> variable_expansions_;
  llvm::DenseSet<const clang::Type*> written_types_;  // canonical
  bool has_overridable_template_argument_ = false;
  llvm::DenseMap<const void*, bool> results_;  // by statement, declaration or type
  llvm::DenseMap<clang::SourceLocation, bool> location_results_;
};

}  // namespace kappa::source_mapper
