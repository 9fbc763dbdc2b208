#include "source-mapper/call-matching/construct.h"

#include "base/text/function_names.h"
#include "source-mapper/frontend/code_base.h"

namespace kappa::source_mapper {

std::string get_construct_label(const model::Region& region) {
  if (region.role == model::Role::omp_idle)
    return "omp parallel";  // the one that the thread waits for
  return region.openmp.is_directive() ? "omp " + region.openmp.keyword
                                      : base::get_plain_name(region.name);
}

bool has_label(const Directive& directive, const std::string& label) {
  if (!label.starts_with("omp ")) return false;
  if (label != barrier_label) {
    using enum Directive::Kind;
    const Directive::Kind kind = parse_directive_kind(std::string_view{label}.substr(4));
    return (kind != other && directive.has_leaf(kind)) ||
           (kind == task && directive.has_leaf(taskloop)) ||
           (kind == master && directive.has_leaf(masked));
  }
  return directive.ends_in_barrier() ||
         directive.has_kind(Directive::Kind::generic_loop);  // where it binds to the team
}

}  // namespace kappa::source_mapper
