#include "source-mapper/dependence/loop_dependence.h"

#include <algorithm>

#include "source-mapper/dependence/access_walker.h"
#include "source-mapper/dependence/separation.h"

namespace kappa::source_mapper {
namespace {

struct LoopAccess {
  AccessSite site;
  Access access;
  Constraints constraints;
  std::string exclusive_operation;  // of an update under mutual exclusion
};

// Returns the operator and the lock of the update that `resolved` belongs to, if the update is
// under mutual exclusion and does not otherwise read its target. Otherwise returns "".
std::string get_exclusive_operation(const ResolvedAccess& resolved) {
  if (resolved.exclusion == nullptr || resolved.exclusion->children.empty()) return {};
  const Statement* update = find_enclosing_update(*resolved.site.statement);
  if (update == nullptr || update->update->converts_operand ||
      !is_within(*update, *resolved.exclusion) ||
      resolved.site.access->address != update->update->target)
    return {};
  // One thread may have made all updates of a floating-point array element, in a fixed order.
  if (update->update->is_floating_point &&
      get_addressed_variable(update->update->target) == nullptr)
    return {};
  int read_count = 0;
  walk_statements(*update, [&](const Statement& nested) {
    for (const Access& access : nested.accesses)
      read_count += !access.is_write && access.address == update->update->target ? 1 : 0;
  });
  if (read_count > update->update->target_read_count) return {};
  const std::optional<Directive>& lock = resolved.exclusion->directive;
  return lock ? update->update->operation + " " + lock->name + " " + lock->label : "";
}

class DependenceFinder {
 public:
  DependenceFinder(EffectAnalysis& effects, const Statement& outermost,
                   const std::function<bool(const Variable*)>& is_excluded)
      : effects_{effects},
        terms_{effects.get_terms()},
        pointers_{effects.get_points_to()},
        outermost_{outermost},
        is_excluded_{is_excluded} {
    walk_statements(outermost, [&](const Statement& nested) {
      local_variables_.insert(nested.declared_variables.begin(), nested.declared_variables.end());
    });
    for (const Function* function : effects.get_summary(outermost).functions)
      callee_keys_.insert(function->key);
    callee_keys_.erase(outermost.function->key);
    for (const AccessSite& site : effects.get_summary(outermost).access_sites) {
      const Variable* variable = get_base_variable(site.access->address);
      if (variable != nullptr && variable->kind == Variable::Kind::temporary &&
          is_frame_local(site))
        local_variables_.insert(variable);
    }
    reachable_ = pointers_.find_reachable(
        [&](const Variable* object) { return outlives_iteration(object); });
  }

  // Both iterations share the counters of the loops around `loop`.
  std::optional<Dependence> find_loop_dependence(const Statement& loop) {
    const std::vector<LoopAccess> accesses = collect_accesses(loop);
    for (const LoopAccess& earlier : accesses) {
      for (const LoopAccess& later : accesses) {
        if (may_depend(loop, earlier, later)) return Dependence{earlier.site, later.site};
      }
    }
    return std::nullopt;
  }

 private:
  bool outlives_iteration(const Variable* object) const {
    if (object->kind == Variable::Kind::heap) return false;
    return !object->is_automatic() ||
           !(local_variables_.contains(object) || callee_keys_.contains(object->function_key));
  }

  bool is_shared(const AccessSite& site) {
    if (is_frame_local(site) && site.statement->function != outermost_.function) return false;
    return std::ranges::any_of(pointers_.get_accessed_cells(*site.access), [&](Cell cell) {
      const Variable* object = &pointers_.get_object(cell);
      return (outlives_iteration(object) || reachable_.contains(object)) && !is_excluded_(object);
    });
  }

