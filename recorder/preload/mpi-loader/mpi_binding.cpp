// The first call of an MPI stub finds out which ABI the program's MPI has, loads the wrappers that
// were built for it, and sets the targets of all stubs.
#include "recorder/preload/mpi-loader/mpi_binding.h"

#include <dlfcn.h>

#include <cstring>
#include <mutex>
#include <string_view>

#include "recorder/format/launch_environment.h"
#include "recorder/preload/mpi-loader/mpi_lookup.h"
#include "recorder/preload/mpi-loader/mpi_stubs.h"
#include "recorder/preload/next_symbol.h"
#include "recorder/preload/thread.h"

namespace kappa::recorder {
namespace {

/// The shared library that defines MPI's routines.
class MpiLibrary {
 public:
  /// `symbol` is any address in it. The library stays loaded, and becomes part of the global scope
  /// if it was opened with RTLD_LOCAL, as Python does.
  explicit MpiLibrary(void* symbol) : extent_{find_module_extent(symbol)} {
    Dl_info library{};
    if (dladdr(symbol, &library) == 0) return;
    handle_ = dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_GLOBAL);
  }

  /// Returns null unless this very library defines `name`.
  void* find_symbol(const char* name) const {
    void* symbol = handle_ != nullptr ? dlsym(handle_, name) : nullptr;
    const auto address = reinterpret_cast<Word>(symbol);
    return address >= extent_.begin && address < extent_.end ? symbol : nullptr;
  }

  /// Decides by symbols that mpi.h refers to. The version string does not identify the ABI: one
  /// MPICH has two, and a translation layer reports the string of the MPI behind it.
  const char* identify_abi() const {
    if (void* get_abi_version = find_symbol("PMPI_Abi_get_version")) {
      int major = -1;
      int minor = -1;
      reinterpret_cast<int (*)(int*, int*)>(get_abi_version)(&major, &minor);
      if (major == 1 && find_symbol("MPIR_Dup_fn") == nullptr) return "mpi-abi";
    }
    if (find_symbol("ompi_mpi_comm_world") != nullptr) return "openmpi";
    return find_symbol("MPIR_Dup_fn") != nullptr ? "mpich" : nullptr;
  }

  std::string_view get_name() const {
    static std::array<char, 16384> version;
    int length = 0;
    if (void* get_version = find_symbol("PMPI_Get_library_version")) {
      reinterpret_cast<int (*)(char*, int*)>(get_version)(version.data(), &length);
    }
    const std::string_view text = version.data();
    return text.empty() ? "it gives no name" : text.substr(0, text.find_first_of(",;\n"));
  }

 private:
  ModuleDefinition extent_;
  void* handle_ = nullptr;
};

WrapMpi* load_wrappers(const MpiLibrary& mpi) {
  Dl_info library_info{};
  if (const char* abi = mpi.identify_abi();
      abi != nullptr && dladdr(reinterpret_cast<void*>(&load_wrappers), &library_info) != 0) {
    const std::string_view path = library_info.dli_fname;
    const FixedString wrappers{path.substr(0, path.rfind('/') + 1), "libkappa-", abi, ".so"};
    if (void* library = dlopen(wrappers.c_str(), RTLD_NOW)) {
      return reinterpret_cast<WrapMpi*>(dlsym(library, wrap_mpi_symbol));
    }
  }
  write_warning(FixedString{
      "this Kappa has no recorder for the program's MPI (", mpi.get_name(),
      "), so its MPI calls are not recorded. Kappa can be built for Open MPI, MPICH and the "
      "standard ABI."});
  process.report_not_observed("the calls of an MPI that this Kappa has no recorder for");
  return nullptr;
}

void bind_stubs(const MpiLibrary& mpi, bool is_recorded) {
  MpiFunctions library_functions{};
  std::array<void*, mpi_stub_count> definitions{};
  for (std::size_t index = 0; index < mpi_stub_count; ++index) {
    definitions[index] = dlsym(RTLD_NEXT, mpi_stubs[index].name);
    void*& function = library_functions[get_mpi_index(mpi_stubs[index].call)];
    if (function == nullptr && index == get_profiling_index(index)) function = definitions[index];
  }
  MpiFunctions wrapped_functions = library_functions;
  if (WrapMpi* wrap = is_recorded ? load_wrappers(mpi) : nullptr) wrap(wrapped_functions);
  for (std::size_t index = 0; index < mpi_stub_count; ++index) {
    const std::size_t routine = get_mpi_index(mpi_stubs[index].call);
    if (definitions[index] == nullptr) continue;
    // Another tool's wrapper is still called first, and is recorded when it calls the PMPI_
    // routine.
    set_stub_target(index, definitions[index] == library_functions[routine]
                               ? wrapped_functions[routine]
                               : definitions[index]);
  }
}

void bind_stubs_once() {
  static SpinLock lock;
  static bool is_bound = false;
  const bool is_recorded = start_and_claim_thread() != nullptr;
  {
    const DlerrorGuard dlerror_guard;
    const std::scoped_lock guard{lock};
    void* init = is_bound ? nullptr : find_next_symbol("PMPI_Init");
    if (!is_bound && init == nullptr) init = find_next_symbol("MPI_Init");
    if (init != nullptr) {
      bind_stubs(MpiLibrary{init}, is_recorded);
      is_bound = true;
    }
  }
  if (is_recorded) set_busy(false);
}

int return_error() { return 1; }

/// Whether the executable holds the names of an MPI's run-time parameters.
bool is_mpi_linked_statically() {
  return has_executable_string("MPIR_CVAR_ASYNC_PROGRESS") ||
         has_executable_string("ompi_mpi_init: ");
}

}  // namespace

void* resolve_stub(std::size_t index) {
  const ErrnoGuard errno_guard;
  bind_stubs_once();
  if (void* target = get_stub_target(index)) return target;
  const char* name = mpi_stubs[index].name;
  // A constructor may test a weak reference before the recorder has been able to clear it.
  clear_weak_mpi_references();
  if (was_referenced_weakly(index) && find_next_symbol(name) == nullptr) {
    return reinterpret_cast<void*>(&return_error);
  }
  void* target = require_next_symbol(name);
  set_stub_target(index, target);
  return target;
}

void report_bypassed_mpi() {
  if (process.state->uses_mpi) return;
  if (get_stub_target(*find_stub_by_name("PMPI_Init")) != nullptr) return;  // reported if unknown
  int is_initialized = 0;
  if (void* query = find_exported_function("PMPI_Initialized")) {
    reinterpret_cast<int (*)(int*)>(query)(&is_initialized);
  }
  if (is_initialized != 0) {
    process.report_not_observed("MPI calls that bypass the dynamic linker's global scope");
  } else if (read_launch_environment().size > 1 && is_mpi_linked_statically()) {
    process.report_not_observed("the calls of an MPI that is linked statically");
  }
}

}  // namespace kappa::recorder
