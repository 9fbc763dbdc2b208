// What the name of an OpenMP region, such as "!$omp for @grid.c:12", says about its directive.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace kappa::model {

/// The directive that a region belongs to. "!$omp create task" belongs to `task`, and
/// "!$omp implicit barrier" to `barrier`.
enum class OpenMpDirective : std::uint8_t {
  none,  // the region is not named like an OpenMP construct
  parallel,
  for_loop,  // `for`, `do` or `loop`
  sections,
  single,
  master,
  barrier,
  critical,
  atomic,
  ordered,
  task,
  taskgroup,
  taskloop,
  taskwait,
  taskyield,
  target,
  other,
};

constexpr bool is_task_directive(OpenMpDirective directive) {
  return directive >= OpenMpDirective::task && directive <= OpenMpDirective::taskyield;
}

/// The source file and line are in the Region itself.
struct OpenMpConstruct {
  OpenMpDirective directive = OpenMpDirective::none;
  std::string keyword;  // the directive's first word as spelled in C, such as "for" or "barrier"
  std::string title;    // the name without "!$" and source location, such as "omp implicit barrier"

  bool is_directive() const { return directive != OpenMpDirective::none; }
};

/// Returns an empty construct unless `region_name` starts with "!$omp ".
OpenMpConstruct parse_openmp_construct(std::string_view region_name);

}  // namespace kappa::model
