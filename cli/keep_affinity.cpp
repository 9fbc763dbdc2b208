// muparser loads libgomp, which binds the process to one core as it starts if OMP_PROC_BIND or
// OMP_PLACES is set. Those are meant for the program under study, which would inherit that one core
// from `kappa record`. So the cores are noted before any library starts, and restored after.
#include <sched.h>

namespace {

cpu_set_t saved_affinity[16];  // 16,384 of them

void save_affinity() { sched_getaffinity(0, sizeof saved_affinity, saved_affinity); }

[[gnu::used, gnu::section(".preinit_array")]] void (*const preinit_hook)() = save_affinity;

[[gnu::constructor]] void restore_affinity() {
  sched_setaffinity(0, sizeof saved_affinity, saved_affinity);
}

}  // namespace
