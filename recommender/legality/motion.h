// Plans how far the start of an MPI call can be hoisted, or its completion sunk, and checks each
// step.
#pragma once

#include "recommender/legality/protected_memory.h"

namespace kappa::recommender {

/// An MPI call that a motion moves.
struct MovedCall {
  source_mapper::MpiCall mpi;
  std::vector<source_mapper::SourceExpression>
      guards;  // the conditions under which it runs, outermost first
  std::vector<const source_mapper::Statement*> branches;  // the `if` statements of the guards
  const source_mapper::Statement& get_statement() const { return *mpi.call->statement; }
};

/// The planned hoisting or sinking of one or more MPI calls.
struct Motion {
  Direction direction = Direction::earlier;
  /// The calls that move together, in source order.
  std::vector<MovedCall> moved_calls;
  std::vector<ProtectedAccess> protected_accesses;
  /// Statements that only compute the calls' arguments and are hoisted with them, in source order.
  std::vector<const source_mapper::Statement*> setup_statements;
  /// The statements that the calls cross, the nearest first. The last is the destination: the calls
  /// go before it when hoisted, and after it when sunk.
  std::vector<const source_mapper::Statement*> crossed;
  /// The sibling of the destination that is, or contains, the call that the motion was planned for.
  const source_mapper::Statement* origin = nullptr;
  /// The reason why the calls move no further. Empty at the end of a function or of a loop's body.
  std::optional<Blocker> stop_reason;
  /// The first blocker that a speculative motion ignored.
  std::optional<Blocker> possible_blocker;

  bool has_moved() const { return !crossed.empty(); }
  const source_mapper::Statement& get_destination() const { return *crossed.back(); }
};

struct MotionRequest {
  Direction direction;
  bool is_speculative = false;  // ignores blockers that are not definite
  /// Whether a neighbouring call may move together with this one. If empty, none does.
  std::function<bool(const source_mapper::MpiCall&)> can_join;
  /// To move the completion past a loop around the call: that loop, and the buffers of all its
  /// iterations. They replace the call's own statement and protected memory.
  const source_mapper::Statement* start = nullptr;
  std::optional<std::vector<ProtectedAccess>> protected_accesses;
};

/// Returns the MPI call of `statement`, if the statement is a single call.
std::optional<source_mapper::MpiCall> parse_mpi_statement(
    const source_mapper::Statement& statement);
/// Returns the reason why `call` cannot be split or moved at all, if there is one.
std::optional<Blocker> check_movable(TransformContext& context, const source_mapper::MpiCall& call);
/// Returns the accesses that the code which `call` crosses in `direction` must not conflict with.
std::vector<ProtectedAccess> find_protected_memory(TransformContext& context,
                                                   const source_mapper::MpiCall& call,
                                                   Direction direction);
/// Finds a name that would refer to another declaration, or hide one, once `motion` has crossed
/// `statement`.
std::optional<Blocker> check_name_conflicts(TransformContext& context, const Motion& motion,
                                            const source_mapper::Statement& statement);
/// Finds a conflict between `statement` and the protected accesses of `motion`, given the value
/// ranges in `constraints`. A definite conflict is preferred to a possible one.
std::optional<Blocker> check_data_conflicts(TransformContext& context, const Motion& motion,
                                            const source_mapper::Statement& statement,
                                            const source_mapper::Constraints& constraints);
/// Returns the reason why `motion` cannot cross `statement`, if there is one. If `statement` is
/// (part of) the body of a loop around the moved call, `ignored` is that call.
std::optional<Blocker> check_crossing(TransformContext& context, const Motion& motion,
                                      const source_mapper::Statement& statement,
                                      const source_mapper::Constraints& constraints = {},
                                      const source_mapper::Call* ignored = nullptr);
/// Whether any access of `summary` may be to memory that other processes can reach.
bool may_touch_shared_memory(TransformContext& context,
                             const source_mapper::ModRefSummary& summary);
/// Whether `statement` contains a loop, a recursion, a sleep, input or output, or unknown code.
bool has_computation(TransformContext& context, const source_mapper::Statement& statement);
/// Whether `statement` takes time: it computes, or may block in MPI.
bool is_work(TransformContext& context, const source_mapper::Statement& statement);

/// Plans the motion of `call` past the furthest statement that is work and can be crossed.
Motion plan_motion(TransformContext& context, const source_mapper::MpiCall& call,
                   const MotionRequest& request);

}  // namespace kappa::recommender
