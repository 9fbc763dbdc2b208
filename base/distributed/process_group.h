// The processes that share one analysis. Without mpirun there is one.
#pragma once

#include <cstring>
#include <memory>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

namespace kappa::base {

using Bytes = std::string;

/// Carries batches of bytes between the processes. The MPI implementation is a module that is
/// loaded on demand.
class Transport {
 public:
  virtual ~Transport() = default;
  virtual unsigned size() const = 0;
  virtual unsigned get_rank() const = 0;
  /// All-gather: returns the `batch` of each process, by rank. Collective.
  virtual std::vector<Bytes> gather_batches(const Bytes& batch) = 0;
  /// All-to-all: sends `batches[i]` to process i, and returns one batch from each. Collective.
  virtual std::vector<Bytes> exchange_batches(const std::vector<Bytes>& batches) = 0;
};

/// Appends the bytes of `record` to `batch`.
template <class Record>
void pack_record(Bytes& batch, const Record& record) {
  static_assert(std::is_trivially_copyable_v<Record>);
  batch.append(reinterpret_cast<const char*>(&record), sizeof record);
}

/// Removes a record from the front of `batch`, and returns it.
template <class Record>
Record unpack_record(std::string_view& batch) {
  Record record;
  std::memcpy(static_cast<void*>(&record), batch.data(), sizeof record);
  batch.remove_prefix(sizeof record);
  return record;
}

/// Appends the size and the elements of `records`, a vector or a string, to `batch`.
void pack_records(Bytes& batch, const auto& records) {
  pack_record(batch, records.size());
  for (const auto& record : records) pack_record(batch, record);
}

/// The inverse of `pack_records`.
template <class Records>
Records unpack_records(std::string_view& batch) {
  Records records;
  records.resize(unpack_record<std::size_t>(batch));
  for (auto& record : records) record = unpack_record<typename Records::value_type>(batch);
  return records;
}

/// A copyable handle on the processes; by default, only this one. The methods from `gather_batches`
/// on are collective: all processes call them in the same order, from one thread at a time. They
/// throw SharedFailure if another process has called `broadcast_failure`.
class ProcessGroup {
 public:
  ProcessGroup() = default;
  explicit ProcessGroup(Transport& transport)
      : transport_{&transport}, size_{transport.size()}, rank_{transport.get_rank()} {}

  unsigned size() const { return size_; }
  unsigned get_rank() const { return rank_; }
  bool is_single_process() const { return size_ == 1; }
  /// Returns the process that owns `rank` of the traced run's `rank_count`. Each owns a block of
  /// consecutive ranks.
  unsigned get_owner(std::size_t rank, std::size_t rank_count) const {
    return static_cast<unsigned>(rank * size_ / rank_count);
  }

  /// All-gather: returns the `batch` of each process, by rank.
  std::vector<Bytes> gather_batches(Bytes batch) const;
  /// Barrier: returns when all processes have called it.
  void synchronize_processes() const { gather_batches({}); }
  /// All-to-all: sends `batches[i]` to process i, and returns one batch from each.
  std::vector<Bytes> exchange_batches(std::vector<Bytes> batches) const;
  /// Replaces this process's next collective, whichever that is, and makes the others throw
  /// `message`.
  void broadcast_failure(const std::string& message) const;

  /// Returns the `local` records of all processes, concatenated in rank order.
  template <class Record>
  std::vector<Record> gather_records(std::vector<Record> local) const {
    if (is_single_process()) return local;
    Bytes batch;
    for (const Record& record : local) pack_record(batch, record);
    local.clear();
    for (const Bytes& received : gather_batches(std::move(batch))) {
      for (std::string_view remaining = received; !remaining.empty();)
        local.push_back(unpack_record<Record>(remaining));
    }
    return local;
  }
  /// As `gather_records`, for the concatenation of `parts`.
  template <class Record>
  std::vector<Record> gather_parts(const std::vector<std::vector<Record>>& parts) const {
    std::vector<Record> local;
    for (const auto& part : parts) local.append_range(part);
    return gather_records(std::move(local));
  }
  /// All-reduce: folds the `local` values in rank order, so `combine` need not be commutative or
  /// associative, and all processes get the same result.
  template <class Value, class Combine>
  Value reduce_value(const Value& local, Combine combine) const {
    if (is_single_process()) return local;
    struct Operand {
      Value value;
    };
    const std::vector<Operand> operands = gather_records(std::vector<Operand>{{local}});
    Value result = operands[0].value;
    for (std::size_t operand_index = 1; operand_index < operands.size(); ++operand_index)
      result = combine(result, operands[operand_index].value);
    return result;
  }

 private:
  Transport* transport_ = nullptr;
  unsigned size_ = 1;
  unsigned rank_ = 0;
};

}  // namespace kappa::base
