// Posts a receive as soon as its buffer is free. The wait stays where it was, since a large message
// advances only while its receiver is inside MPI.
#include <fmt/format.h>

#include "recommender/rewrite/split_call.h"
#include "recommender/statement_description.h"
#include "recommender/transformation.h"

namespace kappa::recommender {
namespace {

std::vector<Hint> post_receive_early(TransformContext& context,
                                     const pattern_rules::Finding& finding,
                                     const pattern_rules::Advice& advice) {
  const auto call = prepare_mpi_call(context, finding.partner_path);
  if (!call || !(call->has_name("MPI_Recv") || call->has_name("MPI_Irecv"))) return {};
  const std::string buffer = format_buffer_name(*call, true);
  const std::string receive =
      fmt::format("{} at {}:{}", call->call->name,
                  get_relative_path(context, *call->call->statement), call->call->line);
  const auto make_request = [](const source_mapper::MpiCall& first) {
    return MotionRequest{.direction = Direction::earlier,
                         .can_join = [&first](const source_mapper::MpiCall& other) {
                           return first.is_blocking() && other.has_name("MPI_Recv");
                         }};
  };
  const auto format_advice = [&](const Motion& motion) {
    if (!call->is_blocking())
      return fmt::format("Move the {} up, before {}.", receive,
                         describe_statement(context, motion.get_destination()));
    return fmt::format(
        "Post the receive into {} before {} with MPI_Irecv, and wait for it in the place of the "
        "{}.",
        buffer, describe_statement(context, motion.get_destination()), receive);
  };
  const auto format_evidence = [&](const Motion& motion) {
    return fmt::format("{} does not use {}", describe_crossed_work(context, motion), buffer);
  };
  const std::string blocked_text = fmt::format(
      "The {} cannot be posted earlier as the code stands. A second buffer in turn with {} would "
      "let it.",
      receive, buffer);
  return generate_motion_hints(context, advice, finding.partner_path, *call, make_request,
                               {format_advice, format_evidence, blocked_text});
}

}  // namespace

const Transformation post_receive_early_transformation{
    .id = "post-receive-early", .generate_hints = post_receive_early, .edits_partner_call = true};

}  // namespace kappa::recommender
