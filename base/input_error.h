#pragma once

#include <stdexcept>

namespace kappa::base {

/// Bad usage or unusable input. Its text names the file, the cause and what to do, and it ends the
/// program with status 2.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Thrown by a collective operation when another process of the ProcessGroup has failed.
class SharedFailure : public InputError {
 public:
  using InputError::InputError;
};

}  // namespace kappa::base
