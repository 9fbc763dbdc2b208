// The locations of a generated run. A shape advances them together and they record their events.
#pragma once

#include <random>
#include <span>

#include "tests/support/archive_writer.h"

namespace kappa {

using Nanoseconds = std::uint64_t;

class SimulatedRun;

struct SimulatedEvent {
  enum class Kind : std::uint8_t {
    enter,
    leave,
    send,
    receive,
    isend,
    isend_complete,
    irecv_request,
    irecv,
    collective_begin,
    collective_end,
    fork,
    join,
    team_begin,
    team_end,
    acquire,
    release,
    task_create,
    task_switch,
    task_complete,
  };
  Nanoseconds time;
  Kind kind;
  std::uint8_t operation;
  std::uint32_t subject;  // a region, peer, root, thread or lock
  std::uint32_t comm, tag, bytes;
  std::uint32_t number;  // a request, generation, order, or the bytes received
};

struct Message {
  std::uint32_t peer = 0;
  std::uint32_t tag = 0;
  std::uint32_t bytes = 8;
  OTF2_CommRef comm = ArchiveWriter::world;
};

class SimulatedThread {
 public:
  using Kind = SimulatedEvent::Kind;

  /// Advances `now` by `mean` nanoseconds, plus or minus a random tenth.
  void advance_time(Nanoseconds mean);
  void wait_until(Nanoseconds timestamp) { now = std::max(now, timestamp); }
  void record_event(Kind kind, Message message = {}, std::uint32_t number = 0,
                    OTF2_CollectiveOp operation = 0);
  void enter_region(OTF2_RegionRef region) { record_event(Kind::enter, {region}); }
  void leave_region(OTF2_RegionRef region) { record_event(Kind::leave, {region}); }
  void add_compute(OTF2_RegionRef region, Nanoseconds mean);

  /// These two return the time at which the message arrives.
  Nanoseconds add_send(Message message);
  Nanoseconds add_isend(Message message, std::uint32_t request);
  void add_receive(Message message, Nanoseconds arrival);
  void add_irecv(std::uint32_t request);

  Nanoseconds now = 0;

 private:
  friend SimulatedRun;
  SimulatedRun* run_ = nullptr;
  OTF2_LocationRef location_ = 0;
  bool is_recording_ = false;
  std::vector<SimulatedEvent> pending_;
};

class SimulatedRun {
 public:
  struct Size {
    std::uint32_t rank_count, thread_count;
    std::uint64_t event_count;
  };
  using Shape = void (*)(SimulatedRun&);

  SimulatedRun(const std::filesystem::path& directory, Size size);
  /// Returns the number of events written.
  std::uint64_t write_archive(Shape shape);

  /// Whether the run has fewer events so far than were asked for.
  bool needs_more_events() const { return event_count_ < size.event_count; }
  SimulatedThread& get_thread(std::uint32_t rank, std::uint32_t thread = 0) {
    return threads_[std::size_t{rank} * size.thread_count + thread];
  }
  OTF2_RegionRef intern_region(const std::string& name) { return archive.intern_region(name); }
  /// The same `key` gives the same communicator in each pass.
  OTF2_CommRef intern_communicator(std::uint32_t key, const std::vector<std::uint64_t>& members);
  std::uint64_t pick_below(std::uint64_t limit) { return random_() % limit; }
  void enter_all(OTF2_RegionRef region);
  void leave_all(OTF2_RegionRef region);

  /// Among `members`, or the world if there are none. The root is the first member.
  void add_collective(OTF2_RegionRef call, OTF2_CollectiveOp operation, std::uint32_t bytes,
                      OTF2_CommRef comm = ArchiveWriter::world,
                      std::span<const std::uint64_t> members = {});

  const Size size;
  ArchiveWriter archive;
  const OTF2_RegionRef mpi_send, mpi_recv, mpi_isend, mpi_irecv, mpi_waitall, mpi_allreduce;

 private:
  friend SimulatedThread;
  void simulate_shape(Shape shape);
  void flush_events(SimulatedThread& thread);

  std::vector<SimulatedThread> threads_;
  std::vector<std::uint64_t> all_ranks_;
  std::map<std::uint32_t, OTF2_CommRef> communicators_;
  std::minstd_rand random_;
  std::uint64_t event_count_ = 0;
  bool is_streaming_ = false;
};

}  // namespace kappa
