#include "recorder/preload/mpi-loader/mpi_lookup.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <utility>
#include <vector>

#include "recorder/preload/mpi-loader/mpi_stubs.h"
#include "recorder/preload/next_symbol.h"
#include "recorder/preload/thread.h"

// The linker defines these two around this library. GCC drops the visibility of a renamed symbol.
asm(".hidden __ehdr_start\n.hidden _end");
extern "C" [[gnu::visibility("hidden")]] char library_begin[] asm("__ehdr_start");
extern "C" [[gnu::visibility("hidden")]] char library_end[] asm("_end");

namespace kappa::recorder {
namespace {

std::array<std::atomic<bool>, mpi_stub_count> weakly_referenced;

struct WeakReference {
  void** slot;
  bool is_read_only;
};

/// Adds the weak references of `object` that are bound to a stub.
void collect_weak_references(const dl_phdr_info& object, std::vector<WeakReference>& references) {
  const auto page_size = static_cast<Word>(getpagesize());
  const ElfW(Dyn)* entry = nullptr;
  Word relro_begin = 0;
  Word relro_end = 0;
  for (const ElfW(Phdr) & segment : std::span{object.dlpi_phdr, object.dlpi_phnum}) {
    const Word begin = object.dlpi_addr + segment.p_vaddr;
    // In a writable dynamic segment, the loader has made the addresses absolute.
    if (segment.p_type == PT_DYNAMIC && (segment.p_flags & PF_W) != 0) {
      entry = reinterpret_cast<const ElfW(Dyn)*>(begin);
    } else if (segment.p_type == PT_GNU_RELRO) {
      relro_begin = begin & -page_size;
      relro_end = (begin + segment.p_memsz) & -page_size;
    }
  }
  const ElfW(Rela)* relocations = nullptr;
  const ElfW(Sym)* symbols = nullptr;
  std::size_t relocation_count = 0;
  std::size_t relative_count = 0;  // these come first, and name no symbol
  for (; entry != nullptr && entry->d_tag != DT_NULL; ++entry) {
    const Word value = entry->d_un.d_val;
    if (entry->d_tag == DT_RELA) relocations = reinterpret_cast<const ElfW(Rela)*>(value);
    if (entry->d_tag == DT_SYMTAB) symbols = reinterpret_cast<const ElfW(Sym)*>(value);
    if (entry->d_tag == DT_RELASZ) relocation_count = value / sizeof(ElfW(Rela));
    if (entry->d_tag == DT_RELACOUNT) relative_count = value;
  }
  if (relocations == nullptr || symbols == nullptr) return;
  for (std::size_t index = relative_count; index < relocation_count; ++index) {
    const ElfW(Rela) & relocation = relocations[index];
    const auto type = ELF64_R_TYPE(relocation.r_info);
    if (type != R_X86_64_GLOB_DAT && type != R_X86_64_64) continue;
    const ElfW(Sym) & symbol = symbols[ELF64_R_SYM(relocation.r_info)];
    if (ELF64_ST_BIND(symbol.st_info) != STB_WEAK || symbol.st_shndx != SHN_UNDEF) continue;
    const Word address = object.dlpi_addr + relocation.r_offset;
    auto** slot = reinterpret_cast<void**>(address);
    if (find_stub_by_address(*slot)) {
      references.push_back({slot, address >= relro_begin && address < relro_end});
    }
  }
}

void clear_reference(const WeakReference& reference) {
  const auto page_size = static_cast<Word>(getpagesize());
  auto* page = reinterpret_cast<void*>(reinterpret_cast<Word>(reference.slot) & -page_size);
  if (reference.is_read_only && mprotect(page, page_size, PROT_READ | PROT_WRITE) != 0) return;
  *reference.slot = nullptr;
  if (reference.is_read_only) mprotect(page, page_size, PROT_READ);
}

using Dlsym = void*(void* handle, const char* name) noexcept;

/// Sanitizers call dlsym before any constructor has run, so this must need none.
Dlsym* get_next_dlsym() {
  static constinit std::atomic<Dlsym*> cache;
  if (Dlsym* cached = cache.load(std::memory_order_relaxed)) return cached;
  auto* libc_dlsym = reinterpret_cast<Dlsym*>(dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5"));
  return cache = reinterpret_cast<Dlsym*>(libc_dlsym(RTLD_NEXT, "dlsym"));
}

/// Whether dlsym(RTLD_NEXT, name) gives the object that holds `caller` the MPI library's own
/// `profiling_function`, and not the recorder's stub or another tool's wrapper.
bool is_next_definition(void* caller, const char* name, void* profiling_function) {
  Dl_info unused{};
  link_map* object = nullptr;
  if (dladdr1(caller, &unused, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP) == 0)
    return false;
  while ((object = object->l_next) != nullptr) {
    void* handle = dlopen(object->l_name, RTLD_LAZY | RTLD_NOLOAD);
    if (handle == nullptr) continue;
    void* symbol = get_next_dlsym()(handle, name);
    dlclose(handle);
    link_map* defining_object = nullptr;
    if (symbol != nullptr &&
        dladdr1(symbol, &unused, reinterpret_cast<void**>(&defining_object), RTLD_DL_LINKMAP) !=
            0 &&
        defining_object == object) {
      return symbol == profiling_function;
    }
  }
  return false;
}

void report_unknown_mpi() {
  if (start_and_claim_thread() == nullptr) return;
  process.report_not_observed("MPI calls made through a library handle");
  set_busy(false);
}

/// Returns the result of dlsym(`handle`) for stub `index`, or nothing to leave it to the loader.
std::optional<void*> redirect_lookup(void* handle, std::size_t index, void* caller) {
  const char* name = mpi_stubs[index].name;
  const std::size_t profiling_index = get_profiling_index(index);
  void* definition = find_next_symbol(name);
  void* profiling_function = find_next_symbol(mpi_stubs[profiling_index].name);
  const auto fail_lookup = [name] {
    return get_next_dlsym()(RTLD_NEXT, name);
  };  // sets dlerror too
  if (handle == RTLD_NEXT) {
    if (definition == nullptr) return fail_lookup();
    if (!is_next_definition(caller, name, profiling_function)) return std::nullopt;
    dlerror();
    return get_stub_address(profiling_index);
  }
  void* symbol = get_next_dlsym()(handle, name);
  if (find_stub_by_address(symbol) && definition == nullptr) return fail_lookup();
  if (symbol == nullptr || find_stub_by_address(symbol) || handle == RTLD_DEFAULT)
    return std::nullopt;
  if (symbol == profiling_function) {
    return get_stub_address(symbol == definition ? index : profiling_index);
  }
  const Call call = mpi_stubs[index].call;
  if (profiling_function == nullptr && (call == Call::mpi_Init || call == Call::mpi_Init_thread)) {
    report_unknown_mpi();
  }
  return std::nullopt;
}

[[gnu::constructor]] void clear_initial_references() { clear_weak_mpi_references(); }

}  // namespace

void clear_weak_mpi_references() {
  struct Scan {
    std::size_t object_index = 0;
    std::size_t skipped_count = 0;
    std::vector<WeakReference> references;
  } scan;
  // The loader calls this under its own lock, and appends new objects to its list.
  const auto scan_object = [](dl_phdr_info* object, std::size_t, void* data) {
    static Word load_count = 0;
    static Word unload_count = 0;
    static std::size_t scanned_count = 0;
    Scan& state = *static_cast<Scan*>(data);
    if (state.object_index == 0) {
      if (std::exchange(load_count, object->dlpi_adds) == object->dlpi_adds) return 1;
      const Word unloaded = object->dlpi_subs - std::exchange(unload_count, object->dlpi_subs);
      state.skipped_count = scanned_count - std::min<std::size_t>(scanned_count, unloaded);
    }
    if (state.object_index >= state.skipped_count)
      collect_weak_references(*object, state.references);
    scanned_count = ++state.object_index;
    return 0;
  };
  const ErrnoGuard errno_guard;
  dl_iterate_phdr(scan_object, &scan);
  for (const WeakReference& reference : scan.references) {
    const std::optional<std::size_t> index = find_stub_by_address(*reference.slot);
    if (!index || find_next_symbol(mpi_stubs[*index].name) != nullptr) continue;
    weakly_referenced[*index] = true;
    clear_reference(reference);
  }
}

bool was_referenced_weakly(std::size_t index) { return weakly_referenced[index]; }

// The loader takes the scope of RTLD_DEFAULT and RTLD_NEXT from the return address, so a search
// that is not redirected must be a tail call.
KAPPA_ENTRY void* dlsym(void* handle, const char* name) noexcept {
  auto* caller = static_cast<char*>(__builtin_return_address(0));
  if (process.is_loaded && (caller < library_begin || caller >= library_end)) {
    // Code from dlopen is entered through dlsym, so this comes before it tests its references.
    if (handle != RTLD_DEFAULT && handle != RTLD_NEXT) clear_weak_mpi_references();
    if (const std::optional<std::size_t> index = find_stub_by_name(name)) {
      if (const std::optional<void*> result = redirect_lookup(handle, *index, caller))
        return *result;
    }
  }
  [[clang::musttail]] return get_next_dlsym()(handle, name);
}

}  // namespace kappa::recorder
