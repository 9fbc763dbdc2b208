#include "model/openmp_construct.h"

#include <doctest/doctest.h>

using namespace kappa;
using namespace kappa::model;

TEST_CASE("a region's name gives its OpenMP directive, keyword and title") {
  const auto check_construct = [](const char* name, const OpenMpConstruct& expected) {
    CAPTURE(name);
    const OpenMpConstruct actual = parse_openmp_construct(name);
    CHECK(actual.directive == expected.directive);
    CHECK(actual.keyword == expected.keyword);
    CHECK(actual.title == expected.title);
  };
  check_construct("!$omp do @grid.f90:12", {OpenMpDirective::for_loop, "for", "omp do"});
  check_construct("!$omp create task @a.c:3", {OpenMpDirective::task, "task", "omp create task"});
  check_construct("!$omp implicit barrier",
                  {OpenMpDirective::barrier, "barrier", "omp implicit barrier"});
  check_construct("!$omp critical(sum) @a.c:7",
                  {OpenMpDirective::critical, "critical", "omp critical(sum)"});
  check_construct("!$omp flush @a.c:9", {OpenMpDirective::other, "flush", "omp flush"});
  check_construct("omp_set_lock", {});
}
