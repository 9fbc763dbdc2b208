#include "recorder/counter_names.h"

#include <fmt/format.h>

#include <charconv>

#include "base/input_error.h"
#include "recorder/format/open_counter.h"

namespace kappa::recorder {
namespace {

struct NamedCounter {
  std::string_view name;  // as in perf
  std::string_view papi_name;
  std::uint32_t type;
  Word config;
};

constexpr Word read_misses = PERF_COUNT_HW_CACHE_OP_READ << 8 | PERF_COUNT_HW_CACHE_RESULT_MISS
                                                                    << 16;

constexpr NamedCounter named_counters[] = {
    {"cycles", "PAPI_TOT_CYC", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES},
    {"instructions", "PAPI_TOT_INS", PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS},
    {"ref-cycles", "PAPI_REF_CYC", PERF_TYPE_HARDWARE, PERF_COUNT_HW_REF_CPU_CYCLES},
    {"cache-references", "", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_REFERENCES},
    {"cache-misses", "", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES},
    {"branches", "PAPI_BR_INS", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS},
    {"branch-misses", "PAPI_BR_MSP", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES},
    {"stalled-cycles-frontend", "", PERF_TYPE_HARDWARE, PERF_COUNT_HW_STALLED_CYCLES_FRONTEND},
    {"stalled-cycles-backend", "", PERF_TYPE_HARDWARE, PERF_COUNT_HW_STALLED_CYCLES_BACKEND},
    {"L1-dcache-load-misses", "", PERF_TYPE_HW_CACHE, PERF_COUNT_HW_CACHE_L1D | read_misses},
    {"LLC-load-misses", "", PERF_TYPE_HW_CACHE, PERF_COUNT_HW_CACHE_LL | read_misses},
    {"dTLB-load-misses", "", PERF_TYPE_HW_CACHE, PERF_COUNT_HW_CACHE_DTLB | read_misses},
    {"task-clock", "", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK},
    {"cpu-clock", "", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK},
    {"page-faults", "", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS},
    {"minor-faults", "", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MIN},
    {"major-faults", "", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MAJ},
    {"context-switches", "", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES},
    {"cpu-migrations", "", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_MIGRATIONS},
};

CounterSetting parse_counter_name(std::string_view name) {
  CounterSetting setting{.type = PERF_TYPE_RAW};
  std::vector<std::string_view> known_names;
  for (const NamedCounter& counter : named_counters) {
    known_names.push_back(counter.name);
    if (name.empty() || (name != counter.name && name != counter.papi_name)) continue;
    setting = {{}, counter.type, counter.config};
    counter.name.copy(setting.name.data(), setting.name.size() - 1);
    return setting;
  }
  if (name.starts_with('r')) {
    const auto [end, error] = std::from_chars(name.begin() + 1, name.end(), setting.config, 16);
    name.copy(setting.name.data(), setting.name.size() - 1);
    if (error == std::errc{} && end == name.end()) return setting;
  }
  throw base::InputError{
      fmt::format("unknown counter '{}'. The counters are {}, and rNNNN for a raw event.", name,
                  fmt::join(known_names, ", "))};
}

}  // namespace

std::vector<std::string> choose_counters(const std::vector<std::string>& names,
                                         Settings& settings) {
  if (names.size() > max_counters) {
    throw base::InputError{
        fmt::format("at most {} counters can be recorded in one run", max_counters)};
  }
  std::vector<std::string> unsupported_names;
  for (const std::string& name : names) {
    const CounterSetting counter = parse_counter_name(name);
    if (const int descriptor = open_counter(counter, -1); descriptor >= 0) {
      close(descriptor);
      settings.counters[settings.counter_count++] = counter;
    } else {
      unsupported_names.push_back(name);
    }
  }
  return unsupported_names;
}

}  // namespace kappa::recorder
