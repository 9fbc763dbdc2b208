#include "recommender/legality/protected_memory.h"

#include <algorithm>

#include "recommender/statement_description.h"
#include "source-mapper/dependence/access_walker.h"

namespace kappa::recommender {
namespace {

using Kind = source_mapper::Statement::Kind;

std::vector<ProtectedAccess> get_buffers(TransformContext& context,
                                         const source_mapper::MpiCall& call, Direction direction) {
  std::vector<ProtectedAccess> protected_accesses;
  for (const source_mapper::Message* message : {&call.send, &call.receive}) {
    if (direction == Direction::earlier && message == &call.receive && call.is_send()) continue;
    for (const source_mapper::Access& access :
         context.get_effects().get_buffer_accesses(call, *message))
      protected_accesses.push_back({access, quote_expression(message->buffer->text), true});
  }
  for (const source_mapper::Argument* table : call.tables)
    protected_accesses.push_back(
        {{table->value != nullptr ? table->value : context.get_terms().make_unknown_pointer()},
         quote_expression(table->text),
         true});
  return protected_accesses;
}

// Whether the request is `&requests[count++]`, where `count` is the first argument of MPI_Waitall
// and changes in no other way from `first` on.
bool is_appended_request(TransformContext& context, const source_mapper::MpiCall& start,
                         const source_mapper::Statement& first,
                         const source_mapper::MpiCall& wait) {
  source_mapper::Terms& terms = context.get_terms();
  const source_mapper::Term count = wait.call->arguments[0].value;
  if (!wait.has_name("MPI_Waitall") || count == nullptr || count->op != source_mapper::Op::load)
    return false;
  const auto is_append = [&](const source_mapper::MpiCall& call) {
    return call.starts_request() &&
           call.request->value ==
               terms.make_offset(
                   wait.request->value,
                   terms.make_binary(source_mapper::Op::multiply, terms.make_inexact(count),
                                     terms.make_constant(call.request->bytes)));
  };
  bool only_appends = is_append(start);
  source_mapper::PointsTo& pointers = context.get_effects().get_points_to();
  for (const source_mapper::Statement* intermediate = &first;
       only_appends && intermediate != wait.call->statement; ++intermediate) {
    only_appends =
        !context.get_effects().may_change(*intermediate, wait.request->value) &&
        std::ranges::all_of(context.get_effects().get_summary(*intermediate).access_sites,
                            [&](const source_mapper::AccessSite& site) {
                              if (!site.access->is_write ||
                                  !pointers.may_overlap(pointers.get_accessed_cells(*site.access),
                                                        pointers.get_targets(count->left)))
                                return true;
                              const auto call =
                                  site.statement->is_call
                                      ? source_mapper::parse_mpi_call(site.statement->calls.back())
                                      : std::nullopt;
                              return call && is_append(*call);
                            });
  }
  return only_appends;
}

// Whether `wait` is sure to complete each request that `start` has made in the earlier sibling
// `first`.
bool completes_request(TransformContext& context, const source_mapper::MpiCall& wait,
                       const source_mapper::MpiCall& start, const source_mapper::Statement& first) {
  if (wait.request->value == nullptr) return false;
  if (is_appended_request(context, start, first, wait)) return true;
  source_mapper::Terms& terms = context.get_terms();
  const source_mapper::Term count =
      wait.has_name("MPI_Waitall") ? wait.call->arguments[0].value : terms.make_constant(1);
  source_mapper::Access completed_requests{wait.request->value,
                                           count != nullptr ? count : terms.get_unbounded_size()};
  for (const source_mapper::Statement* intermediate = &first; intermediate != wait.call->statement;
       ++intermediate)
    completed_requests = context.get_effects().widen_access(completed_requests, *intermediate);
  const auto [base, begin] =
      terms.split_address(completed_requests.address, source_mapper::RowBounds::trusted);
  const source_mapper::Term size = terms.make_constant(wait.request->bytes);
  const source_mapper::Term last = terms.make_binary(
      source_mapper::Op::add, begin,
      terms.make_binary(source_mapper::Op::multiply,
                        terms.make_binary(source_mapper::Op::subtract, completed_requests.bytes,
                                          terms.make_constant(1)),
                        size));
  bool is_covered = false;
  const auto is_request = [&](const source_mapper::AccessSite& site) {
    return site.statement == start.call->statement && site.access->address == start.request->value;
  };
  source_mapper::walk_accesses(
      context.get_effects(), first, {}, is_request,
      [&](const source_mapper::ResolvedAccess& request) {
        const auto [request_base, offset] =
            terms.split_address(request.access.address, source_mapper::RowBounds::trusted);
        is_covered = base->is_exact && request_base == base &&
                     source_mapper::is_not_negative(
                         terms.make_binary(source_mapper::Op::subtract, offset, begin),
                         request.constraints, terms) &&
                     source_mapper::is_not_negative(
                         terms.make_binary(source_mapper::Op::subtract, last, offset),
                         request.constraints, terms);
        return is_covered;
      });
  return is_covered;
}

// The sibling statements between which a request is active.
struct RequestLifetime {
  const source_mapper::Statement* first = nullptr;  // contains the call that starts the request
  const source_mapper::Statement* wait = nullptr;
};

std::optional<RequestLifetime> search_lifetime(TransformContext& context,
                                               const source_mapper::MpiCall& start) {
  if (start.call->name.ends_with("_init")) return std::nullopt;
  for (const source_mapper::Statement* first = start.call->statement; first->parent != nullptr;
       first = first->parent) {
    if (first->parent->kind != Kind::block) continue;
    const std::vector<source_mapper::Statement>& siblings = first->parent->children;
    for (std::size_t index = source_mapper::get_child_index(*first); index < siblings.size();
         ++index) {
      context.get_effects().get_budget().charge_steps(1);
      const source_mapper::Statement& next = siblings[index];
      if (source_mapper::find_control_transfer(next) != nullptr) return std::nullopt;
      const auto wait =
          next.is_call ? source_mapper::parse_mpi_call(next.calls.back()) : std::nullopt;
      if (wait && wait->kind == source_mapper::MpiCall::Kind::wait &&
          completes_request(context, *wait, start, *first))
        return RequestLifetime{first, &next};
    }
  }
  return std::nullopt;
}

std::optional<RequestLifetime> find_lifetime(TransformContext& context,
                                             const source_mapper::MpiCall& start) {
  auto& cache = context.proof.get_cache().request_lifetimes;
  if (!cache.contains(start.call)) {
    const RequestLifetime lifetime = search_lifetime(context, start).value_or(RequestLifetime{});
    cache[start.call] = {lifetime.first, lifetime.wait};
  }
  const auto [first, wait] = cache.at(start.call);
  return first != nullptr ? std::optional{RequestLifetime{first, wait}} : std::nullopt;
}

// Returns the buffers of `start` as expressions that are valid at `user`, if the operation is known
// to have been started since `lifetime.first` began.
std::optional<std::vector<ProtectedAccess>> find_buffer_sections(
    TransformContext& context, const source_mapper::MpiCall& start, const RequestLifetime& lifetime,
    const source_mapper::Statement& user) {
  source_mapper::EffectAnalysis& effects = context.get_effects();
  const source_mapper::Statement* sibling = &user;
  while (sibling != nullptr && sibling->parent != lifetime.first->parent) sibling = sibling->parent;
  if (sibling == nullptr || sibling < lifetime.first || sibling > lifetime.wait ||
      effects.is_recursive(*user.function))
    return std::nullopt;
  std::vector<ProtectedAccess> protected_accesses;
  for (ProtectedAccess buffer : get_buffers(context, start, Direction::later)) {
    for (const source_mapper::Statement* intermediate = lifetime.first;
         intermediate <= sibling && intermediate != &user; ++intermediate) {
      buffer.access = effects.widen_access(buffer.access, *intermediate);
      if (effects.may_move_storage(*intermediate, buffer.access.address)) return std::nullopt;
    }
    add_protected_buffer(protected_accesses, buffer, context.get_terms());
  }
  return protected_accesses;
}

bool may_run_during(TransformContext& context, const source_mapper::Statement& statement,
                    const RequestLifetime& lifetime) {
  for (const source_mapper::Statement* intermediate = lifetime.first; intermediate <= lifetime.wait;
       ++intermediate) {
    if (source_mapper::is_within(statement, *intermediate) ||
        context.get_effects().get_summary(*intermediate).functions.contains(statement.function))
      return true;
  }
  return false;
}

// Returns the exact buffer sections that `wait` completes. That requires each operation whose
// request may be passed to `wait` to be started in an earlier sibling, and completed by then.
std::optional<std::vector<ProtectedAccess>> find_completed_sections(
    TransformContext& context, const source_mapper::MpiCall& wait) {
  source_mapper::PointsTo& pointers = context.get_effects().get_points_to();
  const source_mapper::Cells& requests = pointers.get_targets(wait.request->value);
  if (pointers.may_overlap(requests,
                           pointers.get_targets(context.get_terms().make_unknown_pointer())))
    return std::nullopt;
  std::vector<ProtectedAccess> protected_accesses;
  std::set<const source_mapper::Statement*> visited;
  for (const source_mapper::AccessSite& site :
       context.get_effects().get_program_summary().access_sites) {
    if (!site.access->is_write ||
        !pointers.may_overlap(pointers.get_accessed_cells(*site.access), requests) ||
        !visited.insert(site.statement).second)
      continue;
    const source_mapper::Statement& statement = *site.statement;
    const auto call =
        statement.is_call ? source_mapper::parse_mpi_call(statement.calls.back()) : std::nullopt;
    if (call && call->kind == source_mapper::MpiCall::Kind::wait) continue;
    if (!call || !call->starts_request()) {
      const bool copies_request =
          std::ranges::any_of(statement.flows, [&](const source_mapper::ValueFlow& flow) {
            return pointers.may_overlap(pointers.get_targets(flow.destination), requests) &&
                   !pointers.get_targets(flow.value).empty();
          });
      if (copies_request || !std::ranges::all_of(statement.calls, &source_mapper::Call::is_inlined))
        return std::nullopt;
      continue;
    }
    const auto lifetime = find_lifetime(context, *call);
    if (lifetime && !may_run_during(context, *wait.call->statement, *lifetime)) continue;
    const auto sections =
        lifetime ? find_buffer_sections(context, *call, *lifetime, *wait.call->statement)
                 : std::nullopt;
    if (!sections) return std::nullopt;
    protected_accesses.append_range(*sections);
  }
  return protected_accesses.empty() ? std::nullopt : std::optional{protected_accesses};
}

}  // namespace

void add_protected_buffer(std::vector<ProtectedAccess>& protected_accesses,
                          const ProtectedAccess& buffer, source_mapper::Terms& terms) {
  protected_accesses.push_back(buffer);
  for (const source_mapper::Term term : {buffer.access.address, buffer.access.bytes}) {
    // An index that is already inexact can change without harm.
    for (const source_mapper::Term operand : terms.collect_operands(term, true))
      protected_accesses.push_back(
          {{operand, terms.make_constant(1)}, "the address of " + buffer.name});
  }
}

std::vector<ProtectedAccess> collect_reads(const source_mapper::Statement& statement,
                                           const char* fallback_name) {
  std::vector<ProtectedAccess> protected_accesses;
  for (const source_mapper::Access& access : statement.accesses) {
    const source_mapper::Variable* variable = source_mapper::get_base_variable(access.address);
    if (!access.is_write)
      protected_accesses.push_back(
          {access, variable != nullptr ? quote_expression(variable->name) : fallback_name});
  }
  return protected_accesses;
}

std::vector<ProtectedAccess> collect_call_accesses(TransformContext& context,
                                                   const source_mapper::MpiCall& call,
                                                   Direction direction) {
  const source_mapper::Statement& statement = *call.call->statement;
  source_mapper::Terms& terms = context.get_terms();
  std::vector<ProtectedAccess> protected_accesses = get_buffers(context, call, direction);
  for (const source_mapper::Argument* argument :
       {call.request, direction == Direction::later ? call.status : nullptr}) {
    if (argument == nullptr) continue;
    const source_mapper::Term bytes =
        call.has_name("MPI_Waitall") ? nullptr : terms.make_constant(argument->bytes);
    protected_accesses.push_back(
        {{argument->value != nullptr ? argument->value : terms.make_unknown_pointer(), bytes, true},
         quote_expression(argument->text)});
  }
  source_mapper::Statement arguments;
  arguments.accesses.assign(
      statement.accesses.begin(),
      statement.accesses.begin() + static_cast<std::ptrdiff_t>(call.call->argument_access_count));
  for (const source_mapper::Call& inner : statement.calls) {
    const source_mapper::Function* callee = context.code.get_program().find_callee(inner);
    if (callee == nullptr) continue;
    for (const source_mapper::AccessSite& site :
         context.get_effects().get_summary(callee->body).access_sites) {
      if (!source_mapper::is_frame_local(site) && !site.access->is_write)
        arguments.accesses.push_back(source_mapper::make_inexact_access(*site.access, terms));
    }
  }
  protected_accesses.append_range(collect_reads(arguments, "one of the call's arguments"));
  return protected_accesses;
}

std::vector<ProtectedAccess> find_completed_buffers(TransformContext& context,
                                                    const source_mapper::MpiCall& wait) {
  if (auto sections = find_completed_sections(context, wait)) return *sections;
  source_mapper::Terms& terms = context.get_terms();
  std::vector<ProtectedAccess> protected_accesses{
      {source_mapper::get_request_buffers(wait.request->value, true, terms),
       "a buffer that is being received"},
      {source_mapper::get_request_buffers(wait.request->value, false, terms),
       "a buffer that is being sent"}};
  // A request with no known buffer came through a data flow that the analysis did not follow.
  const bool has_buffer =
      std::ranges::any_of(protected_accesses, [&](const ProtectedAccess& buffer) {
        return !context.get_effects().get_points_to().get_accessed_cells(buffer.access).empty();
      });
  if (!has_buffer)
    protected_accesses[0].access.address = terms.make_load(terms.get_unbounded_size());
  return protected_accesses;
}

std::vector<ProtectedAccess> find_pending_buffers(TransformContext& context,
                                                  const source_mapper::MpiCall& call) {
  const std::vector<source_mapper::MpiCall>& calls =
      context.get_effects().get_program_summary().mpi_calls;
  context.get_effects().get_budget().charge_steps(calls.size());
  const bool frees_requests = std::ranges::any_of(calls, [](const source_mapper::MpiCall& other) {
    return other.has_name("MPI_Request_free");
  });
  std::vector<ProtectedAccess> pending;
  for (const source_mapper::MpiCall& start : calls) {
    // Only a receive whose request is freed may be read with no wait.
    if (!start.starts_request() || start.call == call.call || (!start.is_send() && !frees_requests))
      continue;
    const auto lifetime = find_lifetime(context, start);
    if (lifetime && !may_run_during(context, *call.call->statement, *lifetime)) continue;
    if (const auto sections =
            lifetime ? find_buffer_sections(context, start, *lifetime, *call.call->statement)
                     : std::nullopt) {
      pending.append_range(*sections);
      continue;
    }
    for (const ProtectedAccess& buffer : get_buffers(context, start, Direction::later))
      pending.push_back({source_mapper::make_inexact_access(buffer.access, context.get_terms()),
                         buffer.name, true});
  }
  return pending;
}

}  // namespace kappa::recommender
