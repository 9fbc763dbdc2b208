#pragma once

#include "recommender/legality/proof_state.h"
#include "recommender/rewrite/name_generator.h"
#include "source-mapper/call-matching/construct_finder.h"
#include "source-mapper/dependence/conflicts.h"
#include "source-mapper/source_map.h"

namespace kappa::recommender {

/// The input of every transformation: the trace, one build of the sources, and the state that the
/// proofs on that build share. Neither it nor any function that takes it is thread-safe.
struct TransformContext {
  TransformContext(const model::Trace& trace, source_mapper::SourceMap& sources)
      : trace{trace},
        sources{sources},
        code{sources.get_code_base()},
        finder{sources.get_construct_finder()},
        proof{code},
        names{code} {}

  /// Requires an earlier prepare_proof(), and is invalidated by the next.
  source_mapper::EffectAnalysis& get_effects() { return proof.get_effects(); }
  source_mapper::Terms& get_terms() { return code.get_program().terms; }

  const model::Trace& trace;
  source_mapper::SourceMap& sources;
  source_mapper::CodeBase& code;
  source_mapper::ConstructFinder& finder;
  ProofState proof;
  NameGenerator names;
};

}  // namespace kappa::recommender
