#include "recorder/preload/next_symbol.h"

#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <span>
#include <utility>

namespace kappa::recorder {
namespace {

void* lookup_symbol(void* library, const char* name, const char* version) {
  void* symbol = version != nullptr ? dlvsym(library, name, version) : nullptr;
  return symbol != nullptr ? symbol : dlsym(library, name);
}

/// The offset of glibc's thread-local dlerror() state from the thread pointer, or 0 if unknown.
constinit std::atomic<std::ptrdiff_t> dlerror_state_offset = 0;

char* get_thread_pointer() { return static_cast<char*>(__builtin_thread_pointer()); }

/// Returns the address in the entry `tag` of the dynamic section of `library`, or null.
template <class Element>
const Element* find_dynamic_table(const dl_phdr_info& library, Elf64_Sxword tag) {
  for (const Elf64_Phdr& segment : std::span{library.dlpi_phdr, library.dlpi_phnum}) {
    if (segment.p_type != PT_DYNAMIC) continue;
    // In a writable dynamic segment, the loader has made the addresses absolute.
    const Word bias = (segment.p_flags & PF_W) != 0 ? 0 : library.dlpi_addr;
    const auto* entry = reinterpret_cast<const Elf64_Dyn*>(library.dlpi_addr + segment.p_vaddr);
    for (; entry->d_tag != DT_NULL; ++entry) {
      if (entry->d_tag == tag) return reinterpret_cast<const Element*>(bias + entry->d_un.d_ptr);
    }
  }
  return nullptr;
}

/// Returns the range of symbol indices in which `library` may define `name`.
std::pair<std::uint32_t, std::uint32_t> find_candidate_indices(const dl_phdr_info& library,
                                                               std::string_view name) {
  const auto* table = find_dynamic_table<std::uint32_t>(library, DT_GNU_HASH);
  if (table == nullptr) {
    table = find_dynamic_table<std::uint32_t>(library, DT_HASH);
    return {0, table != nullptr ? table[1] : 0};
  }
  const std::uint32_t bucket_count = table[0];
  const std::uint32_t first_hashed_index = table[1];
  if (bucket_count == 0) return {};
  const std::uint32_t* buckets = table + 4 + std::size_t{2} * table[2];  // after the Bloom filter
  std::uint32_t hash = 5381;
  for (const char character : name) hash = hash * 33 + static_cast<unsigned char>(character);
  const std::uint32_t first = buckets[hash % bucket_count];
  if (first == 0) return {};
  std::uint32_t last = first;
  while ((buckets[bucket_count + last - first_hashed_index] & 1) == 0) ++last;
  return {first, last + 1};
}

void* find_library_function(const dl_phdr_info& library, const char* name) {
  constexpr Elf64_Versym hidden_version_flag = 0x8000;
  const auto* symbols = find_dynamic_table<Elf64_Sym>(library, DT_SYMTAB);
  const auto* names = find_dynamic_table<char>(library, DT_STRTAB);
  const auto* versions = find_dynamic_table<Elf64_Versym>(library, DT_VERSYM);
  for (auto [index, end] = find_candidate_indices(library, name); index < end; ++index) {
    const Elf64_Sym& symbol = symbols[index];
    if (symbol.st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol.st_info) == STT_FUNC &&
        (versions == nullptr || (versions[index] & hidden_version_flag) == 0) &&
        std::strcmp(names + symbol.st_name, name) == 0) {
      return reinterpret_cast<void*>(library.dlpi_addr + symbol.st_value);
    }
  }
  return nullptr;
}

// Not inlined, since its message takes more stack than the caller's thread may have.
[[noreturn, gnu::noinline]] void exit_for_missing_symbol(const char* name) {
  write_warning(FixedString{"the program calls ", name, ", which none of its libraries defines"});
  _exit(127);
}

}  // namespace

void* find_next_symbol(const char* name, const char* version) {
  const ErrnoGuard errno_guard;
  const DlerrorGuard dlerror_guard;
  void* symbol = lookup_symbol(RTLD_NEXT, name, version);
  if (symbol != nullptr) return symbol;
  symbol = find_exported_function(name);
  // The library is left open, since its address is kept.
  if (Dl_info library{}; symbol != nullptr && dladdr(symbol, &library) != 0) {
    dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
  }
  return symbol;
}

