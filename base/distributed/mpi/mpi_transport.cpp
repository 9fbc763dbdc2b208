// The MPI Transport. kappa loads this module only when a launcher has started several processes.
#include <mpi.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <thread>

#include "base/distributed/process_group.h"

namespace kappa::base {

namespace {

/// Sleeps between tests after 100 ms, since MPI_Wait spins and `kappa view` can be idle for hours.
void wait_with_backoff(MPI_Request& request) {
  using namespace std::chrono_literals;
  const auto begin = std::chrono::steady_clock::now();
  for (int is_complete = 0;
       MPI_Test(&request, &is_complete, MPI_STATUS_IGNORE) == MPI_SUCCESS && is_complete == 0;) {
    if (std::chrono::steady_clock::now() - begin > 100ms) std::this_thread::sleep_for(1ms);
  }
}

class MpiTransport : public Transport {
 public:
  MpiTransport() {
    int provided = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &provided);
    MPI_Comm_size(MPI_COMM_WORLD, &size_);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
  }
  ~MpiTransport() override { MPI_Finalize(); }

  unsigned size() const override { return size_; }
  unsigned get_rank() const override { return rank_; }

  std::vector<Bytes> gather_batches(const Bytes& batch) override {
    BatchHeader local_header{.size = batch.size(), .prefix = {}};
    batch.copy(local_header.prefix.data(), prefix_bytes);
    std::vector<BatchHeader> headers(size_);
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Iallgather(&local_header, sizeof(BatchHeader), MPI_BYTE, headers.data(),
                   sizeof(BatchHeader), MPI_BYTE, MPI_COMM_WORLD, &request);
    wait_with_backoff(request);

    std::vector<Bytes> received(size_);
    for (int peer = 0; peer < size_; ++peer) {
      received[peer].assign(headers[peer].prefix.data(),
                            std::min(headers[peer].size, prefix_bytes));
    }
    while (gather_next_chunks(batch, headers, received)) continue;
    return received;
  }

  std::vector<Bytes> exchange_batches(const std::vector<Bytes>& batches) override {
    std::vector<std::uint64_t> send_sizes(size_);
    std::vector<std::uint64_t> receive_sizes(size_);
    std::ranges::transform(batches, send_sizes.begin(), &Bytes::size);
    MPI_Alltoall(send_sizes.data(), 1, MPI_UINT64_T, receive_sizes.data(), 1, MPI_UINT64_T,
                 MPI_COMM_WORLD);

    std::vector<Bytes> received(size_);
    std::vector<MPI_Request> requests;
    for (int peer = 0; peer < size_; ++peer) {
      received[peer].resize(receive_sizes[peer]);
      for (std::uint64_t offset = 0; offset < receive_sizes[peer]; offset += max_message_bytes) {
        MPI_Irecv(&received[peer][offset],
                  static_cast<int>(std::min(max_message_bytes, receive_sizes[peer] - offset)),
                  MPI_BYTE, peer, 0, MPI_COMM_WORLD, &requests.emplace_back());
      }
      for (std::uint64_t offset = 0; offset < send_sizes[peer]; offset += max_message_bytes) {
        MPI_Isend(&batches[peer][offset],
                  static_cast<int>(std::min(max_message_bytes, send_sizes[peer] - offset)),
                  MPI_BYTE, peer, 0, MPI_COMM_WORLD, &requests.emplace_back());
      }
    }
    MPI_Waitall(static_cast<int>(requests.size()), requests.data(), MPI_STATUSES_IGNORE);
    return received;
  }

 private:
  static constexpr std::uint64_t max_message_bytes = 1 << 30;  // MPI counts are of type int
  static constexpr std::uint64_t prefix_bytes = 24;

  /// A batch that fits in `prefix`, such as the operand of a reduction, takes a single collective.
  struct BatchHeader {
    std::uint64_t size;
    std::array<char, prefix_bytes> prefix;
  };

  /// Appends the next bytes of each process's batch to `received`. Returns false if none were left.
  bool gather_next_chunks(const Bytes& batch, const std::vector<BatchHeader>& headers,
                          std::vector<Bytes>& received) const {
    std::vector<int> counts(size_);
    std::vector<int> offsets(size_);
    std::uint64_t total_bytes = 0;
    for (int peer = 0; peer < size_; ++peer) {
      const std::uint64_t count =
          std::min(headers[peer].size - received[peer].size(), max_message_bytes - total_bytes);
      counts[peer] = static_cast<int>(count);
      offsets[peer] = static_cast<int>(total_bytes);
      total_bytes += count;
    }
    if (total_bytes == 0) return false;
    Bytes chunks(total_bytes, '\0');
    MPI_Allgatherv(batch.data() + received[rank_].size(), counts[rank_], MPI_BYTE, chunks.data(),
                   counts.data(), offsets.data(), MPI_BYTE, MPI_COMM_WORLD);
    for (int peer = 0; peer < size_; ++peer)
      received[peer].append(chunks, offsets[peer], counts[peer]);
    return true;
  }

  int size_ = 1;
  int rank_ = 0;
};

}  // namespace
}  // namespace kappa::base

extern "C" [[gnu::visibility("default")]] kappa::base::Transport* kappa_open_transport() {
#ifdef OPEN_MPI
  // Open MPI joins a job through PMIx. Under an srun that does not offer it, MPI_Init aborts.
  if (std::getenv("PMIX_NAMESPACE") == nullptr) return nullptr;
#endif
  return new kappa::base::MpiTransport;
}
