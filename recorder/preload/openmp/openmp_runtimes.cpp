#include "recorder/preload/openmp/openmp_runtimes.h"

#include <dlfcn.h>

#include <algorithm>
#include <mutex>
#include <span>

// The linker defines these at the ends of the section.
// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C"
    [[gnu::visibility("hidden")]] kappa::recorder::RuntimeSymbol __start_kappa_openmp_symbols[],
    __stop_kappa_openmp_symbols[];
// NOLINTEND(bugprone-reserved-identifier)

namespace kappa::recorder {

__thread RuntimeSelection runtime_selection;

namespace {

constexpr const char* common_symbol = "GOMP_barrier";
constexpr const char* libgomp_symbol = "GOACC_parallel";
constexpr const char* libomp_symbol = "__kmpc_fork_call";

struct Runtime {
  const link_map* module;
  bool is_llvm;
};

/// The runtime that the code of one module is bound to.
struct ModuleBinding {
  const void* begin;
  const void* end;
  Word name_hash;  // detects a later module at this address; 0 if never unloaded
  RuntimeIndex runtime;
};

/// An array that threads read without a lock while one appends.
template <class Row, std::size_t capacity>
class AppendOnlyArray {
 public:
  std::span<const Row> get_rows() const {
    return {rows_.data(), size_.load(std::memory_order_acquire)};
  }
  bool is_full() const { return size_ == capacity; }
  /// The caller holds `table_lock`.
  void append_row(const Row& row) {
    if (is_full()) return;
    rows_[size_] = row;
    ++size_;
  }

