// Looks up the library functions that the recorder interposes.
#pragma once

#include <link.h>

#include "recorder/preload/system.h"

namespace kappa::recorder {

/// Like dlvsym(RTLD_NEXT), but also searches libraries opened with RTLD_LOCAL. `version` may be
/// null. Returns null if no library defines `name`.
void* find_next_symbol(const char* name, const char* version = nullptr);
/// Like `find_next_symbol`, but exits with status 127, as the loader would, if `name` is undefined.
void* require_next_symbol(const char* name, const char* version = nullptr);

/// Returns the function `name` from the symbol table of any loaded library but the recorder, or
/// null. It avoids dlopen(), which at exit would rerun the constructors of finalised libraries.
void* find_exported_function(const char* name);
/// Whether a read-only segment of the executable contains `text`.
bool has_executable_string(std::string_view text);

/// For its lifetime, hides the calling thread's dlerror() message from the recorder's own calls of
/// the loader, each of which would free it. Discards the errors of those calls.
class DlerrorGuard {
 public:
  DlerrorGuard();
  DlerrorGuard(const DlerrorGuard&) = delete;
  ~DlerrorGuard();

 private:
  void** slot_ = nullptr;
  void* saved_result_ = nullptr;
};

/// Returns the address range of the loadable segments of `library`, and its load bias.
ModuleDefinition get_module_extent(const dl_phdr_info& library);
/// Returns the extent of the module that contains `address`. Its `end` is 0 if there is none.
ModuleDefinition find_module_extent(const void* address);

/// Returns `require_next_symbol(name, version)`, memoised in `cache`. Thread-safe.
inline void* get_cached_symbol(std::atomic<void*>& cache, const char* name,
                               const char* version = nullptr) {
  void* symbol = cache.load(std::memory_order_relaxed);
  if (symbol == nullptr) [[unlikely]] {
    cache.store(symbol = require_next_symbol(name, version), std::memory_order_relaxed);
  }
  return symbol;
}

/// A function of the C library that the recorder interposes.
struct alignas(16) LibcSymbol {
  const char* name;
  std::atomic<void*> address;
};
/// Looks up every LibcSymbol. A later first use would call dlsym(), which is not async-signal-safe
/// and discards the message that dlerror() has pending.
void resolve_libc_symbols();

}  // namespace kappa::recorder

/// Declares the interposed C library function `name`, at namespace scope, for KAPPA_LIBC.
#define KAPPA_LIBC_SYMBOL(name)                                                            \
  [[gnu::section("kappa_libc_symbols"), gnu::used,                                         \
    gnu::retain]] static constinit ::kappa::recorder::LibcSymbol libc_symbol_##name{#name, \
                                                                                    nullptr};
/// The C library's definition of `name`, as a pointer to `Function`.
// NOLINTBEGIN(bugprone-macro-parentheses): `Function` is a type
#define KAPPA_LIBC_AS(Function, name)             \
  reinterpret_cast<std::add_pointer_t<Function>>( \
      ::kappa::recorder::get_cached_symbol(libc_symbol_##name.address, #name))
// NOLINTEND(bugprone-macro-parentheses)
#define KAPPA_LIBC(name) KAPPA_LIBC_AS(decltype(name), name)

/// The next definition of the function `name`, optionally of one symbol version.
#define KAPPA_NEXT(name, ...)                                                             \
  reinterpret_cast<decltype(&name)>([] {                                                  \
    static constinit std::atomic<void*> cache;                                            \
    return ::kappa::recorder::get_cached_symbol(cache, #name __VA_OPT__(, ) __VA_ARGS__); \
  }())

/// Begins the definition of an exported function that interposes a library's.
#define KAPPA_ENTRY extern "C" KAPPA_EXPORT
