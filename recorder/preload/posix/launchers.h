// Programs that start others, such as mpirun or a shell. They are not recorded.
#pragma once

#include <span>

namespace kappa::recorder {

/// Returns whether this process is a launcher, a shell or a similar wrapper, by its name.
bool is_launcher();

/// If this process is mpirun or srun, changes `arguments` and the environment so that the
/// recorder's variables reach every rank, along with those that the user has named.
void forward_variables(std::span<char*> arguments);

}  // namespace kappa::recorder
