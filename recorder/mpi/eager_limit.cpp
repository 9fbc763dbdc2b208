// The thread is busy inside MPI_Init, so these messages are not recorded. Each has an explicit
// source and is received before the closing barrier, so none can match a receive of the program.
#include "recorder/mpi/eager_limit.h"

#include <sched.h>
#include <unistd.h>

#include <bit>
#include <optional>
#include <vector>

#include "model/parameters.h"
#include "recorder/mpi/handles.h"

namespace kappa::recorder {
namespace {

enum Tag : std::uint8_t { request_tag, suspended_tag, resumed_tag, payload_tag };

/// What the sender asks of the receiver: to stay outside MPI, and then to receive a message.
struct ProbeRequest {
  int bytes;  // negative after the last probe
  int suspend_us;
};

bool test_request(MPI_Request& request) {
  int is_complete = 0;
  PMPI_Test(&request, &is_complete, MPI_STATUS_IGNORE);
  return is_complete != 0;
}

/// Unlike MPI_Wait, gives the core to a rank that shares it.
void wait_for_request(MPI_Request& request) {
  while (!test_request(request)) sched_yield();
}

MPI_Request start_receive(void* data, int bytes, int source, Tag tag) {
  MPI_Request request = MPI_REQUEST_NULL;
  PMPI_Irecv(data, bytes, MPI_BYTE, source, tag, MPI_COMM_WORLD, &request);
  return request;
}

void receive_bytes(void* data, int bytes, int source, Tag tag) {
  MPI_Request request = start_receive(data, bytes, source, tag);
  wait_for_request(request);
}

void send_bytes(const void* data, int bytes, int destination, Tag tag) {
  PMPI_Send(data, bytes, MPI_BYTE, destination, tag, MPI_COMM_WORLD);
}

void serve_probes() {
  std::vector<char> payload(model::max_eager_bytes);
  while (true) {
    ProbeRequest probe{};
    receive_bytes(&probe, sizeof probe, 0, request_tag);
    if (probe.bytes < 0) return;
    send_bytes(nullptr, 0, 0, suspended_tag);
    if (probe.suspend_us > 0) usleep(probe.suspend_us);
    send_bytes(nullptr, 0, 0, resumed_tag);
    receive_bytes(payload.data(), probe.bytes, 0, payload_tag);
  }
}

/// Returns whether a send completes while `peer` is outside MPI, or nothing if the peer came back
/// before that was clear.
std::optional<bool> probe_send(int peer, ProbeRequest probe, const void* payload) {
  constexpr int conclusive_test_count = 16;
  constexpr Word peer_return_ns = 20'000;  // in which the peer leaves its last MPI call
  MPI_Request resume_request = start_receive(nullptr, 0, peer, resumed_tag);
  send_bytes(&probe, sizeof probe, peer, request_tag);
  receive_bytes(nullptr, 0, peer, suspended_tag);
  for (const Word begin = get_steady_ns();
       probe.suspend_us > 0 && get_steady_ns() < begin + peer_return_ns;) {
  }
  MPI_Request send = MPI_REQUEST_NULL;
  PMPI_Isend(payload, probe.bytes, MPI_BYTE, peer, payload_tag, MPI_COMM_WORLD, &send);
  std::optional<bool> is_eager;
  for (int test_count = 1; !is_eager; ++test_count) {
    const bool is_complete = test_request(send);
    if (test_request(resume_request)) break;
    if (is_complete || test_count == conclusive_test_count) is_eager = is_complete;
  }
  wait_for_request(resume_request);
  wait_for_request(send);
  return is_eager;
}

/// Bisects the sizes up to `max_eager_bytes`: first the exponent, and then to one part in 64.
std::optional<std::uint32_t> find_eager_limit(int peer) {
  constexpr int warmup_count = 8;  // transports set up their fast path after the first messages
  constexpr int max_suspend_us = 100'000;
  const std::vector<char> payload(model::max_eager_bytes);
  for (int count = 0; count < warmup_count; ++count) probe_send(peer, {0, 0}, payload.data());
  std::uint32_t eager_bytes = 1;
  std::uint32_t blocking_bytes = 2 * model::max_eager_bytes;
  int suspend_us = 250;
  while (eager_bytes < model::max_eager_bytes &&
         blocking_bytes - eager_bytes > std::max(1U, eager_bytes / 64)) {
    const std::uint32_t bytes =
        blocking_bytes > 2 * eager_bytes
            ? 1U << (std::countr_zero(eager_bytes) + std::countr_zero(blocking_bytes)) / 2
            : (eager_bytes + blocking_bytes) / 2;
    if (const auto is_eager =
            probe_send(peer, {static_cast<int>(bytes), suspend_us}, payload.data())) {
      (*is_eager ? eager_bytes : blocking_bytes) = bytes;
    } else if ((suspend_us *= 2) > max_suspend_us) {
      return std::nullopt;
    }
  }
  return eager_bytes;
}

void measure_eager_limit(int peer) {
  if (process.state->rank == peer) return serve_probes();
  if (process.state->rank != 0) return;
  if (const std::optional<std::uint32_t> bytes = find_eager_limit(peer))
    process.define_numbers(DefinitionKind::eager_limit,
                           std::array{static_cast<std::uint32_t>(peer), *bytes});
  const ProbeRequest last{-1, 0};
  send_bytes(&last, sizeof last, peer, request_tag);
}

}  // namespace

void measure_eager_limits(bool is_single_host) {
  const auto last_rank = static_cast<int>(process.state->world_size) - 1;
  measure_eager_limit(1);
  if (!is_single_host && last_rank > 1) measure_eager_limit(last_rank);
  // The other ranks sleep meanwhile, and all leave together so that none waits in the program.
  MPI_Request barrier = MPI_REQUEST_NULL;
  PMPI_Ibarrier(MPI_COMM_WORLD, &barrier);
  while (!test_request(barrier)) usleep(100);
  PMPI_Barrier(MPI_COMM_WORLD);
}

}  // namespace kappa::recorder
