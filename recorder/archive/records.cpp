#include "recorder/archive/records.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <sstream>
#include <unordered_map>
#include <utility>

#include "recorder/archive/format_v1.h"
#include "recorder/format/call_ids.h"

namespace kappa::recorder {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t max_items = std::size_t{1} << 24;

template <class Value>
bool read_values(std::istream& in, Value* values, std::size_t count = 1) {
  return static_cast<bool>(in.read(reinterpret_cast<char*>(values),
                                   static_cast<std::streamsize>(count * sizeof(Value))));
}

template <class Value>
bool read_vector(std::istream& in, std::vector<Value>& values, std::size_t count) {
  if (count == 0 || count > max_items) return false;
  values.resize(count);
  return read_values(in, values.data(), count);
}

/// Reads a ProcessState of either format version, and leaves `in` at the definitions.
std::optional<ProcessState> read_state(std::istream& in) {
  ProcessState state;
  auto* const bytes = reinterpret_cast<char*>(&state);
  if (!read_values(in, bytes, v1::process_state_size)) return std::nullopt;
  if (state.magic == v1::format_magic) return state;
  if (state.magic != format_magic ||
      !read_values(in, bytes + v1::process_state_size, sizeof state - v1::process_state_size)) {
    return std::nullopt;
  }
  if (!state.exited && state.heartbeat.steady_ns > state.last_clocks.steady_ns) {
    state.last_clocks = state.heartbeat;
  }
  return state;
}

/// Returns the current Call for each id of the list `ids`. An unknown id becomes Call::blocked,
/// whose time goes to the caller.
std::vector<Call> translate_call_ids(std::string_view ids) {
  static const auto calls_by_id = [] {
    std::unordered_map<std::string_view, Call> calls;
    for (const auto [index, id] : std::views::split(call_ids, ' ') | std::views::enumerate) {
      if (!id.empty()) calls.emplace(std::string_view{id}, static_cast<Call>(index));
    }
    return calls;
  }();
  std::vector<Call> calls;
  for (const auto id : std::views::split(ids, ' ')) {
    if (id.empty()) continue;
    const auto match = calls_by_id.find(std::string_view{id});
    calls.push_back(match != calls_by_id.end() ? match->second : Call::blocked);
  }
  return calls;
}

std::vector<Call> read_call_table(const ProcessImage& process) {
  if (process.state.magic == v1::format_magic) return translate_call_ids(v1::get_call_ids());
  const std::vector<std::uint32_t> refs = process.find_refs(DefinitionKind::call_ids);
  return translate_call_ids(refs.empty() ? call_ids : process.get_bytes(refs.front()));
}

std::optional<ProcessImage> read_process_header(std::istream& in, const fs::path& file) {
  const std::optional<ProcessState> state = read_state(in);
  if (!state) return std::nullopt;
  ProcessImage process{.path_stem = fs::path{file}.replace_extension(), .state = *state};
  if (!read_vector(in, process.definitions, state->definition_words)) return std::nullopt;
  return process;
}

bool read_nodes(std::istream& in, const ProcessState& process, std::span<const Call> calls,
                ThreadImage& thread) {
  if (!read_vector(in, thread.nodes, thread.state.node_count)) return false;
  for (std::size_t index = 1; index < thread.nodes.size(); ++index) {
    Node& node = thread.nodes[index];
    if (node.parent >= index || std::to_underlying(node.call) >= calls.size()) return false;
    node.call = calls[std::to_underlying(node.call)];
    if (process.magic == v1::format_magic) node.module = 0;
  }
  ThreadPosition& position = thread.state.position;
  const auto is_valid_node = [&](std::uint32_t node) { return node < thread.nodes.size(); };
  if (position.depth > max_scopes || position.wait_target_count > max_wait_targets ||
      !is_valid_node(position.node) ||
      !std::all_of(position.scopes.begin(), position.scopes.begin() + position.depth,
                   is_valid_node)) {
    position = {};
  }
  return true;
}

fs::path get_thread_file(const ProcessImage& process, std::size_t thread,
                         std::string_view extension) {
  return fmt::format("{}.{}.{}", process.path_stem.string(), thread, extension);
}

}  // namespace

std::string_view ProcessImage::get_bytes(std::uint32_t ref) const {
  if (ref == 0 || ref >= definitions.size()) return {};
  const std::size_t available_bytes = (definitions.size() - ref - 1) * sizeof(Word);
  return {reinterpret_cast<const char*>(definitions.data() + ref + 1),
          std::min<std::size_t>(available_bytes, get_high_half(definitions[ref]))};
}

std::span<const std::uint32_t> ProcessImage::get_numbers(std::uint32_t ref) const {
  const std::string_view payload = get_bytes(ref);
  return {reinterpret_cast<const std::uint32_t*>(payload.data()),
          payload.size() / sizeof(std::uint32_t)};
}

std::vector<std::uint32_t> ProcessImage::find_refs(DefinitionKind kind) const {
  std::vector<std::uint32_t> refs;
  for (std::uint32_t ref = 1; ref < definitions.size();
       ref += 1 + (get_bytes(ref).size() + 7) / 8) {
    if (get_low_half(definitions[ref]) == static_cast<std::uint32_t>(kind)) refs.push_back(ref);
  }
  return refs;
}

