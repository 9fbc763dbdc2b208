// Measures the message size from which a send waits for its receiver. The program's own messages do
// not show it when every receive is posted first, and a prediction that speeds up a sender needs
// it.
#pragma once

namespace kappa::recorder {

/// Measures the limit from rank 0 to rank 1 and, unless `is_single_host`, to the last rank. It is
/// collective over MPI_COMM_WORLD, which must have two or more ranks, all of them recorded.
void measure_eager_limits(bool is_single_host);

}  // namespace kappa::recorder
