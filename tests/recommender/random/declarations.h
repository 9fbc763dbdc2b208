// The headers, macros, functions and variables that a random program may refer to.
#pragma once

#include <string>
#include <vector>

namespace kappa::recommender::random_programs {

struct Declaration {
  std::string names;       // separated by spaces; a program that uses one gets the declaration
  std::string file_scope;  // the text before main()
  std::string setup;       // the text at the start of main(); resets all static state
  std::string teardown;    // the text at the end of main(); adds the final values to `total`
};

/// Returns the declarations that `text` needs, directly or not, each after those that it uses.
std::vector<Declaration> find_declarations(const std::string& text);

}  // namespace kappa::recommender::random_programs
