// Finds the constructs of one parse in another parse of the same files.
#pragma once

#include "source-mapper/call-matching/construct.h"
#include "source-mapper/frontend/code_base.h"

namespace kappa::source_mapper {

/// The constructs in `code` with the same text as `constructs`. Empty if any is not in `code`.
std::vector<Construct> transfer_constructs(const std::vector<Construct>& constructs,
                                           CodeBase& code);

}  // namespace kappa::source_mapper