std::span<const std::uint32_t> ProcessImage::get_peers(std::uint32_t communicator) const {
  const auto definition = get_header<CommunicatorDefinition>(communicator);
  return get_numbers(definition.remote_group != 0 ? definition.remote_group : definition.group);
}

std::vector<std::uint32_t> ProcessImage::get_members(std::uint32_t communicator) const {
  const auto definition = get_header<CommunicatorDefinition>(communicator);
  std::vector<std::uint32_t> ranks;
  for (const std::uint32_t group : {definition.group, definition.remote_group}) {
    ranks.insert(ranks.end(), get_numbers(group).begin(), get_numbers(group).end());
  }
  return ranks;
}

double ProcessImage::to_seconds(double ticks) const {
  return ticks * 1e-9 *
         static_cast<double>(state.last_clocks.steady_ns - state.start_clocks.steady_ns) /
         static_cast<double>(std::max<Word>(1, state.last_clocks.ticks - state.start_clocks.ticks));
}

std::optional<ProcessState> read_process_state(const fs::path& file) {
  std::ifstream in{file, std::ios::binary};
  return read_state(in);
}

std::optional<ProcessImage> read_process(const fs::path& file) {
  std::ifstream in{file, std::ios::binary};
  std::optional<ProcessImage> process = read_process_header(in, file);
  if (!process) return std::nullopt;
  const std::vector<Call> calls = read_call_table(*process);
  for (std::size_t index = 0; index < process->state.thread_count; ++index) {
    ThreadImage& thread = process->threads.emplace_back();
    std::ifstream state{get_thread_file(*process, index, "thread"), std::ios::binary};
    if (!read_values(state, &thread.state) ||
        !read_nodes(state.seekg(nodes_offset), process->state, calls, thread)) {
      return std::nullopt;
    }
  }
  return process;
}

std::optional<ProcessImage> read_snapshot(const fs::path& file) {
  std::ifstream snapshot_file{file, std::ios::binary | std::ios::ate};
  const std::streamoff size = snapshot_file.tellg() - std::streamoff{sizeof(Word)};
  if (!snapshot_file || size < 0) return std::nullopt;
  std::string bytes(size, '\0');
  Word stored_checksum = 0;
  if (!read_values(snapshot_file.seekg(0), bytes.data(), bytes.size()) ||
      !read_values(snapshot_file, &stored_checksum) || stored_checksum != compute_checksum(bytes)) {
    return std::nullopt;
  }
  std::istringstream in{std::move(bytes)};
  std::optional<ProcessImage> process = read_process_header(in, file);
  if (!process) return std::nullopt;
  const std::vector<Call> calls = read_call_table(*process);
  for (std::size_t index = 0; index < process->state.thread_count; ++index) {
    ThreadImage& thread = process->threads.emplace_back();
    if (!read_values(in, &thread.state) || !read_nodes(in, process->state, calls, thread))
      return std::nullopt;
  }
  return process;
}

std::vector<fs::path> list_files(const fs::path& directory, std::string_view extension) {
  std::vector<fs::path> files;
  std::error_code error;
  for (fs::directory_iterator entry{directory, error}; !error && entry != end(entry);
       entry.increment(error)) {
    if (entry->path().native().ends_with(extension)) files.push_back(entry->path());
  }
  std::ranges::sort(files);
  return files;
}

EventReader::EventReader(const ProcessImage& process, std::size_t thread)
    : block_(buffer_words), next_{block_.data()}, end_{next_} {
  const ThreadState& state = process.threads[thread].state;
  sources_[0] = {std::ifstream{get_thread_file(process, thread, "events"), std::ios::binary},
                 state.flushed_word_count};
  sources_[1] = {std::ifstream{get_thread_file(process, thread, "thread"), std::ios::binary},
                 std::min<Word>(state.written_word_count - state.flushed_word_count, buffer_words)};
  sources_[1].file.seekg(buffer_offset);
  if (process.state.magic == v1::format_magic) v1_kinds_ = v1::get_event_kinds();
}

void EventReader::translate_kind() {
  const std::size_t kind = std::to_underlying(Event{next_}.get_kind());
  if (kind >= v1_kinds_.size()) {
    end_ = next_;
    sources_[0].words = sources_[1].words = 0;
    return;
  }
  *next_ = *next_ - kind + std::to_underlying(v1_kinds_[kind]);
}

void EventReader::refill_buffer() {
  Word* end = std::copy(next_, end_, block_.data());
  for (Source& source : sources_) {
    const Word word_count = std::min<Word>(source.words, block_.data() + block_.size() - end);
    if (word_count == 0) continue;
    if (!read_values(source.file, end, word_count)) {  // what follows a gap cannot be read
      const std::size_t whole_words = source.file.gcount() / sizeof(Word);
      end += whole_words;
      sources_[0].words = sources_[1].words = 0;
      break;
    }
    end += word_count;
    source.words -= word_count;
  }
  next_ = block_.data();
  end_ = end;
}

}  // namespace kappa::recorder
