#include "recorder/preload/counters.h"

#include <fcntl.h>

#include <algorithm>

#include "recorder/format/open_counter.h"
#include "recorder/preload/process.h"

namespace kappa::recorder {

namespace {

constexpr unsigned min_descriptor = 512;
constinit std::atomic<bool> has_closed_descriptors = false;  // at or above `min_descriptor`

struct CounterGroup {
  std::size_t size;
  std::array<int, max_counters> descriptors;
  Word leader_id;  // the kernel's event id, to detect a reused descriptor number
  Counts last_values;
};
__thread CounterGroup group __attribute__((tls_model("initial-exec")));

/// Returns the id of the perf event `descriptor`, or 0 if it is another kind of file.
Word get_event_id(int descriptor) {
  Word id = 0;
  return invoke_syscall(SYS_ioctl, descriptor, PERF_EVENT_IOC_ID, &id) == 0 ? id : 0;
}

/// Abandons the group if the program has closed its descriptors, whose numbers may be reused.
bool is_group_open() {
  if (group.size != 0 && get_event_id(group.descriptors[0]) != group.leader_id) group.size = 0;
  return group.size != 0;
}

/// Moves `descriptor` to `min_descriptor` or above, so the program's descriptors keep their
/// numbers.
int move_to_high_descriptor(int descriptor) {
  const int high_descriptor = fcntl(descriptor, F_DUPFD_CLOEXEC, min_descriptor);
  if (high_descriptor < 0) return descriptor;
  invoke_syscall(SYS_close, descriptor);
  return high_descriptor;
}

}  // namespace

void open_counters() {
  while (group.size < process.settings.counter_count) {
    const int descriptor = open_counter(process.settings.counters[group.size],
                                        group.size == 0 ? -1 : group.descriptors[0]);
    if (descriptor < 0) break;
    group.descriptors[group.size++] = move_to_high_descriptor(descriptor);
  }
  if (group.size != 0) group.leader_id = get_event_id(group.descriptors[0]);
}

void close_counters() {
  if (!is_group_open()) return;
  while (group.size > 0) invoke_syscall(SYS_close, group.descriptors[--group.size]);
}

void note_closed_descriptor(unsigned descriptor) {
  if (process.has_counters && descriptor >= min_descriptor) has_closed_descriptors = true;
}

Counts read_counters() {
  Counts deltas{};
  std::array<Word, 1 + max_counters> reading{};  // the counter count, then the values
  if (group.size == 0 || (has_closed_descriptors && !is_group_open()) ||
      invoke_syscall(SYS_read, group.descriptors[0], reading.data(), sizeof reading) <= 0) {
    return deltas;
  }
  for (std::size_t counter = 0; counter < max_counters; ++counter) {
    deltas[counter] =
        reading[counter + 1] - std::min(reading[counter + 1], group.last_values[counter]);
    group.last_values[counter] += deltas[counter];
  }
  return deltas;
}

}  // namespace kappa::recorder
