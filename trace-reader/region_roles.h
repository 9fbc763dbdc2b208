#pragma once

#include <otf2/otf2.h>

#include "model/region.h"

namespace kappa::trace_reader {

/// Demangles the name of `region`, and sets its role, flags and OpenMP fields. The name takes
/// precedence over `paradigm` and `declared_role`, since some producers give MPI routines the user
/// paradigm.
void classify_region(model::Region& region, OTF2_Paradigm paradigm, OTF2_RegionRole declared_role);

}  // namespace kappa::trace_reader
