// Describes a small parallel run, works out when its blocked calls end, and writes its OTF2
// archive.
//
//   TraceBuilder builder{2};
//   builder.get_rank(0).add_compute("fill", 30ms).add_send(1);
//   builder.get_rank(1).add_compute("fill", 10ms).add_receive(0);
//   Trace trace = read_trace(builder.write_archive());
//
// Every rank is in "main", between MPI_Init and MPI_Finalize. A call ends `call_cost` after its
// dependencies are met. In a deadlock, a blocked call is forced to end.
#pragma once

#include <chrono>
#include <deque>
#include <memory>
#include <optional>

#include "base/temporary_directory.h"
#include "tests/support/archive_writer.h"

namespace kappa {

using namespace std::chrono_literals;
using Duration = std::chrono::nanoseconds;

class TraceBuilder;

inline constexpr int any_source = -1;

/// The optional arguments of an MPI call. Peers and roots are always given as world ranks.
struct MpiArguments {
  std::uint32_t tag = 0;
  std::uint64_t bytes = 8;  // from `rendezvous_bytes` on, a send waits until its receive is posted
  OTF2_CommRef comm = ArchiveWriter::world;
};

class ThreadBuilder {
 public:
  using Body = std::function<void(ThreadBuilder& thread, int number)>;
  using Record = std::function<void(OTF2_EvtWriter*, OTF2_TimeStamp)>;

  ThreadBuilder(TraceBuilder& builder, int rank, int thread);

  /// A name like "solve @heat.c:12" also gives the region's file and line.
  ThreadBuilder& enter_region(const std::string& region);
  ThreadBuilder& leave_region();
  ThreadBuilder& add_compute(Duration duration);
  ThreadBuilder& add_compute(const std::string& region, Duration duration);
  /// Calls `record` to write arbitrary OTF2 records at the current time.
  ThreadBuilder& add_records(const Record& record);
  /// Ends the location here, with its regions open.
  ThreadBuilder& stop_recording();

  ThreadBuilder& add_send(int destination, MpiArguments arguments = {});
  ThreadBuilder& add_ssend(int destination, MpiArguments arguments = {});
  ThreadBuilder& add_receive(int source,
                             MpiArguments arguments = {});  // any_source also takes any tag
  ThreadBuilder& add_sendrecv(int destination, int source, MpiArguments arguments = {});
  ThreadBuilder& add_probe(int source, MpiArguments arguments = {});
  /// A loop of MPI_Iprobe.
  ThreadBuilder& add_iprobe_loop(int source, Duration interval, MpiArguments arguments = {});
  /// A thread's requests are numbered from 0, in the order that they are started.
  ThreadBuilder& add_isend(int destination, MpiArguments arguments = {});
  ThreadBuilder& add_irecv(int source, MpiArguments arguments = {});
  ThreadBuilder& add_iallreduce(MpiArguments arguments = {});
  ThreadBuilder& add_wait(int request);
  ThreadBuilder& add_waitall();  // all that are open
  ThreadBuilder& complete_requests(const std::string& call, const std::vector<int>& requests);
  /// A loop of MPI_Test.
  ThreadBuilder& add_test_loop(int request, Duration interval);
  ThreadBuilder& cancel_request(int request);

  ThreadBuilder& add_barrier(MpiArguments arguments = {});
  ThreadBuilder& add_allreduce(MpiArguments arguments = {});
  ThreadBuilder& add_bcast(int root, MpiArguments arguments = {});
  ThreadBuilder& add_reduce(int root, MpiArguments arguments = {});
  ThreadBuilder& add_scan(MpiArguments arguments = {});
  ThreadBuilder& add_collective(const std::string& call, OTF2_CollectiveOp operation, int root = 0,
                                MpiArguments arguments = {});
  /// Adds a call that waits for all members, and has no MPI records but `final_records`.
  ThreadBuilder& add_synchronizing_call(const std::string& call, MpiArguments arguments = {},
                                        const Record& final_records = {});

  /// An OpenMP parallel region at a line of main.c, with its closing barrier. It may be nested.
  ThreadBuilder& add_parallel(int threads, const Body& body, int line = 10);
  ThreadBuilder& add_omp_barrier(int line = 20);
  ThreadBuilder& add_implicit_barrier(int line = 30);
  ThreadBuilder& add_critical(Duration duration, int line = 40);
  /// omp_set_lock or pthread_mutex_lock.
  ThreadBuilder& add_lock(int lock, OTF2_Paradigm paradigm = OTF2_PARADIGM_OPENMP);
  ThreadBuilder& add_unlock(int lock, OTF2_Paradigm paradigm = OTF2_PARADIGM_OPENMP);
  /// The first thread of the team that is idle in a barrier or taskwait runs it.
  ThreadBuilder& add_task(const std::string& work, Duration duration, int line = 50);
  ThreadBuilder& add_taskwait(int line = 60);
  /// These two create and join the POSIX thread `get_thread(rank, thread)`.
  ThreadBuilder& create_thread(int thread);
  ThreadBuilder& join_thread(int thread);

