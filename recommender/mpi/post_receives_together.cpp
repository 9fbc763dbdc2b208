// Posts all of a rank's receives before it waits for any.
#include <fmt/format.h>

#include "recommender/rewrite/message_loop.h"
#include "recommender/rewrite/message_sequence.h"
#include "recommender/transformation.h"

namespace kappa::recommender {
namespace {

std::vector<Hint> post_receives_together(TransformContext& context,
                                         const pattern_rules::Finding& finding,
                                         const pattern_rules::Advice& advice) {
  const auto is_receive = [](const source_mapper::MpiCall& call) {
    return call.has_name("MPI_Recv");
  };
  const auto call = prepare_mpi_call(context, finding.path);
  if (!call || !is_receive(*call)) return {};
  Hint hint{.id = advice.id, .scenario = advice.scenario};
  if (const auto lines = overlap_block_messages(context, *call, is_receive, finding.path, hint)) {
    hint.text = fmt::format(
        "Post the receives at lines {} to {} with MPI_Irecv, and then wait for them together.",
        lines->first, lines->second);
  } else if (const source_mapper::Statement* loop = find_message_loop(context, *call)) {
    hint.text = fmt::format(
        "Post each receive into {} in the loop at line {} with MPI_Irecv, and wait for them "
        "together after the loop.",
        format_buffer_name(*call, true), loop->line);
    overlap_loop_messages(context, *call, *loop, finding.path, hint);
  } else {
    return {};
  }
  if (!hint.blocker.empty())
    hint.text += " With MPI_Waitany, each message can be used as it arrives.";
  return {hint};
}

}  // namespace

const Transformation post_receives_together_transformation{
    .id = "post-receives-together", .generate_hints = post_receives_together};

}  // namespace kappa::recommender
