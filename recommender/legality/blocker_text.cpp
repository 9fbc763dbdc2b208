#include "recommender/legality/blocker_text.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include "recommender/statement_description.h"

namespace kappa::recommender {
namespace {

const char* get_reason_format(Blocker::Kind kind) {
  using enum Blocker::Kind;
  switch (kind) {
    case parse_error:
      return "{unit} does not parse ({name})";
    case unmodelled_function:
      return "part of {function} could not be analysed";
    case unmodelled_pragma:
      return "{function} holds `#pragma {name}`, whose effect is not known";
    case unmodelled_directive:
      return "{statement} has {name}, which the proof does not cover";
    case stale_file:
      return "{file} has changed since the run";
    case external_file:
      return "{file} is outside the source directory";
    case unknown_instances:
      return "other files may use {function} in other ways, and {open}";
    case differing_instance:
      return "another instance of {function} differs{cause}";
    case macro_code:
      return "the code at line {line} comes from a macro";
    case included_code:
      return "the code next to it comes from another file";
    case preprocessor_line:
      return "the preprocessor directive at line {line} is in the way";
    case open_program:
      return "{open}, so not all {name} are known";
    case budget_exceeded:
      return "the proof was given up, since the program is too large or intricate for the "
             "analysis' work budget";
    case source_position:
      return "line {line} of {file} uses its position in the source, which the edit would change";
    case implicit_state:
      return "{statement} reads {name}, which the edit could change";
    case ready_send:
      return "{statement} relies on its receive being posted by then";
    case buffered_send:
      return "{statement} relies on free space in the attached buffer";
    case macro_call:
      return "{statement} comes from a macro";
    case nested_call:
      return "{statement} is part of a larger expression";
    case argument_side_effects:
      return "{statement} has side effects besides its message";
    case received_argument:
      return "{statement} may receive into a value that its own arguments read";
    case error_handler:
      return "the program sets an MPI error handler, so {statement} may return an error that its "
             "two halves would report differently";
    case checked_result:
      return "the return code of {statement} is used, and code that cannot be seen may let MPI "
             "return errors";
    case no_work:
      return "there is no work {name} {statement} in {scope}";
    case conflict:
      return "{subject} {verb}s {name}";
    case alias_conflict:
      return "{subject} may {verb} {name} through another name";
    case control_transfer:
      return "control may {transfer} at line {witness_line}";
    case declaration:
      return "line {line} declares {name}";
    case shadowed_name:
      return "line {line} uses another {name}";
    case side_effect:
      return "{subject} {trait}";
    case shared_memory:
      return "{subject} may use memory that other ranks can reach";
    case pending_buffer:
      return "{subject} may be what shows that an earlier operation on {name} is over";
    case validation:
      return "{statement} may abort on a check of {name}";
    case interrupted_output:
      return "{statement} may abort while another rank writes output (see {witness})";
    case crossed_call:
      return "{witness} is in the way";
    case signal:
      return "{witness} may rely on this message as a signal";
    case same_send_channel:
      return "{witness} may send a message that the same receive could match";
    case same_receive_channel:
      return "{witness} may match the same message";
    case persistent_start:
      return "{witness} starts messages whose order may matter";
    case user_operation:
      return "the operation of {witness} may be the program's own";
    case wildcard_source:
      return "{witness} may receive from MPI_ANY_SOURCE, and could then match another message";
    case wildcard_post:
      return "a receive from MPI_ANY_SOURCE could match another message if it were posted earlier";
    case polling:
      return "{witness} could then see messages arrive in another order";
    case ordered_output:
      return "{statement} may be one of several that print on different ranks, in an order that "
             "messages keep";
    case observed_order:
      return "{witness} is in the way{cause}";
    case uncounted_loop:
      return "{statement} does not plainly count up to a small number or to the number of ranks";
    case kept_status:
      return "{statement} keeps each message's status";
    case reused_buffer:
      return "{statement} reuses {name} for each message";
    case nested_construct:
      return "{statement} holds the call inside another construct";
    case unmapped_member:
      return "the call that some ranks make could not be placed";
    case unchanged_member:
      return "{witness} may meet this call on another rank";
    case orphaned_directive:
      return "{statement} is outside its parallel region, so its context is not known";
    case non_rectangular_nest:
      return "{statement} collapses loops that are not a rectangular nest, which takes no schedule";
    case threadprivate_variable:
      return "{name}, used at {location}, is threadprivate";
    case thread_varying_variable:
      return "{name}, used at {location}, may differ from thread to thread";
    case carried_variable:
      return "{name}, used at {location}, may carry a value from one iteration to the thread's "
             "next";
    case unset_variable:
      return "{name}, used at {location}, is not set in every iteration";
    case live_variable:
      return "{name}, used at {location}, is read after the loop";
    case misused_reduction:
      return "{name}, used at {location}, is not only updated with its reduction's operator";
    case dependence:
      return "{witness} may {verb} what {statement} {other_verb}s in another iteration";
    case unsynchronised_access:
      return "{witness} may {verb} what {statement} {other_verb}s with no barrier between them, so "
             "`nowait` or the missing barrier may rely on a static schedule";
    case race:
      return "{witness} may {verb} what {statement} {other_verb}s on another thread";
    case published_variable:
      return "{name}, used at {location}, belongs to one thread, and others may still be using it";
    case header_call:
      return "{statement} makes a call of its own";
    case compound_section:
      return "the critical section at line {line} does more than update one number";
    case multiple_writes:
      return "the critical section at line {line} writes more than one number";
    case protected_operand:
      return "the critical section at line {line} also reads something that the lock protects";
    case polled_target:
      return "{statement} may take the update as a signal";
    case no_atomic_form:
      return "the region uses {name} in other ways, and `atomic` cannot take this form of update";
  }
  std::unreachable();
}

const char* get_remedy_format(Blocker::Remedy remedy) {
  using enum Blocker::Remedy;
  switch (remedy) {
    case none:
      return "";
    case give_flags:
      return "Give the build's flags with --build, or its compile_commands.json with -p.";
    case edit_by_hand:
      return "Make the change by hand.";
    case edit_each_configuration:
      return "Make the change by hand, for each way that the file is built.";
    case record_again:
      return "Record the program again.";
    case give_source_directory:
      return "Name a directory that holds it with --source.";
    case check_instances:
      return "Check the change against each instance and use.";
    case expand_macro:
      return "Make the change in the macro, or write the code out.";
    case separate_statement:
      return "Make it a statement of its own.";
    case separate_arguments:
      return "Compute its arguments in statements of their own.";
    case check_attached_buffer:
      return "Check that the buffer is large enough.";
    case check_return_codes:
      return "Check the return codes of both the start and the wait.";
    case check_neighbouring_work:
      return "Check whether the work {name} {neighbour} is independent of it.";
    case check_overlap:
      return "Check that what it {verb}s never overlaps {name}.";
    case check_unseen_code:
      return "Check that it neither touches {name} nor communicates.";
    case check_returns:
      return "Check that it returns normally.";
    case check_out_of_memory:
      return "Check that the program does not go on after that.";
    case check_signal:
      return "Check that no other rank takes this message as a sign that it is done.";
    case check_threads:
      return "Check that no other thread uses {name}.";
    case check_timing:
      return "Check whether the timing needs the barrier.";
    case check_order:
      return "Check that nothing relies on the order of the two.";
    case check_channel:
      return "Check that the two differ in peer, tag or communicator, and that no wildcard matches "
             "both.";
    case check_operation:
      return "Check that it uses only its arguments.";
    case grow_request_list:
      return "Keep the requests in a list that grows, and wait for all of them after the loop.";
    case change_all_members:
      return "Change every call that can meet it on another rank.";
    case check_schedule:
      return "Check that the result does not depend on which thread runs which iteration.";
    case check_barrier:
      return "Check that no thread needs there what another does before the barrier.";
    case check_lock:
      return "Check which accesses need the lock; the others can leave the section.";
  }
  std::unreachable();
}

const char* get_side_effect_text(source_mapper::SideEffect side_effect) {
  switch (side_effect) {
    case source_mapper::unknown_code:
      return "runs code that cannot be seen";
    case source_mapper::input_output:
    case source_mapper::prints:
      return "does input or output";
    case source_mapper::changes_files:
      return "changes a file, and a message may be the signal that it is ready";
    case source_mapper::synchronises:
      return "synchronises through a volatile, an atomic or a lock";
    case source_mapper::synchronises_team:
    case source_mapper::excludes_threads:
      return "synchronises with other threads";
    case source_mapper::exits_nonlocally:
      return "may throw or exit";
    case source_mapper::may_throw_bad_alloc:
      return "may throw when memory runs out";
    case source_mapper::reads_clock:
      return "reads the clock";
    case source_mapper::queries_thread_id:
      return "asks which thread it is on";
    case source_mapper::shares_memory:
      return "uses memory that other ranks can reach";
    case source_mapper::communicates:
      return "calls MPI";
    case source_mapper::creates_tasks:
      return "uses tasks, which may run until the next barrier";
    case source_mapper::cancels:
      return "may cancel the construct";
    case source_mapper::uses_library_state:
      return "depends on the order of its calls";
    default:
      return "has effects that the proof does not cover";
  }
}

// Describes the blocking statement and, if it is on another line, the witness inside it or its
// callees.
std::string format_subject(TransformContext& context, const Blocker& blocker,
                           const source_mapper::Statement* origin) {
  const source_mapper::Statement& statement = *blocker.statement;
  const source_mapper::Statement* inner = blocker.witness;
  std::string outer = describe_statement(context, statement, origin);
  if (inner == nullptr || inner->line == statement.line) return outer;
  if (inner->function == statement.function) return describe_statement(context, *inner, origin);
  return fmt::format("{} (see {})", outer,
                     inner->is_call || inner->directive
                         ? describe_statement(context, *inner, origin)
                         : format_line_reference(context, *inner, inner->line, origin));
}

std::string fill_format(TransformContext& context, const char* format, const Blocker& blocker,
                        const source_mapper::Statement* origin) {
  if (blocker.statement == nullptr) return format;
  const source_mapper::Statement& statement = *blocker.statement;
  const source_mapper::Statement& witness =
      blocker.witness != nullptr ? *blocker.witness : statement;
  const source_mapper::Function& function = *statement.function;
  const auto get_verb = [](const source_mapper::Access* access) {
    return access != nullptr && access->is_write ? "write" : "read";
  };
  const bool is_in_loop = witness.kind == source_mapper::Statement::Kind::loop;
  return absl::StrReplaceAll(
      format,
      {{"{subject}", format_subject(context, blocker, origin)},
       {"{statement}", describe_statement(context, statement, origin)},
       {"{witness}", describe_statement(context, witness, origin)},
       {"{location}", format_line_reference(context, statement, statement.line, origin)},
       {"{line}", std::to_string(blocker.line > 0 ? blocker.line : statement.line)},
       {"{witness_line}", std::to_string(witness.line)},
       {"{transfer}", witness.kind == source_mapper::Statement::Kind::label ? "enter" : "leave"},
       {"{scope}", is_in_loop ? "the body of its loop" : function.name + "()"},
       {"{neighbour}", is_in_loop                   ? "it in the neighbouring iteration"
                       : blocker.witness != nullptr ? describe_statement(context, witness, origin)
                                                    : "the call to " + function.name + "()"},
       {"{name}", blocker.name},
       {"{verb}", get_verb(blocker.access)},
       {"{other_verb}", get_verb(blocker.other_access)},
       {"{trait}", get_side_effect_text(blocker.side_effect)},
       {"{function}", function.name + "()"},
       {"{file}", context.code.get_source_tree().get_relative_path(function.file)},
       {"{unit}", context.code.get_source_tree().get_relative_path(function.unit)},
       {"{open}", context.code.get_open_reason()},
       {"{cause}",
        blocker.cause ? ", and " + format_reason(context, *blocker.cause, origin) : ""}});
}

// A function's or a file's name keeps its case.
std::string capitalise_sentence(std::string text) {
  const std::string_view first_word = std::string_view{text}.substr(0, text.find(' '));
  if (!text.empty() && std::ranges::all_of(first_word, absl::ascii_islower))
    text[0] = absl::ascii_toupper(text[0]);
  return text;
}

}  // namespace

std::string format_reason(TransformContext& context, const Blocker& blocker,
                          const source_mapper::Statement* origin) {
  return fill_format(context, get_reason_format(blocker.kind), blocker, origin);
}

Remark make_blocker_remark(TransformContext& context, const Blocker& blocker,
                           const source_mapper::Statement& origin) {
  return make_remark(context, blocker.statement != nullptr ? *blocker.statement : origin,
                     format_reason(context, blocker, &origin));
}

void reject_patch(TransformContext& context, Hint& hint, const Blocker& blocker,
                  const source_mapper::Statement* origin) {
  hint.replacements.clear();
  hint.proof_ranges.clear();
  hint.blocker = capitalise_sentence(format_reason(context, blocker, origin)) + ".";
  if (!blocker.is_definite())
    hint.blocker += " " + fill_format(context, get_remedy_format(blocker.remedy), blocker, origin);
}

}  // namespace kappa::recommender
