#pragma once

#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "recorder/format/state_format.h"

namespace kappa::recorder {

/// Opens a counter of the calling thread, in the group of `leader` unless that is -1. Returns its
/// descriptor, or -1.
inline int open_counter(const CounterSetting& counter, int leader) {
  perf_event_attr attributes{};
  attributes.size = sizeof attributes;
  attributes.type = counter.type;
  attributes.config = counter.config;
  attributes.read_format = PERF_FORMAT_GROUP;
  attributes.exclude_hv = 1;
  // Switches and migrations happen in the kernel, which not every user may count in.
  for (const bool includes_kernel : {counter.type == PERF_TYPE_SOFTWARE, false}) {
    attributes.exclude_kernel = includes_kernel ? 0 : 1;
    const long descriptor =
        syscall(SYS_perf_event_open, &attributes, 0, -1, leader, PERF_FLAG_FD_CLOEXEC);
    if (descriptor >= 0) return static_cast<int>(descriptor);
  }
  return -1;
}

}  // namespace kappa::recorder
