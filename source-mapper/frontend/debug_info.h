// What the traced program's DWARF says about how its files were compiled.
#pragma once

#include <memory>

#include "source-mapper/frontend/source_tree.h"

namespace kappa::source_mapper {

/// From DW_AT_producer.
struct Producer {
  bool is_gcc = false;  // otherwise Clang
  bool is_cxx = false;
  int major_version = 0;
  std::vector<std::string> flags;  // empty if they were not recorded; never -D or -I

  /// Whether every statement that was compiled has a row in the line table, even if optimised.
  bool has_all_statements() const;
};

class DebugInfo {
 public:
  /// Opens the traced program. All queries return empty results unless `trace` names one program by
  /// its absolute path, and that file has not changed since the run.
  DebugInfo(const model::Trace& trace, SourceTree& tree);
  ~DebugInfo();

  /// None if `unit` is not in the program exactly once, or its compiler is neither GCC nor Clang.
  std::optional<Producer> find_producer(const std::string& unit);
  /// Returns the lines of the line table of `unit`, for those of its files that are unchanged since
  /// compilation.
  const LinesByFile& get_lines(const std::string& unit);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace kappa::source_mapper
