// A rank that is not recorded could receive the recorder's messages as the program's. So each
// recorded rank registers in the records directory, and nothing is sent unless all have.
#pragma once

namespace kappa::recorder {

/// Call it before `PMPI_Init`, with the launcher's rank and world size in the process's state.
void register_rank();

/// Call it after `PMPI_Init`. Not collective, but all ranks get the same result. Unless
/// `is_single_host`, it waits up to 5 s for the shared file system to show the other hosts' ranks.
bool are_all_ranks_registered(bool is_single_host);

}  // namespace kappa::recorder
