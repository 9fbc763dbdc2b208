// The reason why an edit cannot be proved safe. Code decides by these values, and blocker_text.h
// formats them.
#pragma once

#include <memory>

#include "source-mapper/ir/program.h"

namespace kappa::recommender {

struct Blocker {
  enum class Kind : std::uint8_t {
    // The text cannot be edited.
    parse_error,
    unmodelled_function,
    unmodelled_pragma,
    unmodelled_directive,
    stale_file,
    external_file,
    unknown_instances,
    differing_instance,
    macro_code,
    included_code,
    preprocessor_line,
    open_program,
    budget_exceeded,
    source_position,
    implicit_state,
    // The call cannot be split.
    ready_send,
    buffered_send,
    macro_call,
    nested_call,
    argument_side_effects,
    received_argument,
    error_handler,
    checked_result,
    no_work,
    // A statement cannot be crossed.
    conflict,
    alias_conflict,
    control_transfer,
    declaration,
    shadowed_name,
    side_effect,
    shared_memory,
    pending_buffer,
    validation,
    interrupted_output,
    // The order of messages could change.
    crossed_call,
    signal,
    same_send_channel,
    same_receive_channel,
    persistent_start,
    user_operation,
    wildcard_source,
    wildcard_post,
    polling,
    ordered_output,
    observed_order,
    // A loop of messages.
    uncounted_loop,
    kept_status,
    reused_buffer,
    nested_construct,
    // A collective.
    unmapped_member,
    unchanged_member,
    // OpenMP.
    orphaned_directive,
    non_rectangular_nest,
    threadprivate_variable,
    thread_varying_variable,
    carried_variable,
    unset_variable,
    live_variable,
    misused_reduction,
    dependence,
    unsynchronised_access,
    race,
    published_variable,
    header_call,
    compound_section,
    multiple_writes,
    protected_operand,
    polled_target,
    no_atomic_form,
  };

  /// What the programmer could check or do. A blocker with none is definite.
  enum class Remedy : std::uint8_t {
    none,
    give_flags,
    edit_by_hand,
    edit_each_configuration,
    record_again,
    give_source_directory,
    check_instances,
    expand_macro,
    separate_statement,
    separate_arguments,
    check_attached_buffer,
    check_return_codes,
    check_neighbouring_work,
    check_overlap,
    check_unseen_code,
    check_returns,
    check_out_of_memory,
    check_signal,
    check_threads,
    check_timing,
    check_order,
    check_channel,
    check_operation,
    grow_request_list,
    change_all_members,
    check_schedule,
    check_barrier,
    check_lock,
  };

  Kind kind;
  Remedy remedy = Remedy::none;
  const source_mapper::Statement* statement = nullptr;  // that blocks the edit
  const source_mapper::Statement* witness = nullptr;    // the cause, perhaps in a callee
  std::string name;  // of the buffer, variable, clause or pragma concerned
  const source_mapper::Access* access = nullptr;  // that `witness` makes
  const source_mapper::Access* other_access =
      nullptr;  // that `statement` makes, for a dependence or a race
  source_mapper::SideEffect side_effect = source_mapper::unknown_code;  // for Kind::side_effect
  int line = 0;              // of a preprocessor directive
  bool is_argument = false;  // `access` conflicts with an argument of the call, not with its buffer
  std::shared_ptr<const Blocker> cause;

  bool is_definite() const { return remedy == Remedy::none; }
};

}  // namespace kappa::recommender
