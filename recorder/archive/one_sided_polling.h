// Recognises a loop that sleeps and reads a window, until another rank has written to it.
#pragma once

#include <cstdint>
#include <utility>

#include "recorder/format/calls.h"
#include "recorder/format/event_format.h"

namespace kappa::recorder {

/// Follows one thread's MPI calls, transfers and sleeps, in order.
class OneSidedPollingDetector {
 public:
  void add_mpi_call(Call call) {
    last_call_ = call;
    switch (call) {
      case Call::mpi_Win_sync:
      case Call::mpi_Win_flush:
      case Call::mpi_Win_flush_all:
      case Call::mpi_Win_flush_local:
      case Call::mpi_Win_flush_local_all:
        has_read_ = true;
        return;
      // These may be in such a loop. Their transfers tell whether they read or write.
      case Call::mpi_Get:
      case Call::mpi_Get_c:
      case Call::mpi_Rget:
      case Call::mpi_Rget_c:
      case Call::mpi_Get_accumulate:
      case Call::mpi_Get_accumulate_c:
      case Call::mpi_Rget_accumulate:
      case Call::mpi_Rget_accumulate_c:
      case Call::mpi_Fetch_and_op:
      case Call::mpi_Compare_and_swap:
      case Call::mpi_Win_lock:
      case Call::mpi_Win_lock_all:
      case Call::mpi_Win_unlock:
      case Call::mpi_Win_unlock_all:
      case Call::mpi_Wait:
        return;
      default:
        sleep_node_ = 0;
    }
  }

  /// `kind` is that of any communication event of the last call.
  void add_communication(RecordKind kind) {
    if (kind == RecordKind::rma_get ||
        (kind == RecordKind::rma_atomic && last_call_ == Call::mpi_Compare_and_swap)) {
      has_read_ = true;
    } else if (kind == RecordKind::rma_atomic) {
      sleep_node_ = 0;
    }
  }

  /// Returns whether the thread has only read a window since its last sleep, which was at `node`
  /// too.
  bool add_sleep(std::uint32_t node) {
    const bool is_repeated = std::exchange(sleep_node_, node) == node;
    return std::exchange(has_read_, false) && is_repeated;
  }

 private:
  Call last_call_ = Call::frame;
  std::uint32_t sleep_node_ = 0;  // 0 after a call that no polling loop makes
  bool has_read_ = false;
};

}  // namespace kappa::recorder