  struct Visit {
    std::vector<std::string> path;
    Duration enter_time, leave_time;
  };
  /// In the order of entry, by the true clock. Filled when the archive is written.
  std::vector<Visit> visits;
  /// Maps a true time to this location's timestamp.
  std::function<OTF2_TimeStamp(OTF2_TimeStamp)> clock;
  OTF2_LocationType type = OTF2_LOCATION_TYPE_CPU_THREAD;

 private:
  friend TraceBuilder;
  struct Request;
  struct Team;
  using RequestPtr = std::shared_ptr<Request>;
  using ReadyTime = std::optional<Duration>;

  /// An action returns false while it is blocked.
  ThreadBuilder& add_blocking_action(std::function<bool()> action);
  ThreadBuilder& add_action(const std::function<void()>& action);
  ThreadBuilder& wait_until(const std::function<ReadyTime()>& ready);
  ThreadBuilder& finish_call();
  void write_enter(const std::string& region);
  void write_leave();
  OTF2_TimeStamp make_timestamp();
  OTF2_LocationRef get_location_ref() const {
    return ArchiveWriter::make_location_ref(rank_, thread_);
  }

  RequestPtr post_message(bool is_send, int peer, MpiArguments arguments, bool blocking,
                          bool synchronous = false);
  RequestPtr post_collective(OTF2_CollectiveOp operation, int root, MpiArguments arguments);
  void write_completion(const Request& request);
  ThreadBuilder& finish_blocking(const std::vector<RequestPtr>& requests);
  ThreadBuilder& start_request(const RequestPtr& request);
  ThreadBuilder& poll_until(const std::string& call, Duration interval,
                            const std::function<ReadyTime()>& ready, const RequestPtr& tested);
  ReadyTime find_pending_send(int source, MpiArguments arguments);
  ThreadBuilder& add_team_barrier(const std::string& region);
  ThreadBuilder& run_tasks_until(const std::function<ReadyTime()>& ready);
  ThreadBuilder& acquire_lock(int lock, OTF2_Paradigm paradigm);
  ThreadBuilder& release_lock(int lock, OTF2_Paradigm paradigm);

  TraceBuilder& builder_;
  int rank_, thread_;
  std::deque<std::function<bool()>> actions_;
  std::vector<RequestPtr> requests_;
  std::vector<int> open_requests_;
  std::map<OTF2_CommRef, int> collectives_;
  std::shared_ptr<Team> team_;
  std::map<int, std::vector<ThreadBuilder*>> workers_;  // by the depth of nesting
  int depth_ = 0, barrier_count_ = 0, tasks_created_ = 0, tasks_open_ = 0;

  OTF2_EvtWriter* writer_ = nullptr;
  Duration now_{}, tasks_done_{};
  std::vector<std::size_t> stack_;
  bool is_started_ = true, is_stopped_ = false, is_forced_ = false;
};

struct TraceBuilderOptions {
  Duration call_cost = 1us;
  bool main = true;
  bool init_and_finalize = true;
  bool mpi = true;
  bool completion_records = true;  // of non-blocking calls
  std::uint64_t rendezvous_bytes = 8192;
};

class TraceBuilder {
 public:
  /// The timestamp at which the run begins.
  static constexpr OTF2_TimeStamp epoch = 1'000'000'000'000;

  explicit TraceBuilder(int rank_count, TraceBuilderOptions options = {});
  TraceBuilder(const TraceBuilder&) = delete;
  TraceBuilder& operator=(const TraceBuilder&) = delete;

  int get_rank_count() const { return rank_count_; }
  ThreadBuilder& get_rank(int rank) { return get_thread(rank, 0); }
  ThreadBuilder& get_thread(int rank, int thread);
  /// With `other_side` it is an inter-communicator.
  OTF2_CommRef add_communicator(const std::vector<int>& members,
                                const std::vector<int>& other_side = {});
  /// For adding definitions before `write_archive` is called.
  ArchiveWriter& get_archive() { return *archive_; }

  /// Returns the anchor file. The first call writes the archive, which the destructor removes.
  std::filesystem::path write_archive();
  /// These write the archive too.
  Duration get_duration();
  std::uint64_t get_event_count();

 private:
  friend ThreadBuilder;
  struct Lock {
    bool is_held = false;
    std::uint32_t order = 0;
    Duration release_time{};
  };
  bool run_next_action(bool is_forced);
  std::uint32_t to_communicator_rank(OTF2_CommRef comm, int rank) const;

  int rank_count_;
  TraceBuilderOptions options_;
  base::TemporaryDirectory directory_;
  std::unique_ptr<ArchiveWriter> archive_;
  std::map<std::pair<int, int>, ThreadBuilder> threads_;
  std::map<OTF2_CommRef, std::vector<int>> members_;
  std::map<OTF2_CommRef, std::size_t> first_sides_;
  std::vector<ThreadBuilder::RequestPtr> unmatched_;
  std::map<std::pair<OTF2_CommRef, int>, std::map<int, Duration>> arrivals_;
  std::map<std::pair<int, int>, Lock> locks_;
  std::optional<std::uint64_t> event_count_;
  Duration end_{};
  bool has_progressed_ = false;  // a blocked action has changed some state
};

}  // namespace kappa
