// A thread's call tree, and the mapping from its stack to a node of that tree.
#pragma once

#include "recorder/preload/frame_rule.h"
#include "recorder/preload/modules.h"
#include "recorder/preload/system.h"

namespace kappa::recorder {

/// The start of call paths: the innermost parallel region or task, or the thread's root.
struct Anchor {
  std::uint32_t node = 0;
  Word limit = 0;  // unwinding stops at this stack address
};

/// Not thread-safe. Each Thread owns one.
class KAPPA_EXPORT CallPaths {
 public:
  static constexpr std::size_t max_nodes = std::size_t{1} << 19;

  /// Creates and maps the file `stem`.`thread_index`.thread, with disk blocks for
  /// `initial_buffer_words` of events. Returns false and sets errno on failure.
  bool create_file(std::string_view stem, std::uint32_t thread_index,
                   std::size_t initial_buffer_words);
  const char* get_path() const { return path_.c_str(); }
  std::byte* get_file_data() const { return file_.data(); }
  Node& operator[](std::uint32_t node) const { return nodes_[node]; }

  /// Returns the node for `call` and `address` under the stack that `registers` describes, adding
  /// nodes as needed. A cached stack costs two loads per frame.
  std::uint32_t find_call_node(Anchor anchor, Registers registers, Call call, Word address) {
    prepare_frame_cache();
    CachedFrame* frame = get_cached_frame(
        pack_halves(anchor.node, static_cast<std::uint32_t>(call) + 1) << 1 | 1, registers.pc);
    for (unsigned count = 1;
         count < max_frames && frame->rule.unwind_frame(registers, anchor.limit); ++count) {
      if (frame->caller == nullptr || frame->caller->pc != registers.pc) [[unlikely]] {
        frame->caller = get_cached_frame(reinterpret_cast<Word>(frame), registers.pc);
      }
      frame = frame->caller;
    }
    if (frame->node == 0 || nodes_[frame->node].address != address) [[unlikely]] {
      resolve_node(*frame, anchor.node, call, address);
    }
    return frame->node;
  }

  /// Returns the node of the instruction that a signal interrupted with `context`.
  std::uint32_t find_sample_node(Anchor anchor, const mcontext_t& context);
  /// Unwinds from `registers`, up to the stack address `limit`, to the first frame whose program
  /// counter is outside [begin, end).
  Registers unwind_past_range(Registers registers, Word limit, Word begin, Word end);
  /// Finds or adds a node in constant time. Nodes of unloaded modules never match.
  std::uint32_t get_child_node(std::uint32_t parent, Call call, Word address);

  /// Increments the visit count of `node` and of each ancestor that is not shared with `from`.
  /// Returns their lowest common ancestor.
  std::uint32_t count_visit(std::uint32_t from, std::uint32_t node) const {
    while (node != from) {
      if (nodes_[node].depth < nodes_[from].depth) {
        from = nodes_[from].parent;
      } else {
        ++nodes_[node].visits;
        node = nodes_[node].parent;
      }
    }
    return node;
  }

 private:
  static constexpr unsigned max_frames = 256;
  static constexpr std::size_t min_cached_frames = 1 << 10, max_cached_frames = 1 << 16;
  static constexpr int bucket_bits = 12;

  /// A stack frame, keyed by its program counter and its chain of callees.
  struct CachedFrame {
    Word pc;
    Word callee;          // address of the callee's entry, or an odd key if innermost
    CachedFrame* caller;  // the most recent caller
    CachedFrame* next_in_bucket;
    FrameRule rule;
    std::uint32_t node;  // of the stack whose outermost frame this is
  };

  CachedFrame* get_cached_frame(Word callee, Word pc) {
    CachedFrame*& bucket = buckets_[hash_word(callee + hash_word(pc)) >> (64 - bucket_bits)];
    for (CachedFrame* frame = bucket; frame != nullptr; frame = frame->next_in_bucket) {
      if (frame->pc == pc && frame->callee == callee) return frame;
    }
    return add_cached_frame(bucket, callee, pc);
  }
  CachedFrame* add_cached_frame(CachedFrame*& bucket, Word callee, Word pc);
  /// Ensures that the cache has capacity for one stack and holds no frame of an unloaded module.
  void prepare_frame_cache() {
    if (next_free_frame_ >= free_frame_limit_ ||
        unload_count_ != module_unload_count.load(std::memory_order_relaxed)) [[unlikely]] {
      clear_frame_cache();
    }
  }
  void clear_frame_cache();
  bool allocate_frame_cache(std::size_t capacity);
  std::uint32_t& get_node_bucket(std::uint32_t parent, Call call, Word address) const;
  bool rehash_nodes(std::size_t bucket_count);
  void resolve_node(CachedFrame& outermost, std::uint32_t anchor, Call call, Word address);
  std::uint32_t add_node(std::uint32_t parent, Call call, Word address);
  ThreadState& get_state() const { return *reinterpret_cast<ThreadState*>(file_.data()); }

  Node* nodes_ = nullptr;
  CachedFrame* next_free_frame_ = nullptr;
  CachedFrame* free_frame_limit_ = nullptr;  // `max_frames` before the end of `frames_`
  std::uint32_t unload_count_ = 0;
  std::span<CachedFrame> frames_;
  std::span<std::uint32_t> node_buckets_;  // a power of two
  GrowingFile file_;
  std::array<CachedFrame*, 1 << bucket_bits> buckets_;  // zero-initialised by mmap
  FixedString path_;
};

}  // namespace kappa::recorder