void* find_exported_function(const char* name) {
  struct Query {
    const char* name;
    Word own_bias;
    void* function;
  } query{name, find_module_extent(reinterpret_cast<void*>(&find_next_symbol)).bias, nullptr};
  dl_iterate_phdr(
      [](dl_phdr_info* library, std::size_t, void* erased) {
        Query& search = *static_cast<Query*>(erased);
        if (*library->dlpi_name == '\0' || library->dlpi_addr == search.own_bias) return 0;
        search.function = find_library_function(*library, search.name);
        return search.function != nullptr ? 1 : 0;
      },
      &query);
  return query.function;
}

bool has_executable_string(std::string_view text) {
  const auto search_segments = [](dl_phdr_info* program, std::size_t, void* erased) {
    const std::string_view marker = *static_cast<std::string_view*>(erased);
    for (const Elf64_Phdr& segment : std::span{program->dlpi_phdr, program->dlpi_phnum}) {
      if (segment.p_type != PT_LOAD || (segment.p_flags & (PF_R | PF_W)) != PF_R) continue;
      const auto* bytes = reinterpret_cast<const void*>(program->dlpi_addr + segment.p_vaddr);
      if (memmem(bytes, segment.p_filesz, marker.data(), marker.size()) != nullptr) return 1;
    }
    return -1;  // the executable is the first object
  };
  return dl_iterate_phdr(search_segments, &text) == 1;
}

DlerrorGuard::DlerrorGuard() {
  if (const std::ptrdiff_t offset = dlerror_state_offset; offset != 0) {
    slot_ = reinterpret_cast<void**>(get_thread_pointer() + offset);
    saved_result_ = std::exchange(*slot_, nullptr);
  }
}

DlerrorGuard::~DlerrorGuard() {
  if (dlerror() != nullptr) dlerror();  // the second call frees the message
  if (slot_ != nullptr) *slot_ = saved_result_;
}

void* require_next_symbol(const char* name, const char* version) {
  void* symbol = find_next_symbol(name, version);
  if (symbol == nullptr) exit_for_missing_symbol(name);
  return symbol;
}

// The linker defines these bounds of the section.
[[gnu::visibility("hidden")]] extern LibcSymbol first_libc_symbol[] asm(
    "__start_kappa_libc_symbols");
[[gnu::visibility("hidden")]] extern LibcSymbol last_libc_symbol[] asm("__stop_kappa_libc_symbols");

void resolve_libc_symbols() {
  // No public function saves this state. It is one pointer in static TLS since glibc 2.34.
  if (void* state = dlvsym(RTLD_NEXT, "__libc_dlerror_result", "GLIBC_PRIVATE")) {
    dlerror_state_offset = static_cast<char*>(state) - get_thread_pointer();
  }
  for (LibcSymbol& symbol : std::span{+first_libc_symbol, +last_libc_symbol}) {
    symbol.address = dlsym(RTLD_NEXT, symbol.name);
  }
}

ModuleDefinition get_module_extent(const dl_phdr_info& library) {
  ModuleDefinition module{~Word{0}, 0, library.dlpi_addr};
  for (int index = 0; index < library.dlpi_phnum; ++index) {
    const auto& segment = library.dlpi_phdr[index];
    if (segment.p_type != PT_LOAD) continue;
    module.begin = std::min(module.begin, module.bias + segment.p_vaddr);
    module.end = std::max(module.end, module.bias + segment.p_vaddr + segment.p_memsz);
  }
  return module;
}

ModuleDefinition find_module_extent(const void* address) {
  ModuleDefinition extent{reinterpret_cast<Word>(address), 0, 0};
  dl_iterate_phdr(
      [](dl_phdr_info* library, std::size_t, void* result) {
        auto& query = *static_cast<ModuleDefinition*>(result);
        const ModuleDefinition module = get_module_extent(*library);
        if (query.begin < module.begin || query.begin >= module.end) return 0;
        query = module;
        return 1;
      },
      &extent);
  return extent;
}

}  // namespace kappa::recorder
