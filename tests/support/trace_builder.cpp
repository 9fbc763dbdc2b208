#include "tests/support/trace_builder.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <stdexcept>
#include <utility>

namespace kappa {

ThreadBuilder::ThreadBuilder(TraceBuilder& builder, int rank, int thread)
    : builder_{builder}, rank_{rank}, thread_{thread} {}

ThreadBuilder& ThreadBuilder::add_blocking_action(std::function<bool()> action) {
  if (!is_stopped_) actions_.push_back(std::move(action));
  return *this;
}

ThreadBuilder& ThreadBuilder::add_action(const std::function<void()>& action) {
  return add_blocking_action([action] {
    action();
    return true;
  });
}

ThreadBuilder& ThreadBuilder::wait_until(const std::function<ReadyTime()>& ready) {
  return add_blocking_action([this, ready] {
    const ReadyTime ready_time = ready();
    now_ = std::max(now_, ready_time.value_or(now_));
    return ready_time || is_forced_;
  });
}

OTF2_TimeStamp ThreadBuilder::make_timestamp() {
  builder_.end_ = std::max(builder_.end_, now_);
  const OTF2_TimeStamp time = TraceBuilder::epoch + now_.count();
  return clock ? clock(time) : time;
}

void ThreadBuilder::write_enter(const std::string& region) {
  Visit visit{stack_.empty() ? std::vector<std::string>{} : visits[stack_.back()].path, now_, now_};
  visit.path.push_back(region);
  stack_.push_back(visits.size());
  visits.push_back(visit);
  OTF2_EvtWriter_Enter(writer_, nullptr, make_timestamp(),
                       builder_.get_archive().intern_region(region));
}

void ThreadBuilder::write_leave() {
  Visit& visit = visits[stack_.at(stack_.size() - 1)];
  stack_.pop_back();
  visit.leave_time = now_;
  OTF2_EvtWriter_Leave(writer_, nullptr, make_timestamp(),
                       builder_.get_archive().intern_region(visit.path.back()));
}

ThreadBuilder& ThreadBuilder::enter_region(const std::string& region) {
  return add_action([this, region] { write_enter(region); });
}

ThreadBuilder& ThreadBuilder::leave_region() {
  return add_action([this] { write_leave(); });
}

ThreadBuilder& ThreadBuilder::finish_call() {
  return add_compute(builder_.options_.call_cost).leave_region();
}

ThreadBuilder& ThreadBuilder::add_compute(Duration duration) {
  return add_action([this, duration] { now_ += duration; });
}

ThreadBuilder& ThreadBuilder::add_compute(const std::string& region, Duration duration) {
  return enter_region(region).add_compute(duration).leave_region();
}

ThreadBuilder& ThreadBuilder::add_records(const Record& record) {
  return add_action([this, record] { record(writer_, make_timestamp()); });
}

ThreadBuilder& ThreadBuilder::stop_recording() {
  is_stopped_ = true;
  return *this;
}

TraceBuilder::TraceBuilder(int rank_count, TraceBuilderOptions options)
    : rank_count_{rank_count}, options_{options} {
  archive_ = std::make_unique<ArchiveWriter>(directory_.get_path(), rank_count);
  archive_->has_mpi = options.mpi;
  options_.init_and_finalize &= options.mpi;
  members_[ArchiveWriter::world].resize(rank_count);
  std::iota(members_[ArchiveWriter::world].begin(), members_[ArchiveWriter::world].end(), 0);
  for (int number = 0; number < rank_count; ++number) {
    if (options_.main) get_rank(number).enter_region("main");
    if (options_.init_and_finalize) get_rank(number).enter_region("MPI_Init").finish_call();
  }
}

ThreadBuilder& TraceBuilder::get_thread(int rank, int thread) {
  return threads_.try_emplace({rank, thread}, *this, rank, thread).first->second;
}

OTF2_CommRef TraceBuilder::add_communicator(const std::vector<int>& members,
                                            const std::vector<int>& other_side) {
  const OTF2_CommRef comm = archive_->add_communicator({members.begin(), members.end()},
                                                       {other_side.begin(), other_side.end()});
  members_[comm] = members;
  members_[comm].insert(members_[comm].end(), other_side.begin(), other_side.end());
  if (!other_side.empty()) first_sides_[comm] = members.size();
  return comm;
}

std::uint32_t TraceBuilder::to_communicator_rank(OTF2_CommRef comm, int rank) const {
  if (comm == ArchiveWriter::self) return 0;
  const std::vector<int>& members = members_.at(comm);
  const std::size_t position = std::ranges::find(members, rank) - members.begin();
  const std::size_t first_side_size = first_sides_.contains(comm) ? first_sides_.at(comm) : 0;
  return position >= first_side_size ? position - first_side_size : position;
}

// The thread that is furthest behind goes first, so wildcards, locks and tasks are first come,
// first served.
bool TraceBuilder::run_next_action(bool is_forced) {
  std::vector<ThreadBuilder*> order;
  for (auto& [thread_key, thread] : threads_) {
    if (thread.is_started_ && !thread.actions_.empty()) order.push_back(&thread);
  }
  // The thread with the fewest actions is most likely blocked only by the others, so it is forced
  // last.
  std::ranges::stable_sort(order, [&](const ThreadBuilder* left, const ThreadBuilder* right) {
    return is_forced ? left->actions_.size() > right->actions_.size() : left->now_ < right->now_;
  });
  for (ThreadBuilder* thread : order) {
    thread->is_forced_ = is_forced;
    if (thread->actions_.front()()) {
      thread->actions_.pop_front();
      return true;
    }
    if (std::exchange(has_progressed_, false)) return true;
  }
  return false;
}

std::filesystem::path TraceBuilder::write_archive() {
  if (!event_count_) {
    for (int number = 0; number < rank_count_; ++number) {
      if (options_.init_and_finalize) get_rank(number).add_synchronizing_call("MPI_Finalize");
      if (options_.main) get_rank(number).leave_region();
    }
    for (auto& [thread_key, thread] : threads_)
      thread.writer_ = archive_->open_location(thread.get_location_ref(), thread.type);
    while (run_next_action(false) || run_next_action(true)) {
    }
    for (auto& [thread_key, thread] : threads_) archive_->close_location(thread.get_location_ref());
    event_count_ = archive_->finish_archive(epoch, epoch + end_.count());
  }
  return directory_.get_path() / "traces.otf2";
}

Duration TraceBuilder::get_duration() {
  write_archive();
  return end_;
}

std::uint64_t TraceBuilder::get_event_count() {
  write_archive();
  return *event_count_;
}

}  // namespace kappa
