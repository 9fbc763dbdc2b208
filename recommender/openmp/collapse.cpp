// Advises collapsing a loop nest, unless its directive already does. It gives no patch.
#include "recommender/hint_evidence.h"
#include "recommender/transformation.h"

namespace kappa::recommender {

namespace {

bool has_collapse_clause(TransformContext& context, const pattern_rules::Finding& finding) {
  return has_any_clause(context, finding, {"collapse("});
}

}  // namespace

const Transformation collapse_transformation{
    .id = "collapse", .is_contradicted = has_collapse_clause, .offers_patch = false};

}  // namespace kappa::recommender