  std::vector<LoopAccess> collect_accesses(const Statement& loop) {
    const Cells& written_cells = effects_.get_summary(loop).written_cells;
    const auto is_relevant = [&](const AccessSite& site) {
      // The runtime evaluates the bounds and steps the counter. The header of a range-based loop
      // also copies an element in each iteration.
      const bool may_copy_element = !loop.counter && !site.access->is_write &&
                                    get_base_variable(site.access->address) == nullptr;
      return (site.statement != &loop || may_copy_element) &&
             pointers_.may_overlap(pointers_.get_accessed_cells(*site.access), written_cells) &&
             is_shared(site);
    };
    std::vector<LoopAccess> accesses;
    walk_accesses(effects_, loop, {}, is_relevant, [&](const ResolvedAccess& resolved) {
      accesses.push_back({resolved.site, resolved.access, resolved.constraints,
                          get_exclusive_operation(resolved)});
      return true;
    });
    return accesses;
  }

  Term get_earlier_symbol(Term symbol) {
    Term& earlier_symbol = earlier_symbols_[symbol];
    if (earlier_symbol == nullptr) {
      earlier_symbol = terms_.make_load(terms_.make_address(terms_.declare_temporary(
          outermost_.function->key, Variable::Kind::temporary, "an earlier iteration")));
    }
    return earlier_symbol;
  }

  bool may_depend(const Statement& loop, const LoopAccess& earlier, const LoopAccess& later) {
    if ((!earlier.access.is_write && !later.access.is_write) ||
        !pointers_.may_overlap(pointers_.get_accessed_cells(*earlier.site.access),
                               pointers_.get_accessed_cells(*later.site.access)))
      return false;
    if (!earlier.exclusive_operation.empty() &&
        earlier.exclusive_operation == later.exclusive_operation)
      return false;
    const std::vector<Constraints::Range>& earlier_ranges = earlier.constraints.ranges;
    const auto rename_symbols = [&](Term term) {
      return terms_.rewrite_loads(term, [&](Term load) {
        return std::ranges::contains(earlier_ranges, load, &Constraints::Range::symbol)
                   ? get_earlier_symbol(load)
                   : load;
      });
    };
    Constraints constraints = later.constraints;
    for (const Constraints::Range& range : earlier_ranges)
      constraints.ranges.push_back(
          {rename_symbols(range.symbol), rename_symbols(range.low), rename_symbols(range.high)});
    for (const Term constraint : earlier.constraints.not_negative)
      constraints.not_negative.push_back(rename_symbols(constraint));
    if (loop.counter && !earlier_ranges.empty() && !later.constraints.ranges.empty() &&
        earlier_ranges[0].symbol == terms_.make_load(terms_.make_address(loop.counter->variable))) {
      // Each pair is tried in both orders, so the earlier iteration is the one with the lower
      // index.
      constraints.ranges[later.constraints.ranges.size()].high =
          terms_.make_binary(Op::subtract, earlier_ranges[0].symbol,
                             terms_.make_constant(std::abs(loop.counter->stride)));
    }
    return !separate_accesses(effects_, *loop.function,
                              rewrite_access(earlier.access, terms_, rename_symbols), later.access,
                              constraints, RowBounds::trusted)
                .is_disjoint;
  }

  EffectAnalysis& effects_;
  Terms& terms_;
  PointsTo& pointers_;
  const Statement& outermost_;
  const std::function<bool(const Variable*)>& is_excluded_;
  std::set<const Variable*> local_variables_;
  std::set<std::string> callee_keys_;
  std::unordered_set<const Variable*> reachable_;
  std::map<Term, Term> earlier_symbols_;
};

}  // namespace

std::optional<Dependence> find_dependence(EffectAnalysis& effects, const Statement& loop,
                                          int loop_count,
                                          const std::function<bool(const Variable*)>& is_excluded) {
  DependenceFinder finder{effects, loop, is_excluded};
  const Statement* nested = &loop;
  for (int level = 0; level < loop_count; ++level) {
    if (auto dependence = finder.find_loop_dependence(*nested)) return dependence;
    if (!nested->children.empty()) nested = &strip_blocks(nested->children.back());
  }
  return std::nullopt;
}

}  // namespace kappa::source_mapper
