// `ordered` blocks and doacross dependences.
#pragma once

namespace kappa::recorder {

/// Stores the length of the iteration vectors of the loop that the calling thread begins.
void begin_doacross_loop(unsigned dimension_count);

}  // namespace kappa::recorder
