#include "base/distributed/process_group.h"

#include "base/input_error.h"

namespace kappa::base {

// The last byte of a batch that is not empty says whether the rest is data or a failure's message.
constexpr char data_mark = 'd';
constexpr char failure_mark = 'f';

std::vector<Bytes> ProcessGroup::gather_batches(Bytes batch) const {
  if (is_single_process()) return {std::move(batch)};
  if (!batch.empty()) batch += data_mark;
  std::vector<Bytes> received = transport_->gather_batches(batch);
  for (Bytes& peer_batch : received) {
    if (peer_batch.empty()) continue;
    const char mark = peer_batch.back();
    peer_batch.pop_back();
    if (mark == failure_mark) throw SharedFailure{peer_batch};
  }
  return received;
}

std::vector<Bytes> ProcessGroup::exchange_batches(std::vector<Bytes> batches) const {
  if (is_single_process()) return batches;
  // A process that fails does not know the next operation, so each begins with an all-gather.
  synchronize_processes();
  return transport_->exchange_batches(batches);
}

void ProcessGroup::broadcast_failure(const std::string& message) const {
  if (!is_single_process()) transport_->gather_batches(message + failure_mark);
}

}  // namespace kappa::base
