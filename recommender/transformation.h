// The registry of transformations. To add one, define its Transformation in a new file under mpi/
// or openmp/, and add its line to transformations.def.
#pragma once

#include <string_view>

#include "recommender/hint.h"
#include "recommender/transform_context.h"

namespace kappa::recommender {

/// What the recommender does with one hint id of the rule files. Advice whose id has no
/// transformation is reported as the rule wrote it.
struct Transformation {
  std::string_view id;

  /// Examines the source. Returns the best hint, optionally followed by a speculative one that is
  /// not proved. A hint with no text suppresses `advice`, and an empty result falls back on it. May
  /// throw BudgetExceeded.
  std::vector<Hint> (*generate_hints)(TransformContext& context,
                                      const pattern_rules::Finding& finding,
                                      const pattern_rules::Advice& advice) = nullptr;

  /// Called before falling back on the rule's advice, which is suppressed if this returns true.
  bool (*is_contradicted)(TransformContext& context,
                          const pattern_rules::Finding& finding) = nullptr;

  /// Whether `generate_hints` can give a patch. If so, a fallback says why it has none.
  bool offers_patch = true;

  /// Whether the patch edits the call at Finding::partner_path, and not the waiting call.
  bool edits_partner_call = false;
};

#define KAPPA_TRANSFORMATION(name) extern const Transformation name;
#include "recommender/transformations.def"
#undef KAPPA_TRANSFORMATION

/// Returns the transformation for the hint `id`, or null. Thread-safe.
const Transformation* find_transformation(std::string_view id);

}  // namespace kappa::recommender
