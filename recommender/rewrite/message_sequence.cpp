#include "recommender/rewrite/message_sequence.h"

#include <fmt/format.h>

#include <algorithm>

#include "recommender/legality/blocker_text.h"
#include "recommender/rewrite/statement_source.h"
#include "recommender/statement_description.h"
#include "recommender/statement_lookup.h"

namespace kappa::recommender {
namespace {

struct MessageSequence {
  Motion motion{.direction = Direction::later};
  std::optional<Blocker> stop_reason;
};

// Returns the longest sequence of calls from `first` on that can all be incomplete at once.
MessageSequence find_sequence(TransformContext& context, const source_mapper::Statement& first,
                              bool (*is_member)(const source_mapper::MpiCall&)) {
  MessageSequence sequence;
  Motion pending = sequence.motion;
  pending.origin = &first;
  for (std::size_t sibling_index = source_mapper::get_child_index(first);
       sibling_index < first.parent->children.size(); ++sibling_index) {
    const source_mapper::Statement& next = first.parent->children[sibling_index];
    if (&next != &first) {
      sequence.stop_reason = check_crossing(context, pending, next);
      if (sequence.stop_reason) break;
      pending.crossed.push_back(&next);
    }
    const auto call = parse_mpi_statement(next);
    if (!call || !is_member(*call)) continue;
    pending.moved_calls.push_back({*call, {}});
    pending.protected_accesses.append_range(
        find_protected_memory(context, *call, Direction::later));
    sequence.motion = pending;
  }
  return sequence;
}

void write_waitall_patch(TransformContext& context, const Motion& motion, Hint& hint) {
  const SourceText text = get_source_text(context, *motion.origin);
  const std::string requests = context.names.generate_name(
      *motion.origin, {motion.moved_calls[0].mpi.is_send() ? "send" : "recv", "requests"});
  const std::size_t count = motion.moved_calls.size();
  hint.replacements = {text.insert_lines_before(
      *motion.origin, {fmt::format("MPI_Request {}[{}];", requests, count)})};
  for (std::size_t i = 0; i < count; ++i) {
    const source_mapper::MpiCall& call = motion.moved_calls[i].mpi;
    hint.replacements.push_back(text.make_replacement(
        call.call->span,
        format_nonblocking_call(context, call, fmt::format("&{}[{}]", requests, i))));
  }
  hint.replacements.push_back(text.insert_lines_after(
      motion.get_destination(),
      {fmt::format("MPI_Waitall({}, {}, MPI_STATUSES_IGNORE);", count, requests)}));
}

}  // namespace

std::optional<std::pair<int, int>> overlap_block_messages(
    TransformContext& context, const source_mapper::MpiCall& call,
    bool (*is_member)(const source_mapper::MpiCall&), model::CallPathId path, Hint& hint) {
  const source_mapper::Statement& call_statement = *call.call->statement;
  if (call_statement.parent->kind != source_mapper::Statement::Kind::block) return std::nullopt;
  std::vector<const source_mapper::Statement*> members;
  for (const source_mapper::Statement& sibling : call_statement.parent->children) {
    if (const auto other = parse_mpi_statement(sibling); other && is_member(*other))
      members.push_back(&sibling);
  }
  if (members.size() < 2 || !std::ranges::contains(members, &call_statement)) return std::nullopt;
  std::optional<Blocker> stop_reason;
  for (const source_mapper::Statement* first : members) {
    if (first > &call_statement) break;
    const MessageSequence sequence = find_sequence(context, *first, is_member);
    if (first != members.back()) stop_reason = sequence.stop_reason;
    const Motion& motion = sequence.motion;
    if (motion.moved_calls.size() < 2 || &motion.get_destination() < &call_statement) continue;
    hint.scenario = make_scenario(context, motion, path);
    auto blocker = write_motion(context, motion, hint);
    for (const source_mapper::Statement* instantiation : find_instantiations(context, *first)) {
      if (find_sequence(context, *instantiation, is_member).motion.moved_calls.size() >=
          motion.moved_calls.size())
        continue;
      blocker = {Blocker::Kind::differing_instance, Blocker::Remedy::check_instances, first};
    }
    const bool ignores_status =
        std::ranges::all_of(motion.moved_calls, [](const MovedCall& moved_call) {
          return moved_call.mpi.status == nullptr ||
                 source_mapper::is_named(moved_call.mpi.status->value, "MPI_STATUS_IGNORE");
        });
    if (blocker) reject_patch(context, hint, *blocker, &call_statement);
    if (!blocker && ignores_status) write_waitall_patch(context, motion, hint);
    hint.remarks.push_back(make_remark(
        context, call_statement,
        "nothing between these calls touches their buffers, and no two of those overlap"));
    return std::pair{first->line, motion.get_destination().line};
  }
  if (!stop_reason) return std::nullopt;
  hint.remarks.push_back(make_blocker_remark(context, *stop_reason, call_statement));
  reject_patch(context, hint, *stop_reason, &call_statement);
  return std::pair{members.front()->line, members.back()->line};
}

}  // namespace kappa::recommender
