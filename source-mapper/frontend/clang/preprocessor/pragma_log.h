// The pragmas of a file whose effect on the program is not modelled.
#pragma once

#include <clang/Basic/SourceManager.h>

#include <string>
#include <vector>

namespace clang {
class Preprocessor;
}

namespace kappa::source_mapper {

class PragmaLog {
 public:
  /// Records the pragmas that `preprocessor` meets from now on. The log must outlive it.
  void attach_preprocessor(clang::Preprocessor& preprocessor);
  /// Returns the leading words of the first unmodelled pragma in `range`, or "".
  std::string find_unmodelled_pragma(const clang::SourceManager& sources,
                                     clang::SourceRange range) const;

 private:
  struct Pragma {
    clang::SourceLocation location;
    std::string words;
  };
  class Listener;

  std::vector<Pragma> pragmas_;  // in the order of the translation unit
};

}  // namespace kappa::source_mapper
