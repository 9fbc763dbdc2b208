#include "recommender/legality/barrier_legality.h"

#include <algorithm>

#include "recommender/legality/abort_conditions.h"
#include "recommender/legality/failure_paths.h"
#include "recommender/legality/motion.h"
#include "recommender/legality/team.h"
#include "recommender/statement_description.h"

namespace kappa::recommender {
namespace {

using Kind = source_mapper::Statement::Kind;
using Reason = Blocker::Kind;
using Remedy = Blocker::Remedy;

// The code between a construct and the next barrier, or the previous one.
struct BarrierPhase {
  std::vector<const source_mapper::Statement*> statements;
  std::vector<const source_mapper::Statement*> headers;
};

// Adds the statements of `block` from `index` up to a barrier to `phase`, and returns whether there
// is one. The barrier of `removed` is ignored.
bool add_until_barrier(const source_mapper::Statement& block, std::size_t index, bool is_forward,
                       const source_mapper::Statement* removed, BarrierPhase& phase) {
  for (; index < block.children.size(); index += is_forward ? 1 : -1) {
    const source_mapper::Statement& next = block.children[index];
    const bool has_barrier =
        &next != removed && next.directive && next.directive->ends_in_barrier();
    if (is_forward || !has_barrier) phase.statements.push_back(&next);
    if (has_barrier) return true;
  }
  return false;
}

BarrierPhase find_phase(const source_mapper::Statement& construct,
                        const source_mapper::Statement& region, bool is_forward,
                        const source_mapper::Statement* removed) {
  BarrierPhase phase;
  for (const source_mapper::Statement* inner = &construct; inner->parent != &region;
       inner = inner->parent) {
    const source_mapper::Statement& parent = *inner->parent;
    if (parent.kind == Kind::block &&
        add_until_barrier(parent, source_mapper::get_child_index(*inner) + (is_forward ? 1 : -1),
                          is_forward, removed, phase))
      break;
    phase.headers.push_back(&parent);
    // A `continue` may skip the last barrier of the previous iteration.
    if (parent.kind == Kind::loop && inner->kind == Kind::block &&
        (is_forward || source_mapper::find_control_transfer(*inner) == nullptr)) {
      add_until_barrier(*inner, is_forward ? 0 : inner->children.size() - 1, is_forward, removed,
                        phase);
    } else if (parent.kind == Kind::loop && inner == &construct && &construct != removed &&
               construct.directive->ends_in_barrier()) {
      continue;
    } else if (parent.kind != Kind::block && parent.kind != Kind::branch) {
      phase.statements.push_back(&parent);
    }
  }
  return phase;
}

std::vector<source_mapper::AccessSite> collect_shared_accesses(
    TransformContext& context, const BarrierPhase& phase, const source_mapper::Statement& region) {
  std::vector<source_mapper::AccessSite> access_sites;
  for (const source_mapper::Statement* statement : phase.statements)
    std::ranges::copy(context.get_effects().get_summary(*statement).access_sites,
                      std::back_inserter(access_sites));
  for (const source_mapper::Statement* header : phase.headers) {
    for (const source_mapper::Access& access : header->accesses)
      access_sites.push_back({&access, header});
  }
  std::set<std::tuple<source_mapper::Term, source_mapper::Term, bool>> visited;
  std::erase_if(access_sites, [&](const source_mapper::AccessSite& site) {
    const source_mapper::Variable* variable =
        source_mapper::get_base_variable(site.access->address);
    return (is_private(variable, *site.statement, region) &&
            !context.get_effects().get_points_to().is_pointed_to(variable)) ||
           !visited.emplace(site.access->address, site.access->bytes, site.access->is_write).second;
  });
  return access_sites;
}

std::optional<Blocker> check_phase(TransformContext& context, const BarrierPhase& phase,
                                   std::uint32_t side_effects, Remedy remedy) {
  for (const source_mapper::Statement* statement : phase.statements) {
    if (const source_mapper::Statement* exit = source_mapper::find_control_transfer(*statement))
      return Blocker{Reason::control_transfer, remedy, exit, exit};
    // A clock that is read between two pieces of work only times them.
    const std::uint32_t ignored =
        is_work(context, *statement) ? std::uint32_t{source_mapper::reads_clock} : 0;
    if (auto blocker =
            check_forbidden_effects(context, *statement, side_effects & ~ignored, remedy))
      return blocker;
  }
  for (const source_mapper::Statement* header : phase.headers) {
    if (!std::ranges::all_of(header->calls, &source_mapper::Call::is_inlined) ||
        (header->side_effects & ~source_mapper::computes) != 0)
      return Blocker{Reason::header_call, remedy, header};
  }
  return std::nullopt;
}

std::optional<Blocker> find_race(TransformContext& context, const BarrierPhase& first,
                                 const BarrierPhase& second, const source_mapper::Statement& region,
                                 Reason reason, Remedy remedy) {
  source_mapper::EffectAnalysis& effects = context.get_effects();
  source_mapper::PointsTo& pointers = effects.get_points_to();
  // Subscripts are discarded: each thread has its own values, and no schedule is assumed.
  const auto make_thread_independent = [&](const source_mapper::Access& access) {
    const source_mapper::Access widened = source_mapper::rewrite_access(
        effects.widen_access(access, region), context.get_terms(), [&](source_mapper::Term term) {
          return context.get_terms().rewrite_loads(term, [&](source_mapper::Term load) {
            const bool is_per_thread = std::ranges::any_of(
                pointers.get_targets(load->left), [&](source_mapper::Cell cell) {
                  return pointers.get_object(cell).is_thread_local;
                });
            return is_per_thread ? context.get_terms().make_inexact(load) : load;
          });
        });
    return source_mapper::Access{context.get_terms().make_offset(widened.address, nullptr),
                                 widened.bytes};
  };
  const std::vector<source_mapper::AccessSite> second_sites =
      collect_shared_accesses(context, second, region);
  for (const source_mapper::AccessSite& first_site :
       collect_shared_accesses(context, first, region)) {
    for (const source_mapper::AccessSite& second_site : second_sites) {
      if (!(first_site.access->is_write || second_site.access->is_write) ||
          !pointers.may_overlap(pointers.get_accessed_cells(*first_site.access),
                                pointers.get_accessed_cells(*second_site.access)))
        continue;
      if (source_mapper::is_within(*first_site.statement, region) &&
          source_mapper::is_within(*second_site.statement, region) &&
          !source_mapper::may_overlap(effects, *region.function,
                                      make_thread_independent(*first_site.access),
                                      make_thread_independent(*second_site.access)))
        continue;
      return Blocker{reason,
                     remedy,
                     first_site.statement,
                     second_site.statement,
                     "",
                     second_site.access,
                     first_site.access};
    }
  }
  return std::nullopt;
}

// Finds a private variable whose address other threads can reach. Its lifetime may end once its
// thread has passed the barrier.
std::optional<Blocker> find_published_variable(TransformContext& context, const BarrierPhase& phase,
                                               const source_mapper::Statement& construct,
                                               const source_mapper::Statement& region) {
  source_mapper::PointsTo& pointers = context.get_effects().get_points_to();
  std::set<const source_mapper::Variable*> stack_allocations;
  source_mapper::for_each_call(region, [&](const source_mapper::Call& call) {
    if (!call.name.ends_with("alloca") || call.result == nullptr) return;
    for (const source_mapper::Cell cell :
         pointers.get_targets(context.get_terms().make_load(call.result)))
      stack_allocations.insert(&pointers.get_object(cell));
  });
  const auto is_private_local = [&](const source_mapper::Variable* object) {
    if (stack_allocations.contains(object)) return true;
    return object->is_automatic() && object->function_key == region.function->key &&
           is_private(object, construct, region);
  };
  const auto published = pointers.find_reachable([&](const source_mapper::Variable* object) {
    return object->kind == source_mapper::Variable::Kind::global ||
           (object->is_automatic() && object->function_key == region.function->key &&
            !is_private_local(object));
  });
  for (const source_mapper::AccessSite& site : collect_shared_accesses(context, phase, region)) {
    for (const source_mapper::Cell cell : pointers.get_accessed_cells(*site.access)) {
      const source_mapper::Variable* object = &pointers.get_object(cell);
      if (published.contains(object) && is_private_local(object))
        return Blocker{Reason::published_variable, Remedy::check_barrier, site.statement, nullptr,
                       quote_expression(object->name)};
    }
  }
  return std::nullopt;
}

}  // namespace

bool ends_its_region(const source_mapper::Statement& construct) {
  const source_mapper::Statement* region =
      source_mapper::find_enclosing_directive(construct, source_mapper::Directive::Kind::parallel);
  return region == &construct ||
         (region != nullptr && find_phase(construct, *region, true, &construct).statements.empty());
}

std::optional<Blocker> check_barrier_removal(TransformContext& context,
                                             const source_mapper::Statement& construct) {
  constexpr Remedy remedy = Remedy::check_barrier;
  const source_mapper::Statement* region =
      source_mapper::find_enclosing_directive(construct, source_mapper::Directive::Kind::parallel);
  if (region == nullptr) return Blocker{Reason::orphaned_directive, remedy, &construct};
  if (const source_mapper::Clause* broadcast =
          construct.directive->find_clause(source_mapper::Clause::Kind::copyprivate))
    return Blocker{Reason::unmodelled_directive, Remedy::none, &construct, nullptr,
                   quote_expression(broadcast->text)};
  if (auto blocker = check_clauses(construct, remedy)) return blocker;
  if (auto blocker = check_region(context, *region, remedy)) return blocker;
  BarrierPhase before = find_phase(construct, *region, false, &construct);
  before.statements.insert(before.statements.begin(), &construct);
  const BarrierPhase after = find_phase(construct, *region, true, &construct);
  constexpr std::uint32_t side_effects =
      source_mapper::input_output | source_mapper::communicates | source_mapper::synchronises |
      source_mapper::shares_memory | source_mapper::exits_nonlocally;
  if (auto blocker = check_phase(context, before, side_effects, remedy)) return blocker;
  if (auto blocker = check_phase(context, after, side_effects | source_mapper::reads_clock, remedy))
    return blocker;
  if (auto blocker = find_published_variable(context, before, construct, *region)) return blocker;
  if (auto blocker = find_race(context, before, after, *region, Reason::race, remedy))
    return blocker;
  for (const source_mapper::Statement* validation : before.statements) {
    const std::vector<const source_mapper::Call*> aborts = find_aborts(context, *validation);
    for (const source_mapper::Statement* work : after.statements) {
      if (auto blocker = check_validated_work(context, *validation, aborts, *work)) return blocker;
    }
  }
  return std::nullopt;
}

std::optional<Blocker> check_concurrent_code(TransformContext& context,
                                             const source_mapper::Statement& construct) {
  const source_mapper::Statement& region =
      *source_mapper::find_enclosing_directive(construct, source_mapper::Directive::Kind::parallel);
  if (&region == &construct) return std::nullopt;
  for (const bool is_forward : {false, true}) {
    if (is_forward && construct.directive->ends_in_barrier()) continue;
    const BarrierPhase phase = find_phase(construct, region, is_forward, nullptr);
    if (auto blocker =
            check_phase(context, phase, source_mapper::synchronises, Remedy::check_schedule))
      return blocker;
    if (auto blocker = find_race(context, {{&construct}, {}}, phase, region,
                                 Reason::unsynchronised_access, Remedy::check_schedule))
      return blocker;
  }
  return std::nullopt;
}

}  // namespace kappa::recommender
