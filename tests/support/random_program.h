// Seeded random MPI programs that cannot deadlock, with a reference computation of their waits.
#pragma once

#include <random>

#include "tests/support/trace_builder.h"

namespace kappa {

struct RandomOptions {
  bool has_threads = false;             // also OpenMP regions, locks and tasks
  bool has_progress_dependence = true;  // also calls whose end depends on MPI's progress rules
  int solve_divisor = 1;                // the function "solve" is this many times as fast
};

class RandomProgram {
 public:
  explicit RandomProgram(unsigned seed, RandomOptions options = {});

  /// By kind, rank and the time at which the waiting call is entered.
  using WaitList = std::map<std::tuple<std::string, int, Duration::rep>, Duration::rep>;
  /// Computes the MPI waits from their definitions and the builder's timestamps.
  WaitList compute_expected_waits();

  TraceBuilder builder;

 private:
  /// The `number`th MPI call of a rank.
  struct Call {
    int rank = 0, number = 0;
    auto operator<=>(const Call&) const = default;
  };
  struct Message {
    Call send, send_done, receive, receive_done;
  };
  struct Collective {
    std::string kind;
    int root;
    std::vector<Call> calls;  // in the communicator's order
  };
  struct Request {
    int number;
    Call* completion_call;
  };

  int pick_below(int limit) { return static_cast<int>(random_() % limit); }
  Call add_call(int rank) { return {rank, ++calls_[rank]}; }
  void add_work(ThreadBuilder& thread);
  void add_message(const std::vector<int>& members, MpiArguments arguments);
  void add_ring_shift(const std::vector<int>& members, MpiArguments arguments);
  void add_collective(const std::vector<int>& members, MpiArguments arguments);
  void complete_requests(int rank, bool completes_all);
  void add_parallel_region(int rank);

  std::mt19937 random_;
  RandomOptions options_;
  std::map<int, int> calls_, requests_;
  std::map<int, std::vector<Request>> open_requests_;
  std::deque<Message> messages_;
  std::vector<Collective> collectives_;
};

}  // namespace kappa
