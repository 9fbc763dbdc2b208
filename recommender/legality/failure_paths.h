// Code that reports an error or terminates the program, and the checks that lead to it.
#pragma once

#include "recommender/legality/motion.h"

namespace kappa::recommender {

/// Whether `statement` writes to standard error, or runs only on the way to an abort, a failing
/// exit or a throw.
bool is_diagnostic(const source_mapper::Program& program,
                   const source_mapper::Statement& statement);

/// Blocks running `work` before `validation` has finished on another rank or thread, if one of the
/// `aborts` in `validation` checks memory that `work` reads.
std::optional<Blocker> check_validated_work(TransformContext& context,
                                            const source_mapper::Statement& validation,
                                            std::vector<const source_mapper::Call*> aborts,
                                            const source_mapper::Statement& work);

/// Blocks `motion` across `statement` if that could change which abort ends the run, or which
/// output is complete by then.
std::optional<Blocker> check_aborts(TransformContext& context, const Motion& motion,
                                    const source_mapper::Statement& statement);

}  // namespace kappa::recommender
