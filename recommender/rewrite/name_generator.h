#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "source-mapper/frontend/code_base.h"

namespace kappa::recommender {

/// Names the variables that patches declare. Not thread-safe.
class NameGenerator {
 public:
  explicit NameGenerator(source_mapper::CodeBase& code) : code_{code} {}

  /// Joins `words` in the style of the function of `statement` (camelCase or snake_case). A numeric
  /// suffix keeps the name distinct from the file's identifiers, and from the names generated for
  /// other statements of that function.
  std::string generate_name(const source_mapper::Statement& statement,
                            const std::vector<std::string>& words);

 private:
  source_mapper::CodeBase& code_;
  std::map<std::string, std::set<std::string, std::less<>>> identifiers_by_file_;
  /// Each generated name, with the offset of the statement that it was generated for.
  std::map<const source_mapper::Function*, std::map<std::string, std::size_t>> generated_names_;
};

}  // namespace kappa::recommender
