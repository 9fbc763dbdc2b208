#include "model/openmp_construct.h"

#include <utility>

namespace kappa::model {

namespace {

OpenMpDirective find_directive(std::string_view keyword) {
  using enum OpenMpDirective;
  static constexpr std::pair<std::string_view, OpenMpDirective> directives[] = {
      {"parallel", parallel}, {"for", for_loop},        {"sections", sections},
      {"single", single},     {"master", master},       {"barrier", barrier},
      {"critical", critical}, {"atomic", atomic},       {"ordered", ordered},
      {"task", task},         {"taskgroup", taskgroup}, {"taskloop", taskloop},
      {"taskwait", taskwait}, {"taskyield", taskyield}, {"target", target}};
  for (const auto& [name, directive] : directives) {
    if (name == keyword) return directive;
  }
  return other;
}

}  // namespace

OpenMpConstruct parse_openmp_construct(std::string_view region_name) {
  if (!region_name.starts_with("!$omp ")) return {};
  const std::string_view title = region_name.substr(2, region_name.find(" @") - 2);
  std::string_view keyword = title;
  for (const std::string_view prefix : {"omp ", "create ", "implicit "}) {
    if (keyword.starts_with(prefix)) keyword.remove_prefix(prefix.size());
  }
  keyword = keyword.substr(0, keyword.find_first_of(" ("));
  if (keyword == "do" || keyword == "loop") keyword = "for";
  return {find_directive(keyword), std::string{keyword}, std::string{title}};
}

}  // namespace kappa::model
