// A process can hold several OpenMP runtimes: Python's extension modules each bring a copy of
// libgomp, or LLVM's libomp. Each call must reach the one that the loader would have bound it to.
#pragma once

#include "recorder/preload/next_symbol.h"

namespace kappa::recorder {

inline constexpr unsigned max_openmp_runtimes = 15;

/// An index among the OpenMP runtimes that the process has called.
using RuntimeIndex = std::uint8_t;
inline constexpr RuntimeIndex no_runtime = UINT8_MAX;

struct RuntimeSelection {
  RuntimeIndex region = no_runtime;  // runs the thread's innermost `GOMP_parallel` region
  RuntimeIndex last = no_runtime;    // the latest result of `select_gomp_runtime`
};
extern __thread RuntimeSelection runtime_selection __attribute__((tls_model("initial-exec")));

/// Returns the runtime that serves libgomp's interface to the code at `address`. It can be libomp.
RuntimeIndex select_gomp_runtime(const void* address);
/// Returns the runtime that serves libomp's own interface to the code at `address`.
RuntimeIndex select_llvm_runtime(const void* address);
bool is_llvm_runtime(RuntimeIndex runtime);

/// The address of one function in each runtime. These objects form an array in their own section,
/// and the thread that first calls a runtime resolves all of them. A worker must not call `dlsym`:
/// it would deadlock in a region that a library's constructor runs under the loader's lock.
struct alignas(128) RuntimeSymbol {
  const char* name;
  std::array<void*, max_openmp_runtimes> addresses{};

  void* get_address(RuntimeIndex runtime) const {
    return addresses[runtime] != nullptr ? addresses[runtime] : require_next_symbol(name);
  }
};

/// The definition of the function `name` in `runtime`, with the type of `declaration`.
#define KAPPA_RUNTIME_FUNCTION(declaration, name, runtime)                \
  reinterpret_cast<decltype(&(declaration))>([](RuntimeIndex index) {     \
    [[gnu::section("kappa_openmp_symbols"), gnu::used,                    \
      gnu::retain]] static constinit RuntimeSymbol runtime_symbol{#name}; \
    return runtime_symbol.get_address(index);                             \
  }(runtime))
/// The definition of `name` for the caller of the enclosing entry point.
#define KAPPA_GOMP(name) \
  KAPPA_RUNTIME_FUNCTION(name, name, select_gomp_runtime(__builtin_return_address(0)))
#define KAPPA_LLVM(name) \
  KAPPA_RUNTIME_FUNCTION(name, name, select_llvm_runtime(__builtin_return_address(0)))

}  // namespace kappa::recorder
