#include "source-mapper/dependence/conflicts.h"

#include <algorithm>

#include "source-mapper/dependence/access_walker.h"
#include "source-mapper/dependence/separation.h"

namespace kappa::source_mapper {
namespace {

Access expand_access(EffectAnalysis& effects, const Access& access) {
  return rewrite_access(access, effects.get_terms(),
                        [&](Term term) { return effects.expand_term(term); });
}

// Whether `access` has a single known target, which is also a target of `memory`.
bool is_same_object(PointsTo& pointers, const Access& access, const Access& memory) {
  const auto get_known_cells = [&](const Access& operand) {
    Cells cells = pointers.get_accessed_cells(operand);
    std::erase_if(cells, [&](Cell cell) {
      return pointers.get_object(cell).kind == Variable::Kind::unknown;
    });
    return cells;
  };
  const Cells cells = get_known_cells(access);
  return cells.size() == 1 && std::ranges::includes(get_known_cells(memory), cells);
}

}  // namespace

std::optional<Conflict> find_conflict(EffectAnalysis& effects, const Statement& statement,
                                      const Access& memory, const Constraints& constraints) {
  PointsTo& pointers = effects.get_points_to();
  const auto may_conflict = [&](const AccessSite& site) {
    return (site.access->is_write || memory.is_write) &&
           pointers.may_overlap(pointers.get_accessed_cells(*site.access),
                                pointers.get_accessed_cells(memory));
  };
  std::optional<Conflict> conflict;
  walk_accesses(effects, statement, constraints, may_conflict, [&](const ResolvedAccess& resolved) {
    const Separation separation =
        separate_accesses(effects, *statement.function, expand_access(effects, memory),
                          resolved.access, resolved.constraints);
    if (separation.is_disjoint) return true;
    conflict = {resolved.site, separation.has_same_base ||
                                   get_base_variable(resolved.access.address) != nullptr ||
                                   is_same_object(pointers, *resolved.site.access, memory)};
    return false;
  });
  return conflict;
}

bool may_overlap(EffectAnalysis& effects, const Function& function, const Access& first,
                 const Access& second) {
  return !separate_accesses(effects, function, expand_access(effects, first),
                            expand_access(effects, second), {})
              .is_disjoint;
}

}  // namespace kappa::source_mapper
