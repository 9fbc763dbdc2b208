#pragma once

#include <unistd.h>

namespace kappa::recorder {

/// Closes every descriptor from `first` upwards. Async-signal-safe.
inline void close_descriptors_from(int first) {
#if __GLIBC_PREREQ(2, 34)
  closefrom(first);
#else
  for (int descriptor = first, end = getdtablesize(); descriptor < end; ++descriptor) {
    close(descriptor);
  }
#endif
}

}  // namespace kappa::recorder
