#include "source-mapper/frontend/clang/preprocessor/pragma_log.h"

#include <clang/Lex/Preprocessor.h>
#include <llvm/ADT/StringSet.h>

#include <algorithm>

namespace kappa::source_mapper {

class PragmaLog::Listener : public clang::PPCallbacks {
 public:
  Listener(clang::Preprocessor& preprocessor, std::vector<Pragma>& pragmas)
      : preprocessor_{preprocessor}, pragmas_{pragmas} {}

  // The lexer stands after `pragma`, in the file or in the string of a _Pragma.
  void PragmaDirective(clang::SourceLocation location, clang::PragmaIntroducerKind) override {
    const auto* lexer = static_cast<const clang::Lexer*>(preprocessor_.getCurrentLexer());
    llvm::StringRef remaining_text;
    if (lexer != nullptr)
      remaining_text =
          lexer->getBuffer().drop_front(lexer->getBufferLocation() - lexer->getBuffer().data());
    const auto take_word = [&] {
      remaining_text = remaining_text.ltrim(" \t");
      const llvm::StringRef word = remaining_text.take_while(
          [](char character) { return llvm::isAlnum(character) || character == '_'; });
      remaining_text = remaining_text.drop_front(word.size());
      return word.str();
    };
    std::string words = take_word();
    if (words == "GCC" || words == "clang") words += " " + take_word();
    // OpenMP's are in the syntax tree. The others change diagnostics or optimisation only.
    static const llvm::StringSet<> modelled{
        "omp",          "GCC diagnostic", "GCC unroll",       "GCC ivdep",
        "GCC novector", "GCC warning",    "clang diagnostic", "clang loop",
        "unroll",       "nounroll",       "unroll_and_jam",   "ivdep",
        "vector",       "novector",       "loop_count",       "message",
        "warning",      "region",         "endregion",        "scop",
        "endscop"};
    if (modelled.contains(words)) return;
    pragmas_.push_back({preprocessor_.getSourceManager().getExpansionLoc(location),
                        words.empty() ? "(unreadable)" : words});
  }

 private:
  clang::Preprocessor& preprocessor_;
  std::vector<Pragma>& pragmas_;
};

void PragmaLog::attach_preprocessor(clang::Preprocessor& preprocessor) {
  preprocessor.addPPCallbacks(std::make_unique<Listener>(preprocessor, pragmas_));
}

std::string PragmaLog::find_unmodelled_pragma(const clang::SourceManager& sources,
                                              clang::SourceRange range) const {
  if (range.isInvalid()) return {};
  const clang::CharSourceRange expanded = sources.getExpansionRange(range);
  const auto first = std::ranges::partition_point(pragmas_, [&](const Pragma& pragma) {
    return sources.isBeforeInTranslationUnit(pragma.location, expanded.getBegin());
  });
  const bool is_inside = first != pragmas_.end() &&
                         !sources.isBeforeInTranslationUnit(expanded.getEnd(), first->location);
  return is_inside ? first->words : "";
}

}  // namespace kappa::source_mapper
