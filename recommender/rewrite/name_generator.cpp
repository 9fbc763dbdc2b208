#include "recommender/rewrite/name_generator.h"

#include <absl/strings/ascii.h>

#include <algorithm>

#include "source-mapper/frontend/outline.h"

namespace kappa::recommender {

std::string NameGenerator::generate_name(const source_mapper::Statement& statement,
                                         const std::vector<std::string>& words) {
  const source_mapper::Function& function = *statement.function;
  const std::optional<std::string>& file_text = code_.get_source_tree().get_text(function.file);
  const std::string_view text = file_text ? std::string_view{*file_text} : std::string_view{};
  const auto [used_names, is_new] = identifiers_by_file_.try_emplace(function.file);
  if (is_new) used_names->second = source_mapper::collect_identifiers(text);
  source_mapper::walk_statements(function.body, [&](const source_mapper::Statement& nested) {
    used_names->second.insert_range(nested.referenced_names);
  });
  int camel_case_score = 0;
  for (const std::string& word :
       source_mapper::collect_identifiers(function.body.span.get_text(text))) {
    if (!absl::ascii_islower(word[0]) || word.ends_with("_t")) continue;
    camel_case_score += std::ranges::any_of(word, absl::ascii_isupper) ? 1
                        : word.find('_') < word.size() - 1             ? -1
                                                                       : 0;
  }
  std::string stem;
  for (std::string word : words) {
    if (!stem.empty() && camel_case_score > 0) word[0] = absl::ascii_toupper(word[0]);
    stem += stem.empty() || camel_case_score > 0 ? word : "_" + word;
  }
  for (int number = 1;; ++number) {
    std::string name = number == 1 ? stem : stem + std::to_string(number);
    if (used_names->second.contains(name)) continue;
    if (generated_names_[&function].try_emplace(name, statement.span.begin).first->second ==
        statement.span.begin)
      return name;
  }
}

}  // namespace kappa::recommender
