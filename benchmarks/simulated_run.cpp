#include "benchmarks/simulated_run.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <stdexcept>
#include <utility>

namespace kappa {
namespace {

constexpr Nanoseconds start_time = 1'000'000'000'000;
constexpr Nanoseconds record_cost = 60;
constexpr Nanoseconds latency = 900;
constexpr std::size_t max_open_files = 512;
constexpr std::uint64_t max_pending_events = 32'000'000;

// With one chunk a location, libotf2 writes each chunk out as soon as it is full.
constexpr OTF2_MemoryCallbacks one_chunk{
    [](void*, OTF2_FileType type, OTF2_LocationRef, void** chunks, std::uint64_t size) -> void* {
      auto*& allocations = *reinterpret_cast<std::vector<void*>**>(chunks);
      if (allocations == nullptr) allocations = new std::vector<void*>;
      if (type == OTF2_FILETYPE_EVENTS && !allocations->empty()) return nullptr;
      return allocations->emplace_back(std::malloc(size));
    },
    [](void*, OTF2_FileType, OTF2_LocationRef, void** chunks, bool) {
      auto*& allocations = *reinterpret_cast<std::vector<void*>**>(chunks);
      if (allocations == nullptr) return;
      for (void* chunk : *allocations) std::free(chunk);
      delete std::exchange(allocations, nullptr);
    }};

OTF2_ErrorCode write_event(OTF2_EvtWriter* writer, const SimulatedEvent& event) {
  const auto [time, kind, operation, subject, comm, tag, bytes, number] = event;
  switch (kind) {
    using enum SimulatedEvent::Kind;
    case enter:
      return OTF2_EvtWriter_Enter(writer, nullptr, time, subject);
    case leave:
      return OTF2_EvtWriter_Leave(writer, nullptr, time, subject);
    case send:
      return OTF2_EvtWriter_MpiSend(writer, nullptr, time, subject, comm, tag, bytes);
    case receive:
      return OTF2_EvtWriter_MpiRecv(writer, nullptr, time, subject, comm, tag, bytes);
    case isend:
      return OTF2_EvtWriter_MpiIsend(writer, nullptr, time, subject, comm, tag, bytes, number);
    case isend_complete:
      return OTF2_EvtWriter_MpiIsendComplete(writer, nullptr, time, number);
    case irecv_request:
      return OTF2_EvtWriter_MpiIrecvRequest(writer, nullptr, time, number);
    case irecv:
      return OTF2_EvtWriter_MpiIrecv(writer, nullptr, time, subject, comm, tag, bytes, number);
    case collective_begin:
      return OTF2_EvtWriter_MpiCollectiveBegin(writer, nullptr, time);
    case collective_end:
      return OTF2_EvtWriter_MpiCollectiveEnd(writer, nullptr, time, operation, comm, subject, bytes,
                                             number);
    case fork:
      return OTF2_EvtWriter_ThreadFork(writer, nullptr, time, OTF2_PARADIGM_OPENMP, number);
    case join:
      return OTF2_EvtWriter_ThreadJoin(writer, nullptr, time, OTF2_PARADIGM_OPENMP);
    case team_begin:
      return OTF2_EvtWriter_ThreadTeamBegin(writer, nullptr, time, comm);
    case team_end:
      return OTF2_EvtWriter_ThreadTeamEnd(writer, nullptr, time, comm);
    case acquire:
      return OTF2_EvtWriter_ThreadAcquireLock(writer, nullptr, time, OTF2_PARADIGM_OPENMP, subject,
                                              number);
    case release:
      return OTF2_EvtWriter_ThreadReleaseLock(writer, nullptr, time, OTF2_PARADIGM_OPENMP, subject,
                                              number);
    case task_create:
      return OTF2_EvtWriter_ThreadTaskCreate(writer, nullptr, time, comm, subject, number);
    case task_switch:
      return OTF2_EvtWriter_ThreadTaskSwitch(writer, nullptr, time, comm, subject, number);
    case task_complete:
      return OTF2_EvtWriter_ThreadTaskComplete(writer, nullptr, time, comm, subject, number);
  }
  return OTF2_ERROR_INVALID_ARGUMENT;
}

}  // namespace

void SimulatedThread::advance_time(Nanoseconds mean) {
  now += mean * (922 + run_->pick_below(205)) / 1024;
}

void SimulatedThread::record_event(Kind kind, Message message, std::uint32_t number,
                                   OTF2_CollectiveOp operation) {
  ++run_->event_count_;
  if (is_recording_) {
    pending_.push_back(
        {now, kind, operation, message.peer, message.comm, message.tag, message.bytes, number});
    if (run_->is_streaming_ && pending_.size() == 4096) run_->flush_events(*this);
  }
  advance_time(record_cost);
}

void SimulatedThread::add_compute(OTF2_RegionRef region, Nanoseconds mean) {
  enter_region(region);
  advance_time(mean);
  leave_region(region);
}

Nanoseconds SimulatedThread::add_send(Message message) {
  enter_region(run_->mpi_send);
  record_event(Kind::send, message);
  const Nanoseconds arrival = now + latency + message.bytes / 8;
  advance_time(250);
  leave_region(run_->mpi_send);
  return arrival;
}

Nanoseconds SimulatedThread::add_isend(Message message, std::uint32_t request) {
  enter_region(run_->mpi_isend);
  record_event(Kind::isend, message, request);
  const Nanoseconds arrival = now + latency + message.bytes / 8;
  advance_time(200);
  leave_region(run_->mpi_isend);
  return arrival;
}

void SimulatedThread::add_receive(Message message, Nanoseconds arrival) {
  enter_region(run_->mpi_recv);
  wait_until(arrival);
  advance_time(200);
  record_event(Kind::receive, message);
  leave_region(run_->mpi_recv);
}

void SimulatedThread::add_irecv(std::uint32_t request) {
  enter_region(run_->mpi_irecv);
  record_event(Kind::irecv_request, {}, request);
  leave_region(run_->mpi_irecv);
}

SimulatedRun::SimulatedRun(const std::filesystem::path& directory, Size size)
    : size{size},
      archive{directory, size.rank_count},
      mpi_send{intern_region("MPI_Send")},
      mpi_recv{intern_region("MPI_Recv")},
      mpi_isend{intern_region("MPI_Isend")},
      mpi_irecv{intern_region("MPI_Irecv")},
      mpi_waitall{intern_region("MPI_Waitall")},
      mpi_allreduce{intern_region("MPI_Allreduce")},
      threads_(std::size_t{size.rank_count} * size.thread_count),
      all_ranks_(size.rank_count) {
  OTF2_Archive_SetMemoryCallbacks(archive.get_handle(), &one_chunk, nullptr);
  std::iota(all_ranks_.begin(), all_ranks_.end(), 0);
  for (std::size_t number = 0; number < threads_.size(); ++number) {
    threads_[number].run_ = this;
    threads_[number].location_ =
        ArchiveWriter::make_location_ref(number / size.thread_count, number % size.thread_count);
  }
}

OTF2_CommRef SimulatedRun::intern_communicator(std::uint32_t key,
                                               const std::vector<std::uint64_t>& members) {
  if (!communicators_.contains(key)) communicators_[key] = archive.add_communicator(members);
  return communicators_[key];
}

void SimulatedRun::enter_all(OTF2_RegionRef region) {
  for (const std::uint64_t member : all_ranks_) get_thread(member).enter_region(region);
}

void SimulatedRun::leave_all(OTF2_RegionRef region) {
  for (const std::uint64_t member : all_ranks_) get_thread(member).leave_region(region);
}

void SimulatedRun::add_collective(OTF2_RegionRef call, OTF2_CollectiveOp operation,
                                  std::uint32_t bytes, OTF2_CommRef comm,
                                  std::span<const std::uint64_t> members) {
  if (members.empty()) members = all_ranks_;
  Nanoseconds latest = 0;
  for (const std::uint64_t member : members) {
    get_thread(member).enter_region(call);
    get_thread(member).record_event(SimulatedEvent::Kind::collective_begin);
    latest = std::max(latest, get_thread(member).now);
  }
  const bool from_root = operation == OTF2_COLLECTIVE_OP_BCAST;
  const bool to_root = operation == OTF2_COLLECTIVE_OP_REDUCE;
  if (from_root) latest = get_thread(members[0]).now;
  for (const std::uint64_t member : members) {
    SimulatedThread& thread = get_thread(member);
    const bool is_root = member == members[0];
    if (!to_root || is_root) thread.wait_until(latest);
    thread.advance_time(2 * latency);
    thread.record_event(SimulatedEvent::Kind::collective_end,
                        {from_root || to_root ? 0 : OTF2_UNDEFINED_UINT32, 0,
                         from_root && !is_root ? 0 : bytes, comm},
                        to_root && !is_root ? 0 : bytes, operation);
    thread.leave_region(call);
  }
}

void SimulatedRun::flush_events(SimulatedThread& thread) {
  OTF2_EvtWriter* writer = archive.open_location(thread.location_);
  for (const SimulatedEvent& event : thread.pending_) {
    if (write_event(writer, event) != OTF2_SUCCESS)
      throw std::runtime_error{"cannot write an event"};
  }
  thread.pending_.clear();
}

void SimulatedRun::simulate_shape(Shape shape) {
  random_.seed();
  event_count_ = 0;
  const auto call_on_all_ranks = [&](OTF2_RegionRef call) {
    enter_all(call);
    const Nanoseconds latest = std::ranges::max_element(threads_, {}, &SimulatedThread::now)->now;
    for (const std::uint64_t member : all_ranks_) {
      get_thread(member).wait_until(latest);
      get_thread(member).advance_time(20'000);
    }
    leave_all(call);
  };
  for (SimulatedThread& thread : threads_) thread.now = start_time + pick_below(10'000);
  enter_all(intern_region("main"));
  call_on_all_ranks(intern_region("MPI_Init"));
  shape(*this);
  call_on_all_ranks(intern_region("MPI_Finalize"));
  leave_all(intern_region("main"));
}

// Few locations are written while the run goes on. Many would need too many open files, so the same
// run is simulated once for each batch of locations whose events fit in memory.
std::uint64_t SimulatedRun::write_archive(Shape shape) {
  is_streaming_ = threads_.size() <= max_open_files;
  const std::size_t batch_size =
      is_streaming_
          ? threads_.size()
          : std::max<std::size_t>(1, threads_.size() * max_pending_events / size.event_count);
  for (std::size_t first = 0; first < threads_.size(); first += batch_size) {
    const auto batch_threads =
        std::span{threads_}.subspan(first, std::min(batch_size, threads_.size() - first));
    for (SimulatedThread& thread : batch_threads) thread.is_recording_ = true;
    simulate_shape(shape);
    for (SimulatedThread& thread : batch_threads) {
      flush_events(thread);
      archive.close_location(thread.location_);
      thread.is_recording_ = false;
      thread.pending_.shrink_to_fit();
    }
  }
  const Nanoseconds end = std::ranges::max_element(threads_, {}, &SimulatedThread::now)->now;
  // Score-P measures each clock's offset twice, and libotf2 then interpolates for every event.
  archive.local_definitions = [end](OTF2_LocationRef, OTF2_DefWriter* writer) {
    OTF2_DefWriter_WriteClockOffset(writer, start_time, 0, 0);
    OTF2_DefWriter_WriteClockOffset(writer, end, 0, 0);
  };
  return archive.finish_archive(start_time, end);
}

}  // namespace kappa
