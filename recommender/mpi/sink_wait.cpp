// Moves a wait below work that neither reads a receive buffer nor writes a send buffer.
#include <fmt/format.h>

#include "recommender/rewrite/split_call.h"
#include "recommender/statement_description.h"
#include "recommender/transformation.h"

namespace kappa::recommender {
namespace {

std::vector<Hint> sink_wait(TransformContext& context, const pattern_rules::Finding& finding,
                            const pattern_rules::Advice& advice) {
  const auto call = prepare_mpi_call(context, finding.path);
  if (!call || call->kind != source_mapper::MpiCall::Kind::wait) return {};
  const std::string wait = fmt::format("{} at line {}", call->call->name, call->call->line);
  const auto format_advice = [&](const Motion& motion) {
    return fmt::format("Move the {} down, after {}.", wait,
                       describe_statement(context, motion.get_destination()));
  };
  const auto format_evidence = [&](const Motion& motion) {
    return fmt::format("{} needs none of the messages of {}",
                       describe_crossed_work(context, motion),
                       quote_expression(call->request->text));
  };
  const std::string blocked_text = fmt::format(
      "The {} cannot move down as the code stands. Split that work, and do the part that needs no "
      "message before the wait.",
      wait);
  return generate_motion_hints(
      context, advice, finding.path, *call,
      [](const source_mapper::MpiCall&) { return MotionRequest{.direction = Direction::later}; },
      {format_advice, format_evidence, blocked_text});
}

}  // namespace

const Transformation sink_wait_transformation{.id = "sink-wait", .generate_hints = sink_wait};

}  // namespace kappa::recommender
