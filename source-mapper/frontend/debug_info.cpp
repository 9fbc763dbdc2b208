#include "source-mapper/frontend/debug_info.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>

namespace kappa::source_mapper {

namespace fs = std::filesystem;

namespace {

std::string get_attribute(Dwarf_Die& die, unsigned name) {
  Dwarf_Attribute attribute;
  const char* text = dwarf_formstring(dwarf_attr(&die, name, &attribute));
  return text != nullptr ? text : "";
}

fs::path resolve_path(Dwarf_Die& unit, const std::string& file) {
  return (fs::path{get_attribute(unit, DW_AT_comp_dir)} / file).lexically_normal();
}

bool is_older(const fs::path& file, const fs::path& reference_file) {
  std::error_code error;
  std::error_code other_error;
  return fs::last_write_time(file, error) <= fs::last_write_time(reference_file, other_error) &&
         !error && !other_error;
}

// The region that stands for a program has its path as its symbol.
std::optional<fs::path> find_program(const model::Trace& trace) {
  const std::set<std::string> names = get_program_names(trace);
  std::set<fs::path> paths;
  for (const model::Region& region : trace.regions) {
    if (region.symbol.starts_with('/') && names.contains(fs::path{region.symbol}.filename()))
      paths.insert(region.symbol);
  }
  std::error_code ignored;
  if (names.size() != 1 || paths.size() != 1 || !fs::is_regular_file(*paths.begin(), ignored) ||
      !is_older(*paths.begin(), trace.anchor_path))
    return std::nullopt;
  return *paths.begin();
}

}  // namespace

bool Producer::has_all_statements() const {
  return is_gcc && major_version >= 8 && !flags.empty() &&
         std::ranges::none_of(flags, [](const std::string& flag) {
           return flag == "-g1" || flag.starts_with("-gno-") || flag.starts_with("-flto") ||
                  flag.starts_with("-fno-var-tracking");
         });
}

struct DebugInfo::State {
  explicit State(SourceTree& tree) : tree{tree} {}
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() {
    dwarf_end(dwarf);
    if (descriptor >= 0) close(descriptor);
  }

  Dwarf_Die* find_unit(const std::string& unit) {
    std::vector<Dwarf_Die*> matches;
    for (Dwarf_Die& die : units_by_name[fs::path{unit}.filename()]) {
      if (tree.locate_file(resolve_path(die, get_attribute(die, DW_AT_name))) == std::vector{unit})
        matches.push_back(&die);
    }
    return matches.size() == 1 ? matches[0] : nullptr;
  }

  SourceTree& tree;
  fs::path program;
  int descriptor = -1;
  Dwarf* dwarf = nullptr;
  std::map<std::string, std::vector<Dwarf_Die>> units_by_name;  // by the last path component
  std::map<std::string, LinesByFile> lines_by_unit;
};

DebugInfo::DebugInfo(const model::Trace& trace, SourceTree& tree)
    : state_{std::make_unique<State>(tree)} {
  const std::optional<fs::path> program = find_program(trace);
  if (!program) return;
  state_->program = *program;
  state_->descriptor = open(program->c_str(), O_RDONLY | O_CLOEXEC);
  if (state_->descriptor >= 0) state_->dwarf = dwarf_begin(state_->descriptor, DWARF_C_READ);
  Dwarf_CU* unit = nullptr;
  Dwarf_Die die;
  while (dwarf_get_units(state_->dwarf, unit, &unit, nullptr, nullptr, &die, nullptr) == 0)
    state_->units_by_name[fs::path{get_attribute(die, DW_AT_name)}.filename()].push_back(die);
}

DebugInfo::~DebugInfo() = default;

// Such as "GNU C++17 12.2.0 -march=x86-64 -g -O2", or "Debian clang version 14.0.6".
std::optional<Producer> DebugInfo::find_producer(const std::string& unit) {
  Dwarf_Die* die = state_->find_unit(unit);
  const std::string text = die != nullptr ? get_attribute(*die, DW_AT_producer) : "";
  Producer producer{.is_gcc = text.starts_with("GNU C"),
                    .is_cxx = text.starts_with("GNU C++") || get_language(unit) == Language::cxx};
  if (!producer.is_gcc && !text.contains("clang version")) return std::nullopt;
  const std::vector<std::string> words = absl::StrSplit(text, ' ', absl::SkipEmpty());
  for (const std::string& word : words) {
    if (producer.major_version == 0)
      std::from_chars(word.data(), word.data() + word.size(), producer.major_version);
    if (producer.is_gcc && (word.starts_with('-') || !producer.flags.empty()))
      producer.flags.push_back(word);
  }
  return producer;
}

const LinesByFile& DebugInfo::get_lines(const std::string& unit) {
  const auto [entry, is_new] = state_->lines_by_unit.try_emplace(unit);
  Dwarf_Die* die = is_new ? state_->find_unit(unit) : nullptr;
  Dwarf_Lines* rows = nullptr;
  std::size_t row_count = 0;
  if (die == nullptr || dwarf_getsrclines(die, &rows, &row_count) != 0) return entry->second;
  std::map<std::string_view, std::set<int>> lines_by_name;
  for (std::size_t index = 0; index < row_count; ++index) {
    Dwarf_Line* row = dwarf_onesrcline(rows, index);
    const char* name = dwarf_linesrc(row, nullptr, nullptr);
    if (int line = 0; name != nullptr && dwarf_lineno(row, &line) == 0)
      lines_by_name[name].insert(line);
  }
  for (auto& [name, lines] : lines_by_name) {
    const fs::path compiled = resolve_path(*die, std::string{name});
    const std::vector<std::string>& files = state_->tree.locate_file(compiled);
    if (files.size() == 1 && is_older(compiled, state_->program) &&
        read_file(compiled) == state_->tree.get_text(files[0]))
      entry->second[files[0]].merge(lines);
  }
  return entry->second;
}

}  // namespace kappa::source_mapper
