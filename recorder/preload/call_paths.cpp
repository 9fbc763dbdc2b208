#include "recorder/preload/call_paths.h"

#include <new>
#include <utility>

namespace kappa::recorder {
namespace {

// Reserved so that each Call can still get a node under the root when the tree is full.
constexpr std::size_t reserved_node_count = std::size(call_table);

constexpr std::size_t get_file_size(std::size_t node_count) {
  return nodes_offset + node_count * sizeof(Node);
}

}  // namespace

bool CallPaths::create_file(std::string_view stem, std::uint32_t thread_index,
                            std::size_t initial_buffer_words) {
  path_.assign({stem, ".", DecimalString{thread_index}, ".thread"});
  errno = ENOMEM;
  if (!allocate_frame_cache(min_cached_frames) || !rehash_nodes(1024) ||
      !file_.create_file(path_.c_str(), get_file_size(reserved_node_count + 256),
                         get_file_size(max_nodes),
                         {buffer_offset + initial_buffer_words * sizeof(Word), nodes_offset})) {
    release_memory(frames_.data(), frames_.size_bytes());
    release_memory(node_buckets_.data(), node_buckets_.size_bytes());
    return false;
  }
  new (file_.data()) ThreadState{};
  nodes_ = reinterpret_cast<Node*>(file_.data() + nodes_offset);
  return true;
}

bool CallPaths::allocate_frame_cache(std::size_t capacity) {
  auto* const frames = static_cast<CachedFrame*>(reserve_memory(capacity * sizeof(CachedFrame)));
  if (frames == nullptr) return false;
  release_memory(frames_.data(), frames_.size_bytes());
  frames_ = {frames, capacity};
  next_free_frame_ = frames;
  free_frame_limit_ = frames + capacity - max_frames;
  return true;
}

CallPaths::CachedFrame* CallPaths::add_cached_frame(CachedFrame*& bucket, Word callee, Word pc) {
  *next_free_frame_ = {pc, callee, nullptr, bucket, find_frame_rule(pc), 0};
  return bucket = next_free_frame_++;
}

void CallPaths::clear_frame_cache() {
  unload_count_ = module_unload_count;
  if (next_free_frame_ >= free_frame_limit_ && frames_.size() < max_cached_frames)
    allocate_frame_cache(4 * frames_.size());
  buckets_.fill(nullptr);
  next_free_frame_ = frames_.data();
}

void CallPaths::resolve_node(CachedFrame& outermost, std::uint32_t anchor, Call call,
                             Word address) {
  std::uint32_t node = anchor;
  for (Word link = reinterpret_cast<Word>(&outermost); (link & 1) == 0;) {
    const CachedFrame& frame = *reinterpret_cast<const CachedFrame*>(link);
    node = get_child_node(node, Call::frame, frame.pc);
    link = frame.callee;
  }
  outermost.node = get_child_node(node, call, address);
}

std::uint32_t CallPaths::find_sample_node(Anchor anchor, const mcontext_t& context) {
  std::array<Word, max_frames> frames;
  std::size_t count = unwind_context(context, anchor.limit, frames);
  std::uint32_t node = anchor.node;
  while (count > 0) node = get_child_node(node, Call::frame, frames[--count]);
  return node;
}

Registers CallPaths::unwind_past_range(Registers registers, Word limit, Word begin, Word end) {
  while (registers.pc >= begin && registers.pc < end) {
    prepare_frame_cache();
    if (!get_cached_frame(1, registers.pc)->rule.unwind_frame(registers, limit)) break;
  }
  return registers;
}

std::uint32_t& CallPaths::get_node_bucket(std::uint32_t parent, Call call, Word address) const {
  const Word hash =
      hash_word(hash_word(address) + pack_halves(parent, static_cast<std::uint32_t>(call)));
  return node_buckets_[get_high_half(hash) & (node_buckets_.size() - 1)];
}

bool CallPaths::rehash_nodes(std::size_t bucket_count) {
  auto* const buckets =
      static_cast<std::uint32_t*>(reserve_memory(bucket_count * sizeof(std::uint32_t)));
  if (buckets == nullptr) return false;
  release_memory(node_buckets_.data(), node_buckets_.size_bytes());
  node_buckets_ = {buckets, bucket_count};
  for (std::uint32_t index = 1; nodes_ != nullptr && index < get_state().node_count; ++index) {
    Node& node = nodes_[index];
    node.next_in_bucket =
        std::exchange(get_node_bucket(node.parent, node.call, node.address), index);
  }
  return true;
}

std::uint32_t CallPaths::get_child_node(std::uint32_t parent, Call call, Word address) {
  for (std::uint32_t index = get_node_bucket(parent, call, address); index != 0;
       index = nodes_[index].next_in_bucket) {
    const Node& node = nodes_[index];
    if (node.address == address && node.parent == parent && node.call == call &&
        (node.module == 0 || is_module_loaded(node.module) ||
         find_module(address) == node.module)) {
      return index;
    }
  }
  const ErrnoGuard errno_guard;
  const bool is_fallback_node = parent == 0 && address == 0 && call != Call::frame;
  if (is_fallback_node || (nodes_[parent].depth < UINT16_MAX &&
                           file_.reserve(path_.c_str(), get_file_size(get_state().node_count +
                                                                      reserved_node_count + 1)))) {
    return add_node(parent, call, address);
  }
  return call == Call::frame ? parent : get_child_node(0, call, 0);
}

std::uint32_t CallPaths::add_node(std::uint32_t parent, Call call, Word address) {
  nodes_ = reinterpret_cast<Node*>(file_.data() + nodes_offset);
  const std::uint32_t node = get_state().node_count;
  if (node > node_buckets_.size()) rehash_nodes(4 * node_buckets_.size());
  nodes_[node] = {.address = address,
                  .parent = parent,
                  .module = address != 0 && call != Call::marked ? find_module(address) : 0,
                  .next_in_bucket = std::exchange(get_node_bucket(parent, call, address), node),
                  .call = call,
                  .depth = static_cast<std::uint16_t>(nodes_[parent].depth + 1)};
  std::atomic_ref{get_state().node_count}.store(node + 1, std::memory_order_release);
  return node;
}

}  // namespace kappa::recorder
