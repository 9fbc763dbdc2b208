// Starts a send where it was, and completes it before its buffer is next written.
#include <fmt/format.h>

#include "recommender/rewrite/split_call.h"
#include "recommender/statement_description.h"
#include "recommender/transformation.h"

namespace kappa::recommender {
namespace {

std::vector<Hint> split_send(TransformContext& context, const pattern_rules::Finding& finding,
                             const pattern_rules::Advice& advice) {
  const auto call = prepare_mpi_call(context, finding.path);
  if (!call || !call->is_send() || !is_blocking_message(*call)) return {};
  const std::string buffer = format_buffer_name(*call, false);
  const auto make_request = [](const source_mapper::MpiCall&) {
    return MotionRequest{.direction = Direction::later, .can_join = is_blocking_send};
  };
  const auto format_advice = [&](const Motion& motion) {
    return fmt::format("Send {} with {} at line {}, and wait for it after {}.", buffer,
                       get_nonblocking_name(*call), call->call->line,
                       describe_statement(context, motion.get_destination()));
  };
  const auto format_evidence = [&](const Motion& motion) {
    return fmt::format("{} does not change {}", describe_crossed_work(context, motion), buffer);
  };
  const std::string blocked_text = fmt::format(
      "The send of {} must finish where it is as the code stands. Send a copy with {}, and wait "
      "before the copy is next filled.",
      buffer, get_nonblocking_name(*call));
  return generate_motion_hints(context, advice, finding.path, *call, make_request,
                               {format_advice, format_evidence, blocked_text});
}

}  // namespace

const Transformation split_send_transformation{.id = "split-send", .generate_hints = split_send};

}  // namespace kappa::recommender
