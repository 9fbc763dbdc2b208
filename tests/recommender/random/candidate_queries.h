// Lists the patches that could apply to each line of a random program.
#pragma once

#include "tests/recommender/hint_query.h"
#include "tests/recommender/random/generator.h"

namespace kappa::recommender::random_programs {

std::vector<HintQuery> list_queries(const RandomProgram& program);

}  // namespace kappa::recommender::random_programs
