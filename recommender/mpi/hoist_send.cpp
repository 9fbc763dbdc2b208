// Starts a send where its data is final, and completes it where it was.
#include <fmt/format.h>

#include "recommender/rewrite/split_call.h"
#include "recommender/statement_description.h"
#include "recommender/transformation.h"

namespace kappa::recommender {
namespace {

std::vector<Hint> hoist_send(TransformContext& context, const pattern_rules::Finding& finding,
                             const pattern_rules::Advice& advice) {
  const auto call = prepare_mpi_call(context, finding.partner_path);
  if (!call || !call->is_send() || call->call->name.ends_with("_init") ||
      call->has_name("MPI_Sendrecv_replace"))
    return {};
  const std::string buffer = format_buffer_name(*call, false);
  const std::string send =
      fmt::format("{} at {}:{}", call->call->name,
                  get_relative_path(context, *call->call->statement), call->call->line);
  const auto make_request = [](const source_mapper::MpiCall& send) {
    const auto is_plain_send = [](const source_mapper::MpiCall& other) {
      return other.has_name("MPI_Send");
    };
    return MotionRequest{.direction = Direction::earlier,
                         .can_join = is_plain_send(send)
                                         ? +is_plain_send
                                         : std::function<bool(const source_mapper::MpiCall&)>{}};
  };
  const auto format_advice = [&](const Motion& motion) {
    if (!call->is_blocking())
      return fmt::format("Move the {} up, before {}.", send,
                         describe_statement(context, motion.get_destination()));
    return fmt::format(
        "Start the send of {} before {} with {}, and complete it in the place of the {}.", buffer,
        describe_statement(context, motion.get_destination()), get_nonblocking_name(*call), send);
  };
  const auto format_evidence = [&](const Motion& motion) {
    const bool is_written_at_stop =
        motion.stop_reason && motion.stop_reason->kind == Blocker::Kind::conflict &&
        !motion.stop_reason->is_argument && motion.stop_reason->access->is_write;
    const std::string ready_position =
        is_written_at_stop ? fmt::format("after line {}", motion.stop_reason->statement->last_line)
                           : fmt::format("before line {}", motion.get_destination().line);
    return fmt::format("{} is complete {}, and {} does not change it", buffer, ready_position,
                       describe_crossed_work(context, motion));
  };
  const std::string blocked_text = fmt::format(
      "The {} cannot start earlier as the code stands. Compute what is sent first, and the rest "
      "after the send has started.",
      send);
  return generate_motion_hints(context, advice, finding.partner_path, *call, make_request,
                               {format_advice, format_evidence, blocked_text});
}

}  // namespace

const Transformation hoist_send_transformation{
    .id = "hoist-send", .generate_hints = hoist_send, .edits_partner_call = true};

}  // namespace kappa::recommender
