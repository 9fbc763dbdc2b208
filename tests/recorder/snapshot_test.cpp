#include <doctest/doctest.h>

#include "recorder/archive/records.h"
#include "tests/source-mapper/scratch_directory.h"

namespace kappa::recorder {
namespace {

/// Returns the snapshot of a process with one thread, whose root node has `request` visits.
std::string make_snapshot(Word request) {
  std::string bytes;
  const auto append_value = [&](const auto& value) {
    bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
  };
  append_value(ProcessState{.thread_count = 1, .request = request});
  append_value(Word{0});
  append_value(ThreadState{});
  append_value(Node{.visits = request});
  append_value(compute_checksum(bytes));
  return bytes;
}

TEST_CASE("a snapshot that is read while it is overwritten is consistent or rejected") {
  const source_mapper::ScratchDirectory directory;
  const std::string old_snapshot = make_snapshot(1);
  const std::string new_snapshot = make_snapshot(2);
  const auto write_and_read = [&](const std::string& bytes) {
    directory.write_file("snapshot", bytes);
    return read_snapshot(directory.path / "snapshot");
  };
  CHECK(write_and_read(new_snapshot).value_or(ProcessImage{}).state.request == 2);
  int rejected_count = 0;
  for (std::size_t written_size = 0; written_size < new_snapshot.size(); written_size += 64) {
    CAPTURE(written_size);
    CHECK_FALSE(write_and_read(new_snapshot.substr(0, written_size)).has_value());
    const auto image =
        write_and_read(new_snapshot.substr(0, written_size) + old_snapshot.substr(written_size));
    if (image) CHECK(image->threads.at(0).nodes.at(0).visits == image->state.request);
    rejected_count += image ? 0 : 1;
  }
  CHECK(rejected_count > 0);
}

}  // namespace
}  // namespace kappa::recorder
