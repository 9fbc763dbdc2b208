// Advice with no patch, for a loop in which a different thread is slow each time. It suggests a
// dynamic schedule, so it is suppressed where the loop has one.
#include "recommender/hint_evidence.h"
#include "recommender/transformation.h"

namespace kappa::recommender {

const Transformation check_noise_transformation{
    .id = "check-noise", .is_contradicted = has_dynamic_schedule, .offers_patch = false};

}  // namespace kappa::recommender
