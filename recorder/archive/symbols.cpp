#include "recorder/archive/symbols.h"

#include <fmt/format.h>
#include <strings.h>

#include <algorithm>
#include <utility>

#include "base/system_files.h"
#include "base/text/function_names.h"

namespace kappa::recorder {

struct Symbolizer::Module {
  enum Category {
    user,
    numerical,  // a sample in it is named after the routine that the user called
    runtime,    // its frames count as part of the line that calls it
  };

  std::string path;
  Word fingerprint;
  Category category;
  BinaryLocator* locator;
  std::unique_ptr<Binary> binary;
  bool is_missing = false;  // valid once it is opened
  bool is_used = false;     // some call path has an address in it

  Binary& get_binary() {
    if (binary) return *binary;
    const std::optional<std::string> file = locator->locate_binary(path, fingerprint);
    is_missing = !file;
    binary = std::make_unique<Binary>(file.value_or(""), std::filesystem::path{path}.filename(),
                                      category != runtime);
    return *binary;
  }
};

namespace {

using Module = Symbolizer::Module;

bool has_any_prefix(std::string_view text, std::initializer_list<std::string_view> prefixes) {
  return std::ranges::any_of(prefixes, [text](auto prefix) { return text.starts_with(prefix); });
}

Module::Category classify_module(const std::string& path) {
  const std::string name = std::filesystem::path{path}.filename();
  if (has_any_prefix(name, {"libkappa-",   "libgomp",     "libomp.",  "libomp-",    "libiomp",
                            "libmpi.",     "libmpi_",     "libmpich", "libmpifort", "libmpicxx",
                            "libopen-pal", "libopen-rte", "mca_",     "libc.",      "libc-",
                            "libm.",       "libm-",       "libmvec",  "libpthread", "libstdc++",
                            "libc++",      "libgfortran", "libgcc_s", "libasan",    "ld-linux",
                            "linux-vdso"})) {
    return Module::runtime;
  }
  return has_any_prefix(name, {"libblas", "libcblas", "libopenblas", "libblis", "libatlas",
                               "liblapack", "libmkl", "libfftw", "libgsl", "libz."})
             ? Module::numerical
             : Module::user;
}

/// Returns the mapping that held the address of `node`, or null.
const Symbolizer::Mapping* find_mapping(const Symbolizer::Mappings& mappings, const Node& node) {
  if (node.module != 0)
    return node.module <= mappings.size() ? &mappings[node.module - 1] : nullptr;
  // Format version 1 has no module ids. Of two libraries at one address, the later is the likelier.
  const Word address = (node.address & ~entry_flag) - 1;
  const auto match =
      std::find_if(mappings.rbegin(), mappings.rend(), [address](const auto& mapping) {
        return address >= mapping.extent.begin && address < mapping.extent.end;
      });
  return match != mappings.rend() ? &*match : nullptr;
}

bool has_no_line(std::string_view callee) {
  if (callee.starts_with("__builtin_")) callee.remove_prefix(10);
  return has_any_prefix(callee, {"GOMP_barrier", "GOMP_loop", "GOMP_sections", "GOMP_single",
                                 "GOMP_critical", "GOMP_ordered", "GOMP_atomic"});
}

/// Returns whether `symbol` is a C, Fortran or fortified name of the routine `call`.
bool is_routine_symbol(const std::string& symbol, Call call) {
  if (is_directive(call)) return has_any_prefix(symbol, {"GOMP_", "__builtin_GOMP_", "__kmpc_"});
  if (call == Call::sleep) return symbol.ends_with("sleep");
  const std::string_view name = get_call_info(call).name;
  if (symbol == fmt::format("__{}_chk", name)) return true;
  if (strncasecmp(symbol.c_str(), name.data(), name.size()) != 0) return false;
  const std::string_view rest = std::string_view{symbol}.substr(name.size());
  return rest.empty() || rest == "_" || rest == "64" || rest.starts_with("_f08");
}

}  // namespace

Symbolizer::Symbolizer() = default;
Symbolizer::~Symbolizer() = default;

Symbolizer::Mappings Symbolizer::get_mappings(const ProcessImage& process) {
  const std::scoped_lock lock{mutex_};
  auto& [definition_word_count, process_mappings] = mappings_[process.path_stem.native()];
  if (std::exchange(definition_word_count, process.definitions.size()) ==
      process.definitions.size())
    return process_mappings;
  process_mappings.clear();
  locator_.add_named_copies(process.path_stem.parent_path());
  std::map<Word, Word> fingerprints;  // by module id
  for (const std::uint32_t ref : process.find_refs(DefinitionKind::fingerprint)) {
    const auto definition = process.get_header<FingerprintDefinition>(ref);
    fingerprints[definition.module] = definition.fingerprint;
  }
  for (const std::uint32_t ref : process.find_refs(DefinitionKind::module)) {
    const std::string path = process.get_trailing_text<ModuleDefinition>(ref);
    const Word fingerprint = fingerprints[process_mappings.size() + 1];
    std::unique_ptr<Module>& module = modules_[{path, fingerprint}];
    if (!module)
      module = std::make_unique<Module>(path, fingerprint, classify_module(path), &locator_);
    process_mappings.push_back({process.get_header<ModuleDefinition>(ref), module.get()});
  }
  return process_mappings;
}

std::set<std::string> Symbolizer::find_missing_binaries(const ProcessImage& process) {
  const Mappings process_mappings = get_mappings(process);
  const std::scoped_lock lock{mutex_};
  std::set<std::string> paths;
  for (const Mapping& mapping : process_mappings) {
    if (mapping.module->is_used && mapping.module->is_missing) paths.insert(mapping.module->path);
  }
  return paths;
}

Symbolizer::FrameChain Symbolizer::resolve_address(Module& module, Word address) {
  FrameChain frames;
  for (const Frame& frame : module.get_binary().get_frames(address)) {
    frames.push_back(
        {&*functions_.insert(frame.function).first,
         frame.line.number != 0 ? &*lines_.insert(frame.line).first : nullptr,
         base::is_system_file(frame.line.file) || base::is_system_file(frame.function.start.file)});
  }
  return frames;
}

// gcc emits no line for most of the runtime calls that implement directives, so they appear to
// belong to the code inlined before them. They are attributed to the outermost function, without a
// line.
Symbolizer::FrameChain Symbolizer::resolve_call_site(Module& module, const CallSite& call) {
  FrameChain frames = resolve_address(module, call.instruction);
  if (frames.size() > 1 && has_no_line(call.callee)) {
    frames.resize(1);
    frames[0].line = nullptr;
  }
  return frames;
}

// A function that ends in a tail call leaves no frame. The debugging information names the callee
// of each call and tail call, so the missing frames between `call` and `target` can be
// reconstructed.
std::optional<Symbolizer::FrameChain> Symbolizer::follow_tail_calls(const Mappings& mappings,
                                                                    Module& module,
                                                                    const CallSite& call,
                                                                    Target target, int depth) {
  if (call.callee.empty()) return std::nullopt;
  if (target.function != nullptr ? call.callee == target.function->symbol
                                 : is_routine_symbol(call.callee, target.call)) {
    return FrameChain{};
  }
  Module* callee_module = &module;
  std::optional<Word> entry = call.callee_entry;
  if (entry == 0) entry = module.get_binary().find_entry(call.callee);
  for (auto other = mappings.begin(); !entry && other != mappings.end(); ++other) {
    callee_module = other->module;
    if (callee_module->category != Module::runtime)
      entry = callee_module->get_binary().find_entry(call.callee);
  }
  if (!entry || depth > 4) return std::nullopt;

  FrameChain fallback_chain{resolve_address(*callee_module, *entry).front()};
  if (fallback_chain[0].function == target.function) return FrameChain{};
  fallback_chain[0].line = nullptr;
  std::optional<FrameChain> unique_chain;
  const std::vector<CallSite> jumps = callee_module->get_binary().find_tail_calls(*entry);
  for (const CallSite& jump : jumps) {
    std::optional<FrameChain> rest =
        follow_tail_calls(mappings, *callee_module, jump, target, depth + 1);
    if (!rest && (depth > 0 || jumps.size() > 1)) continue;
    FrameChain candidate_chain = resolve_call_site(*callee_module, jump);
    if (rest) candidate_chain.insert(candidate_chain.end(), rest->begin(), rest->end());
    if (unique_chain && unique_chain->back().line != candidate_chain.back().line)
      return fallback_chain;
    unique_chain = candidate_chain;
  }
  return unique_chain || depth > 0 ? unique_chain : fallback_chain;
}

const Symbolizer::FrameChain& Symbolizer::get_frame_chain(const Mappings& mappings,
                                                          const Node& node, Target target) {
  static const FrameChain empty_chain;
  const Mapping* mapping = find_mapping(mappings, node);
  if (mapping == nullptr || mapping->module->category == Module::runtime) return empty_chain;
  Module& module = *mapping->module;
  module.is_used = true;
  const bool is_entry = (node.address & entry_flag) != 0;
  const Word address = (node.address & ~entry_flag) + (is_entry ? 1 : 0) - mapping->extent.bias;
  const auto [entry, is_new] =
      chains_.try_emplace({&module, address, target.function, target.call});
  FrameChain& frames = entry->second;
  if (!is_new) return frames;
  const bool has_target = target.function != nullptr || target.call != Call::frame;
  const auto call = has_target ? module.get_binary().find_call_site(address) : std::nullopt;
  if (!call) return frames = resolve_address(module, address - 1);
  frames = resolve_call_site(module, *call);
  frames.append_range(follow_tail_calls(mappings, module, *call, target, 0).value_or(FrameChain{}));
  return frames;
}

const Function* Symbolizer::find_allocator(const Mappings& mappings, const Node& node) {
  const Mapping* mapping = find_mapping(mappings, node);
  if (mapping == nullptr) return nullptr;
  const Word address = node.address - mapping->extent.bias;
  const auto [entry, is_new] =
      chains_.try_emplace({mapping->module, address, nullptr, Call::frame});
  if (is_new) entry->second = resolve_address(*mapping->module, address - 1);
  const Function* function = entry->second.front().function;
  return base::is_allocator(function->name) ? function : nullptr;
}

const Function* Symbolizer::get_call_function(const ProcessImage& process, const Mappings& mappings,
                                              const Node& node) {
  Function function{get_call_info(node.call).name, get_call_info(node.call).name};
  const Word address = node.address & ~entry_flag;
  const Mapping* mapping = find_mapping(mappings, node);
  if (node.call == Call::marked) {
    function.symbol = function.name =
        process.get_trailing_text<Word>(static_cast<std::uint32_t>(address));
  } else if (mapping != nullptr && node.call == Call::function) {
    const FrameChain& entry_frames = get_frame_chain(mappings, node, {});
    if (!entry_frames.empty()) return entry_frames.front().function;
  } else if (mapping != nullptr && address != node.address) {
    const auto [entry, is_new] =
        first_lines_.try_emplace({mapping->module, address - mapping->extent.bias});
    if (is_new) entry->second = mapping->module->get_binary().find_first_line(entry->first.second);
    function.start = entry->second;
  } else if (mapping != nullptr) {
    const FrameChain& caller = get_frame_chain(mappings, node, {nullptr, node.call});
    if (!caller.empty() && caller.back().line != nullptr) function.start = *caller.back().line;
  }
  if (is_directive(node.call) && function.start.number != 0) {
    function.name +=
        fmt::format(" @{}:{}", std::filesystem::path{function.start.file}.filename().string(),
                    function.start.number);
  } else if (mapping != nullptr && (node.call == Call::parallel || node.call == Call::task)) {
    function.name +=
        fmt::format(" @{}+{:#x}", std::filesystem::path{mapping->module->path}.filename().string(),
                    address - mapping->extent.bias);
  }
  if (is_directive(node.call)) function.symbol = function.name;
  return &*functions_.insert(function).first;
}

SymbolizedPath Symbolizer::symbolize_path(const ProcessImage& process, const Mappings& mappings,
                                          const ThreadImage& thread, std::uint32_t leaf) {
  const std::scoped_lock lock{mutex_};
  const Node& last = thread.nodes[leaf];
  const bool is_sample = last.call == Call::frame;

  // Innermost frame first, since a frame's callee is needed to reconstruct its tail calls.
  struct NodeFrame {
    ResolvedFrame resolved;
    std::uint32_t node;
  };
  std::vector<NodeFrame> node_frames;
  Target target{nullptr, last.call};
  std::uint32_t runtime_entry_node = 0;  // the outermost runtime frame of a sample
  std::uint32_t node = is_sample ? leaf : last.parent;
  for (; node != 0 && thread.nodes[node].call == Call::frame; node = thread.nodes[node].parent) {
    const FrameChain& frames = get_frame_chain(mappings, thread.nodes[node], target);
    if (frames.empty()) {
      if (is_sample && target.function == nullptr) runtime_entry_node = node;
      continue;
    }
    // Time in the runtime is attributed to its caller, but allocators keep a frame for their own
    // findings.
    const Node& runtime_entry = thread.nodes[runtime_entry_node];
    if (const Function* allocator =
            runtime_entry_node != 0 ? find_allocator(mappings, runtime_entry) : nullptr)
      node_frames.push_back({{allocator}, runtime_entry_node});
    runtime_entry_node = 0;
    target = {frames[0].function};
    const bool keeps_entry_only =
        is_sample &&
        find_mapping(mappings, thread.nodes[node])->module->category == Module::numerical;
    if (keeps_entry_only) node_frames.clear();
    for (auto frame = frames.rend() - (keeps_entry_only ? 1 : std::ssize(frames));
         frame != frames.rend(); ++frame) {
      if (!frame->is_system_code) node_frames.push_back({*frame, node});
    }
  }
  // The program's entry point is the one frame outside those of the C library.
  const bool is_from_program_start = node == 0 && thread.state.role == ThreadRole::main;
  if (is_from_program_start && !node_frames.empty() &&
      thread.nodes[node_frames.back().node].depth == 1 &&
      (node_frames.size() == 1 ? last : thread.nodes[node_frames[node_frames.size() - 2].node])
              .depth > 2) {
    node_frames.pop_back();
  }
  if (is_from_program_start && !node_frames.empty() &&
      node_frames.back().resolved.function->symbol.empty()) {
    node_frames.back().resolved.function = &*functions_.insert({"main", "main"}).first;
  }

  SymbolizedPath path;
  for (auto frame = node_frames.rbegin(); frame != node_frames.rend(); ++frame) {
    // gcc splits functions, and gives the call of the second part the function's first line.
    const Function* function = frame->resolved.function;
    const bool is_split_part = !path.frames.empty() && path.frames.back().function == function &&
                               path.last_line != nullptr && *path.last_line == function->start;
    if (!is_split_part && !is_openmp_body(function->symbol)) {
      path.frames.push_back({function, Call::frame, path.last_line, frame->node});
    }
    path.last_line = frame->resolved.line;
  }
  if (is_sample || last.call == Call::sleep || last.call == Call::blocked) return path;
  PathStep& call_step = path.call_step.emplace(get_call_function(process, mappings, last),
                                               last.call, path.last_line, leaf);
  if (is_directive(call_step.call) && call_step.function->start.number != 0) {
    call_step.site = &*lines_.insert(call_step.function->start).first;
  }
  if (call_step.call == Call::function && !path.frames.empty() &&
      path.frames.back().function->name == call_step.function->name) {
    path.is_call_last_frame = true;
    call_step.site = path.frames.back().site;
  }
  return path;
}

}  // namespace kappa::recorder
