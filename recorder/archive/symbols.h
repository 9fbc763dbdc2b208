// Resolves the addresses of a thread's nodes to source functions and lines.
#pragma once

#include <map>
#include <mutex>
#include <set>
#include <tuple>

#include "recorder/archive/binary.h"
#include "recorder/archive/binary_locator.h"
#include "recorder/archive/records.h"

namespace kappa::recorder {

/// One element of a call path. `function` and `site` are interned, so pointers can be compared.
struct PathStep {
  const Function* function = nullptr;
  Call call = Call::frame;
  const SourceLine* site = nullptr;  // where it was called from, if known
  std::uint32_t node = 0;            // the frame or call that it was found in
};

/// A node's path from the innermost parallel region or task, or from the thread's start.
struct SymbolizedPath {
  std::vector<PathStep> frames;
  std::optional<PathStep> call_step;  // the call or construct itself; none for a sample or a sleep
  bool is_call_last_frame = false;    // an instrumented function, which unwinding finds too
  const SourceLine* last_line = nullptr;  // within the last frame
};

/// Thread-safe. It reads each binary once, for all processes.
class Symbolizer {
 public:
  Symbolizer();
  ~Symbolizer();

  /// A binary, and the address range at which one process has loaded it.
  struct Module;
  struct Mapping {
    ModuleDefinition extent;
    Module* module;
  };
  using Mappings = std::vector<Mapping>;
  /// Returns the modules of `process`, indexed by module id minus 1.
  Mappings get_mappings(const ProcessImage& process);

  /// Returns the deleted or replaced binaries of `process` that `symbolize_path` has needed.
  std::set<std::string> find_missing_binaries(const ProcessImage& process);

  /// Returns the call path of `node` in `thread`. `mappings` is the result of
  /// `get_mappings(process)`.
  SymbolizedPath symbolize_path(const ProcessImage& process, const Mappings& mappings,
                                const ThreadImage& thread, std::uint32_t node);

 private:
  struct ResolvedFrame {
    const Function* function;
    const SourceLine* line;
    bool is_system_code;  // in a system header, so attributed to the calling line
  };
  /// The callee of a call: a function, or else a recorded routine.
  struct Target {
    const Function* function = nullptr;
    Call call = Call::frame;
  };
  using FrameChain = std::vector<ResolvedFrame>;

  const FrameChain& get_frame_chain(const Mappings& mappings, const Node& node, Target target);
  FrameChain resolve_address(Module& module, Word address);
  FrameChain resolve_call_site(Module& module, const CallSite& call);
  std::optional<FrameChain> follow_tail_calls(const Mappings& mappings, Module& module,
                                              const CallSite& call, Target target, int depth);
  const Function* find_allocator(const Mappings& mappings, const Node& node);
  const Function* get_call_function(const ProcessImage& process, const Mappings& mappings,
                                    const Node& node);

  std::mutex mutex_;
  BinaryLocator locator_;
  std::map<std::pair<std::string, Word>, std::unique_ptr<Module>>
      modules_;  // by path and fingerprint
  /// By process, with the size of its definitions, which only grow.
  std::map<std::string, std::pair<std::size_t, Mappings>> mappings_;
  std::set<Function> functions_;
  std::set<SourceLine> lines_;
  std::map<std::tuple<Module*, Word, const Function*, Call>, FrameChain> chains_;
  std::map<std::pair<Module*, Word>, SourceLine> first_lines_;
};

}  // namespace kappa::recorder