 private:
  std::array<Row, capacity> rows_{};
  std::atomic<std::size_t> size_ = 0;
};

SpinLock table_lock;
constinit AppendOnlyArray<Runtime, max_openmp_runtimes> runtimes;
constinit AppendOnlyArray<ModuleBinding, 512> bindings;
std::atomic<RuntimeIndex> first_llvm_runtime = no_runtime;

dl_find_object find_loaded_object(const void* address) {
  dl_find_object object{};
  if (_dl_find_object(const_cast<void*>(address), &object) != 0) object.dlfo_link_map = nullptr;
  return object;
}

const link_map* get_own_module() { return find_loaded_object(&table_lock).dlfo_link_map; }

bool is_loaded_before(const link_map* first, const link_map* second) {
  while (second != nullptr && second != first) second = second->l_prev;
  return second != nullptr;
}

/// Null while the constructors of the program's libraries run.
const link_map* last_startup_module;
__attribute__((constructor)) void find_last_startup_module() {
  const link_map* module = get_own_module();
  while (module->l_next != nullptr) module = module->l_next;
  last_startup_module = module;
}

bool is_startup_module(const link_map* module) {
  return last_startup_module == nullptr || is_loaded_before(module, last_startup_module);
}

Word hash_name(const link_map* module) { return std::hash<std::string_view>{}(module->l_name) | 1; }

RuntimeIndex find_runtime(const link_map* module) {
  const std::span rows = runtimes.get_rows();
  const auto match = std::ranges::find(rows, module, &Runtime::module);
  return match != rows.end() ? static_cast<RuntimeIndex>(match - rows.begin()) : no_runtime;
}

/// Returns the index of the runtime that defines `function`, or `no_runtime` for null.
RuntimeIndex register_runtime(const void* function) {
  const link_map* module = find_loaded_object(function).dlfo_link_map;
  if (module == nullptr || module == get_own_module()) return no_runtime;
  if (const RuntimeIndex existing_index = find_runtime(module); existing_index != no_runtime)
    return existing_index;
  // The handle stays open, since the addresses are kept.
  void* handle = dlopen(module->l_name, RTLD_LAZY | RTLD_NOLOAD);
  if (handle == nullptr) return no_runtime;
  const bool is_llvm = dlsym(handle, libomp_symbol) != nullptr;
  // The loader's lock must not be taken under `table_lock`.
  const std::span symbols{__start_kappa_openmp_symbols, __stop_kappa_openmp_symbols};
  auto** addresses = static_cast<void**>(alloca(symbols.size() * sizeof(void*)));
  std::ranges::transform(symbols, addresses, [handle](const RuntimeSymbol& symbol) {
    return dlsym(handle, symbol.name);
  });

  const std::scoped_lock lock{table_lock};
  if (const RuntimeIndex existing_index = find_runtime(module);
      existing_index != no_runtime || runtimes.is_full())
    return existing_index;
  const auto index = static_cast<RuntimeIndex>(runtimes.get_rows().size());
  for (RuntimeSymbol& symbol : symbols) symbol.addresses[index] = *addresses++;
  runtimes.append_row({module, is_llvm});
  // Code that the runtime calls returns into it from a tail call.
  const dl_find_object extent = find_loaded_object(function);
  bindings.append_row({extent.dlfo_map_start, extent.dlfo_map_end, 0, index});
  if (is_llvm && first_llvm_runtime == no_runtime) first_llvm_runtime = index;
  return index;
}

/// Returns the runtime among the dependencies of `module`, or `no_runtime`.
RuntimeIndex find_linked_runtime(const link_map* module) {
  void* handle =
      *module->l_name != '\0' ? dlopen(module->l_name, RTLD_LAZY | RTLD_NOLOAD) : nullptr;
  if (handle == nullptr) return no_runtime;
  const RuntimeIndex runtime = register_runtime(dlsym(handle, common_symbol));
  dlclose(handle);
  return runtime;
}

/// The loader searches the global scope before a module's own dependencies. But a module that is
/// linked to libomp asks for a symbol version that libgomp does not define.
RuntimeIndex resolve_binding(const link_map* module) {
  const RuntimeIndex global = register_runtime(dlsym(RTLD_NEXT, common_symbol));
  // `module` is opened only if its dependencies matter: during its destructor, dlopen() would run
  // its constructors again.
  if (global != no_runtime && is_startup_module(runtimes.get_rows()[global].module) &&
      (is_llvm_runtime(global) || find_exported_function(libomp_symbol) == nullptr)) {
    return global;
  }
  const RuntimeIndex linked = find_linked_runtime(module);
  if (linked == no_runtime || global == no_runtime) return std::min(linked, global);
  if (is_llvm_runtime(linked) && !is_llvm_runtime(global)) return linked;
  const link_map* global_module = runtimes.get_rows()[global].module;
  return is_startup_module(global_module) || is_loaded_before(global_module, module) ? global
                                                                                     : linked;
}

const ModuleBinding* find_binding(const void* address, Word name_hash) {
  for (const ModuleBinding& binding : bindings.get_rows()) {
    if (address >= binding.begin && address < binding.end && binding.name_hash == name_hash)
      return &binding;
  }
  return nullptr;
}

[[gnu::noinline]] RuntimeIndex get_unloadable_module_runtime(const void* address) {
  const dl_find_object object = find_loaded_object(address);
  const link_map* module = object.dlfo_link_map;
  if (module == nullptr) return no_runtime;
  if (const ModuleBinding* binding = find_binding(address, hash_name(module)))
    return binding->runtime;

  const ErrnoGuard errno_guard;
  RuntimeIndex runtime = no_runtime;
  if (module != get_own_module()) {
    const DlerrorGuard dlerror_guard;
    runtime = resolve_binding(module);
  }
  const bool is_permanent = module == get_own_module() || is_startup_module(module);
  const std::scoped_lock lock{table_lock};
  bindings.append_row(
      {object.dlfo_map_start, object.dlfo_map_end, is_permanent ? 0 : hash_name(module), runtime});
  return runtime;
}

/// Returns `no_runtime` if the module at `address` has none. It is then the caller of a function
/// that ends in a tail call, or has been linked without its runtime.
RuntimeIndex get_module_runtime(const void* address) {
  const ModuleBinding* binding = find_binding(address, 0);
  return binding != nullptr ? binding->runtime : get_unloadable_module_runtime(address);
}

/// Returns the first runtime in the process that defines `symbol`, or else any.
RuntimeIndex require_runtime(const char* symbol) {
  const ErrnoGuard errno_guard;
  const DlerrorGuard dlerror_guard;
  const void* function = find_next_symbol(symbol);
  const RuntimeIndex runtime =
      register_runtime(function != nullptr ? function : require_next_symbol(common_symbol));
  return runtime != no_runtime ? runtime : 0;
}

}  // namespace

bool is_llvm_runtime(RuntimeIndex runtime) {
  return runtime < runtimes.get_rows().size() && runtimes.get_rows()[runtime].is_llvm;
}

RuntimeIndex select_gomp_runtime(const void* address) {
  RuntimeIndex runtime = get_module_runtime(address);
  if (runtime == no_runtime) runtime = runtime_selection.region;
  if (runtime == no_runtime) runtime = runtime_selection.last;
  if (runtime == no_runtime) runtime = require_runtime(libgomp_symbol);
  return runtime_selection.last = runtime;
}

RuntimeIndex select_llvm_runtime(const void* address) {
  const RuntimeIndex runtime = get_module_runtime(address);
  if (is_llvm_runtime(runtime)) return runtime;
  return first_llvm_runtime != no_runtime ? first_llvm_runtime.load()
                                          : require_runtime(libomp_symbol);
}

}  // namespace kappa::recorder
