// Converts a motion to edits and to a what-if scenario: a non-blocking call at one position, and
// its wait at the other.
#pragma once

#include "recommender/hint.h"
#include "recommender/legality/motion.h"

namespace kappa::recommender {

/// Returns the reason why no statement can be inserted next to `statement`, if there is one.
std::optional<Blocker> check_insertion_point(const source_mapper::Statement& statement);
/// Returns a blocker if a preprocessor line keeps code from moving between the offsets `begin` and
/// `end` of the file of `statement`.
std::optional<Blocker> check_preprocessor_lines(TransformContext& context,
                                                const source_mapper::Statement& statement,
                                                std::size_t begin, std::size_t end);

/// Adds the edits and the source range of `motion` to `hint`, or returns why they cannot be
/// written.
std::optional<Blocker> write_motion(TransformContext& context, const Motion& motion, Hint& hint);

/// Returns the what-if scenario of `motion`. `path` is a call path of one of its calls.
analysis::Scenario make_scenario(TransformContext& context, const Motion& motion,
                                 model::CallPathId path);
/// Returns the parts of the trace that `statements`, in the function of the call at `path`, stand
/// for.
analysis::CrossedCode make_crossing(TransformContext& context,
                                    const std::vector<const source_mapper::Statement*>& statements,
                                    model::CallPathId path);

/// Returns the non-blocking form of `call`, with `request` as its last argument. For MPI_Sendrecv,
/// that of its send.
std::string format_nonblocking_call(TransformContext& context, const source_mapper::MpiCall& call,
                                    const std::string& request);
/// Returns the name of the non-blocking routine for `call`, such as "MPI_Isend".
std::string get_nonblocking_name(const source_mapper::MpiCall& call);
/// Returns an unused variable name made of the call's buffer and `suffix`, such as "edge_request".
std::string generate_request_name(TransformContext& context, const source_mapper::MpiCall& call,
                                  const char* suffix = "request");
/// Describes the receive or send buffer of `call`, such as "`edge`" or "the message".
std::string format_buffer_name(const source_mapper::MpiCall& call, bool is_receive);

/// Describes the work that `motion` crosses, such as "smooth() at line 15".
std::string describe_crossed_work(TransformContext& context, const Motion& motion);

/// The texts of one transformation's hints.
struct MotionTexts {
  std::function<std::string(const Motion&)> format_advice;
  std::function<std::string(const Motion&)> format_evidence;  // a remark on the call's line
  std::string blocked_text;                                   // the advice if the call cannot move
};

/// Plans the motion of `call` as `make_request` asks. The result has a possible blocker unless
/// every instantiation of its function allows the same motion.
Motion plan_proved_motion(
    TransformContext& context, const source_mapper::MpiCall& call,
    const std::function<MotionRequest(const source_mapper::MpiCall&)>& make_request);

/// Returns the hints for moving `call`, which is at `path`: one with a patch for the proved motion,
/// and one without for a speculative motion that goes further. If neither moves, returns one hint
/// with the blocker.
std::vector<Hint> generate_motion_hints(
    TransformContext& context, const pattern_rules::Advice& advice, model::CallPathId path,
    const source_mapper::MpiCall& call,
    const std::function<MotionRequest(const source_mapper::MpiCall&)>& make_request,
    const MotionTexts& texts);

/// Returns the MPI call at `path`, if it is of a kind that can be moved, and calls prepare_proof().
std::optional<source_mapper::MpiCall> prepare_mpi_call(TransformContext& context,
                                                       model::CallPathId path);

/// Whether `call` is MPI_Send or MPI_Ssend.
bool is_blocking_send(const source_mapper::MpiCall& call);
/// Whether `call` is MPI_Send, MPI_Ssend, MPI_Recv or MPI_Sendrecv.
bool is_blocking_message(const source_mapper::MpiCall& call);

}  // namespace kappa::recommender
