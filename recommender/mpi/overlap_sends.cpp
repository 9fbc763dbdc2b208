// Starts all of a rank's sends before it waits for any.
#include <fmt/format.h>

#include "recommender/rewrite/message_loop.h"
#include "recommender/rewrite/message_sequence.h"
#include "recommender/statement_description.h"
#include "recommender/transformation.h"

namespace kappa::recommender {
namespace {

std::vector<Hint> overlap_sends(TransformContext& context, const pattern_rules::Finding& finding,
                                const pattern_rules::Advice& advice) {
  const model::CallPathId path =
      context.trace.get_region(finding.path).role == model::Role::mpi_send ? finding.path
                                                                           : finding.partner_path;
  const auto call = prepare_mpi_call(context, path);
  if (!call || !is_blocking_send(*call)) return {};
  const std::string file = get_relative_path(context, *call->call->statement);
  Hint hint{.id = advice.id, .scenario = advice.scenario};
  if (const auto lines = overlap_block_messages(context, *call, is_blocking_send, path, hint)) {
    hint.text = fmt::format(
        "Start the sends at {}:{} to {} with {}, and wait for all of them after the last.", file,
        lines->first, lines->second, get_nonblocking_name(*call));
  } else if (const source_mapper::Statement* loop = find_message_loop(context, *call)) {
    hint.text = fmt::format(
        "Start each send of {} in the loop at {}:{} with {}, from a buffer of its own, and wait "
        "for all of them after the loop.",
        format_buffer_name(*call, false), file, loop->line, get_nonblocking_name(*call));
    overlap_loop_messages(context, *call, *loop, path, hint);
  } else {
    return {};
  }
  return {hint};
}

}  // namespace

const Transformation overlap_sends_transformation{
    .id = "overlap-sends", .generate_hints = overlap_sends, .edits_partner_call = true};

}  // namespace kappa::recommender
