// kappa-generate: writes a large trace of a given shape. The same arguments give the same events.
#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <stdexcept>

#include "benchmarks/shapes.h"

namespace kappa {
namespace {

struct NamedShape {
  std::string_view name;
  SimulatedRun::Shape shape;
  bool is_threaded;
  std::string_view description;
};

constexpr NamedShape shapes[] = {
    {"halo", simulate_halo, false, "non-blocking exchange on a periodic grid"},
    {"collectives", simulate_collectives, false, "five kinds of blocking collective"},
    {"master-worker", simulate_master_worker, false, "items handed out on demand"},
    {"pipeline", simulate_pipeline, false, "blocks passed down a line of ranks"},
    {"openmp", simulate_openmp, true, "a loop, a critical section and barriers"},
    {"tasks", simulate_tasks, true, "one thread creates tasks for its team"},
    {"recursion", simulate_recursion, false, "a message at each of 5,000 levels"},
    {"call-paths", simulate_call_paths, false, "100,000 call paths"},
    {"waitall", simulate_huge_waitall, false, "all messages completed by one MPI_Waitall"},
    {"out-of-order", simulate_out_of_order, false, "a tag for each message, received in reverse"},
    {"unmatched", simulate_unmatched, false, "half of the messages are never received"},
    {"all-to-all", simulate_all_to_all, false, "a message between every two ranks"},
    {"communicators", simulate_communicators, false, "collectives on 5,000 communicators"},
};

std::uint64_t parse_count(std::string_view text, std::uint64_t min_value, std::uint64_t max_value) {
  std::uint64_t value = 0;
  const std::string_view unit{std::from_chars(text.begin(), text.end(), value).ptr, text.end()};
  const std::uint64_t factor = unit == "M" ? 1'000'000 : unit == "k" ? 1'000 : unit.empty() ? 1 : 0;
  if (value > max_value || value * factor < min_value || value * factor > max_value) {
    throw std::runtime_error{
        fmt::format("'{}' is not a number from {} to {}", text, min_value, max_value)};
  }
  return value * factor;
}

int generate_trace(const std::vector<std::string_view>& arguments) {
  const auto* selected =
      std::ranges::find(shapes, arguments.empty() ? "" : arguments[0], &NamedShape::name);
  if (arguments.size() != 4 || selected == std::end(shapes)) {
    fmt::print(stderr,
               "usage: kappa-generate SHAPE RANKS[xTHREADS] EVENTS DIRECTORY\n"
               "       kappa-generate halo 64 30M /tmp/halo\n\n");
    for (const NamedShape& shape : shapes)
      fmt::print(stderr, "  {:15}{}\n", shape.name, shape.description);
    return 2;
  }
  const std::filesystem::path directory = arguments[3];
  if (exists(directory / "traces"))
    throw std::runtime_error{directory.string() + " already holds a trace"};
  const std::size_t separator =
      selected->is_threaded ? arguments[1].find('x') : std::string_view::npos;
  const auto rank_count = static_cast<std::uint32_t>(
      parse_count(arguments[1].substr(0, separator), selected->is_threaded ? 1 : 2, 1'000'000));
  const auto thread_count = static_cast<std::uint32_t>(
      separator != std::string_view::npos ? parse_count(arguments[1].substr(separator + 1), 1, 1024)
      : selected->is_threaded             ? 4
                                          : 1);
  SimulatedRun run{directory,
                   {rank_count, thread_count, parse_count(arguments[2], 1, 10'000'000'000)}};
  fmt::print("{}\n", run.write_archive(selected->shape));
  return 0;
}

}  // namespace
}  // namespace kappa

int main(int argc, char** argv) {
  try {
    return kappa::generate_trace({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    fmt::print(stderr, "kappa-generate: {}\n", error.what());
    return 2;
  }
}
