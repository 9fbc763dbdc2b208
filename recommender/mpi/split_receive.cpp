// Posts a receive where it was, and waits just before the first use of its buffer or status.
#include <fmt/format.h>

#include "recommender/rewrite/split_call.h"
#include "recommender/statement_description.h"
#include "recommender/transformation.h"

namespace kappa::recommender {
namespace {

std::vector<Hint> split_receive(TransformContext& context, const pattern_rules::Finding& finding,
                                const pattern_rules::Advice& advice) {
  const auto call = prepare_mpi_call(context, finding.path);
  if (!call || !call->is_receive() || !is_blocking_message(*call)) return {};
  const std::string buffer = format_buffer_name(*call, true);
  const auto make_request = [](const source_mapper::MpiCall&) {
    return MotionRequest{.direction = Direction::later, .can_join = is_blocking_message};
  };
  const auto format_advice = [&](const Motion& motion) {
    return fmt::format("Receive {} with MPI_Irecv at line {}, and wait for it after {}.", buffer,
                       call->call->line, describe_statement(context, motion.get_destination()));
  };
  const auto format_evidence = [&](const Motion& motion) {
    return fmt::format("{} does not use {}", describe_crossed_work(context, motion), buffer);
  };
  const std::string blocked_text = fmt::format(
      "The wait for {} cannot be put off as the code stands. Move work that does not need {} to "
      "just after line {}, and wait after that work.",
      buffer, buffer, call->call->line);
  return generate_motion_hints(context, advice, finding.path, *call, make_request,
                               {format_advice, format_evidence, blocked_text});
}

}  // namespace

const Transformation split_receive_transformation{.id = "split-receive",
                                                  .generate_hints = split_receive};

}  // namespace kappa::recommender
