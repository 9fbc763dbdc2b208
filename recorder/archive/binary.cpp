#include "recorder/archive/binary.h"

#include <cxxabi.h>
#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <map>
#include <unordered_map>
#include <utility>

namespace kappa::recorder {
namespace {

using Address = std::uint64_t;

/// Ranges of addresses that do not overlap.
template <class Value>
class AddressRangeMap {
 public:
  void add_range(Address begin, Address end, const Value& value) {
    if (begin != 0) ranges_.try_emplace(begin, end, value);
  }
  void add_range(Dwarf_Die& die, const Value& value) {
    Dwarf_Addr base = 0, begin = 0, end = 0;
    for (ptrdiff_t next = 0; (next = dwarf_ranges(&die, next, &base, &begin, &end)) > 0;) {
      if (begin < end) add_range(begin, end, value);
    }
  }
  Value* find(Address address) {
    auto next_range = ranges_.upper_bound(address);
    if (next_range == ranges_.begin()) return nullptr;
    auto& [end, value] = std::prev(next_range)->second;
    return address < end ? &value : nullptr;
  }

 private:
  std::map<Address, std::pair<Address, Value>> ranges_;
};

/// Calls `visit` on each child of `parent`, and recurses into those for which it returns true.
template <class Visit>
void visit_children(Dwarf_Die& parent, const Visit& visit) {
  Dwarf_Die child;
  if (dwarf_child(&parent, &child) != 0) return;
  do {
    if (visit(child)) visit_children(child, visit);
  } while (dwarf_siblingof(&child, &child) == 0);
}

std::string get_string_attribute(Dwarf_Die& die, unsigned name) {
  Dwarf_Attribute attribute;
  const char* text = dwarf_formstring(dwarf_attr_integrate(&die, name, &attribute));
  return text != nullptr ? text : "";
}

Dwarf_Word get_numeric_attribute(Dwarf_Die& die, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word number = 0;
  if (dwarf_attr_integrate(&die, name, &attribute) != nullptr &&
      dwarf_formaddr(&attribute, &number) != 0) {
    dwarf_formudata(&attribute, &number);
  }
  return number;
}

std::string get_symbol(Dwarf_Die& die) {
  const std::string linkage_name = get_string_attribute(die, DW_AT_linkage_name);
  return linkage_name.empty() ? get_string_attribute(die, DW_AT_name) : linkage_name;
}

std::string demangle_symbol(const std::string& symbol) {
  if (!symbol.starts_with("_Z")) return symbol;
  const std::unique_ptr<char, void (*)(void*)> name{
      abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr), std::free};
  return name ? name.get() : symbol;
}

/// Removes a suffix such as ".isra.0" or "@GLIBC_2.2". The suffix of an OpenMP body stays.
std::string strip_symbol_suffix(const std::string& symbol) {
  if (is_openmp_body(symbol)) return symbol;
  return symbol.substr(0, symbol.find_first_of(".@", 1));
}

std::string get_full_path(Dwarf_Die& unit, const char* file) {
  if (file == nullptr) return {};
  return (std::filesystem::path{get_string_attribute(unit, DW_AT_comp_dir)} / file)
      .lexically_normal();
}

/// Returns the path of the file whose index is the attribute `name` of `die`.
std::string get_file_attribute(Dwarf_Die& die, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word index = 0;
  Dwarf_Die unit;
  Dwarf_Files* files = nullptr;
  if (dwarf_formudata(dwarf_attr_integrate(&die, name, &attribute), &index) != 0 ||
      dwarf_cu_die(attribute.cu, &unit, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr) ==
          nullptr ||
      dwarf_getsrcfiles(&unit, &files, nullptr) != 0) {
    return {};
  }
  return get_full_path(unit, dwarf_filesrc(files, index, nullptr, nullptr));
}

SourceLine get_line_attributes(Dwarf_Die& die, unsigned file, unsigned line) {
  return {get_file_attribute(die, file), static_cast<int>(get_numeric_attribute(die, line))};
}

SourceLine get_source_line(Dwarf_Die& unit, Dwarf_Line* row) {
  SourceLine line;
  if (row == nullptr || dwarf_lineno(row, &line.number) != 0) return {};
  line.file = get_full_path(unit, dwarf_linesrc(row, nullptr, nullptr));
  return line;
}

Function get_function(Dwarf_Die& die) {
  const std::string symbol = get_symbol(die);
  return {
      symbol.starts_with("_Z") ? demangle_symbol(symbol) : get_string_attribute(die, DW_AT_name),
      symbol, get_line_attributes(die, DW_AT_decl_file, DW_AT_decl_line)};
}

struct CompilationUnit {
  Dwarf_Die die;
  bool is_indexed = false;
  AddressRangeMap<Dwarf_Die> functions;
  std::unordered_map<std::string, Address> entries;
};

struct CallSiteEntry {
  Address return_address;
  bool is_tail;
  Dwarf_Die die;
};

std::vector<CallSiteEntry> collect_call_sites(Dwarf_Die& function) {
  std::vector<CallSiteEntry> sites;
  visit_children(function, [&](Dwarf_Die& die) {
    const int tag = dwarf_tag(&die);
    if (tag != DW_TAG_call_site && tag != DW_TAG_GNU_call_site) return tag != DW_TAG_subprogram;
    Address return_address =
        get_numeric_attribute(die, tag == DW_TAG_call_site ? DW_AT_call_return_pc : DW_AT_low_pc);
    if (return_address == 0) return_address = get_numeric_attribute(die, DW_AT_call_pc) + 1;
    sites.push_back(
        {return_address,
         dwarf_hasattr(&die, DW_AT_call_tail_call) || dwarf_hasattr(&die, DW_AT_GNU_tail_call),
         die});
    return false;
  });
  return sites;
}

CallSite make_call_site(CallSiteEntry& site, const CompilationUnit& unit) {
  CallSite call{site.return_address - 1};
  Dwarf_Attribute attribute;
  Dwarf_Die callee;
  for (const unsigned name : {DW_AT_call_origin, DW_AT_abstract_origin}) {
    if (dwarf_formref_die(dwarf_attr(&site.die, name, &attribute), &callee) == nullptr) continue;
    call.callee = get_symbol(callee);
    const auto definition = unit.entries.find(call.callee);
    if (dwarf_lowpc(&callee, &call.callee_entry) != 0 && definition != unit.entries.end()) {
      call.callee_entry = definition->second;
    }
  }
  return call;
}

}  // namespace

struct Binary::Tables {
  std::unique_ptr<Dwfl, void (*)(Dwfl*)> session{nullptr, dwfl_end};
  std::string name;
  AddressRangeMap<std::string_view> symbols;  // the session owns the strings
  std::vector<std::pair<std::string_view, Address>> exported;
  std::unordered_map<std::string_view, Address> entries;  // `exported`, built on first use
  std::vector<Address> unwind_starts;                     // function starts, for a stripped binary
  std::vector<CompilationUnit> units;
  AddressRangeMap<std::size_t> unit_ranges;

  void read_symbols(Dwfl_Module* module) {
    for (int index = 1, count = dwfl_module_getsymtab(module); index < count; ++index) {
      GElf_Sym symbol;
      GElf_Addr address = 0;
      const char* text =
          dwfl_module_getsym_info(module, index, &symbol, &address, nullptr, nullptr, nullptr);
      if (text == nullptr || GELF_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_size == 0)
        continue;
      // Of several names for one function, the public one is the shortest without underscores.
      std::string_view* existing_name = symbols.find(address);
      const auto get_alias_rank = [](std::string_view alias) {
        return std::pair{alias.starts_with('_'), alias.substr(0, alias.find('@')).size()};
      };
      if (existing_name != nullptr && get_alias_rank(text) < get_alias_rank(*existing_name))
        *existing_name = text;
      symbols.add_range(address, address + symbol.st_size, text);
      if (GELF_ST_BIND(symbol.st_info) != STB_LOCAL) exported.emplace_back(text, address);
    }
  }

  void read_unwind_starts(Elf* elf) {
    std::size_t file_size = 0;
    const char* file = elf_rawfile(elf, &file_size);
    GElf_Phdr segment;
    for (int index = 0; file != nullptr && gelf_getphdr(elf, index, &segment) != nullptr; ++index) {
      if (segment.p_type != PT_GNU_EH_FRAME || segment.p_filesz < 12 ||
          segment.p_offset + segment.p_filesz > file_size ||
          std::memcmp(file + segment.p_offset, "\x01\x1b\x03\x3b", 4) != 0) {
        continue;  // every linker uses these encodings: a header, then pairs of 32-bit offsets
      }
      for (std::size_t entry_offset = 12; entry_offset + 8 <= segment.p_filesz; entry_offset += 8) {
        std::int32_t offset = 0;
        std::memcpy(&offset, file + segment.p_offset + entry_offset, sizeof offset);
        unwind_starts.push_back(segment.p_vaddr + offset);
      }
    }
  }

  // Clang writes no .debug_aranges, so the ranges are read from each unit.
  void read_units(Dwarf* dwarf) {
    Dwarf_Die die;
    for (Dwarf_CU* unit = nullptr;
         dwarf_get_units(dwarf, unit, &unit, nullptr, nullptr, &die, nullptr) == 0;) {
      unit_ranges.add_range(die, units.size());
      units.push_back({die});
    }
  }

  CompilationUnit* find_unit(Address address) {
    const std::size_t* index = unit_ranges.find(address);
    if (index == nullptr) return nullptr;
    CompilationUnit& unit = units[*index];
    if (std::exchange(unit.is_indexed, true)) return &unit;
    // gcc puts an OpenMP body or a lambda inside its function's entry, but outside its addresses.
    visit_children(unit.die, [&unit](Dwarf_Die& die) {
      if (dwarf_tag(&die) != DW_TAG_subprogram) return dwarf_tag(&die) != DW_TAG_inlined_subroutine;
      unit.functions.add_range(die, die);
      Dwarf_Addr base = 0, begin = 0, end = 0;
      if (dwarf_ranges(&die, 0, &base, &begin, &end) > 0)
        unit.entries.emplace(get_symbol(die), begin);
      return true;
    });
    return &unit;
  }

  Function find_function_by_symbol(Address address) {
    if (const std::string_view* match = symbols.find(address)) {
      const std::string symbol = strip_symbol_suffix(std::string{*match});
      return {demangle_symbol(symbol), symbol};
    }
    // Without a file, each sampled address would be a function of its own.
    if (unwind_starts.empty()) return {fmt::format("(unknown code in {})", name)};
    const auto next_start = std::ranges::upper_bound(unwind_starts, address);
    return {
        fmt::format("{}+{:#x}", name, next_start == unwind_starts.begin() ? 0 : next_start[-1])};
  }
};

Binary::Binary(const std::string& path, const std::string& name, bool reads_debug_information)
    : tables_{std::make_unique<Tables>()} {
  static constexpr Dwfl_Callbacks callbacks{dwfl_build_id_find_elf, dwfl_standard_find_debuginfo,
                                            dwfl_offline_section_address};
  unsetenv("DEBUGINFOD_URLS");  // or libdw asks a server for what the file lacks
  tables_->name = name;
  tables_->session.reset(dwfl_begin(&callbacks));
  Dwfl_Module* module =
      dwfl_report_elf(tables_->session.get(), path.c_str(), path.c_str(), -1, 0, true);
  dwfl_report_end(tables_->session.get(), nullptr, nullptr);
  if (module == nullptr) return;
  Dwarf_Addr bias = 0;
  tables_->read_symbols(module);
  tables_->read_unwind_starts(dwfl_module_getelf(module, &bias));
  if (!reads_debug_information) return;
  if (Dwarf* dwarf = dwfl_module_getdwarf(module, &bias)) tables_->read_units(dwarf);
}

Binary::~Binary() = default;

std::vector<Frame> Binary::get_frames(Address address) {
  std::vector<Frame> frames{{tables_->find_function_by_symbol(address)}};
  CompilationUnit* unit = tables_->find_unit(address);
  if (unit == nullptr) return frames;
  if (Dwarf_Die* outer = unit->functions.find(address)) {
    if (Function function = get_function(*outer); !function.name.empty())
      frames[0].function = function;
    visit_children(*outer, [&](Dwarf_Die& die) {
      const int tag = dwarf_tag(&die);
      if (tag == DW_TAG_lexical_block) return true;
      if (tag != DW_TAG_inlined_subroutine || dwarf_haspc(&die, address) != 1) return false;
      frames.back().line = get_line_attributes(die, DW_AT_call_file, DW_AT_call_line);
      frames.push_back({get_function(die)});
      return true;
    });
  }
  frames.back().line = get_source_line(unit->die, dwarf_getsrc_die(&unit->die, address));
  return frames;
}

SourceLine Binary::find_first_line(Address entry) {
  CompilationUnit* unit = tables_->find_unit(entry);
  Dwarf_Lines* rows = nullptr;
  std::size_t count = 0;
  if (unit == nullptr || dwarf_getsrclines(&unit->die, &rows, &count) != 0) return {};
  for (std::size_t index = 0; index < count; ++index) {  // several rows may share the address
    Dwarf_Line* row = dwarf_onesrcline(rows, index);
    Dwarf_Addr address = 0;
    bool is_sequence_end = false;
    dwarf_lineendsequence(row, &is_sequence_end);
    if (dwarf_lineaddr(row, &address) == 0 && address == entry && !is_sequence_end)
      return get_source_line(unit->die, row);
  }
  return {};
}

std::optional<Address> Binary::find_entry(const std::string& symbol) {
  if (tables_->entries.empty())
    tables_->entries.insert(tables_->exported.begin(), tables_->exported.end());
  const auto match = tables_->entries.find(symbol);
  return match != tables_->entries.end() ? std::optional{match->second} : std::nullopt;
}

std::optional<CallSite> Binary::find_call_site(Address address) {
  CompilationUnit* unit = tables_->find_unit(address - 1);
  Dwarf_Die* function = unit != nullptr ? unit->functions.find(address - 1) : nullptr;
  if (function == nullptr) return std::nullopt;
  for (CallSiteEntry& site : collect_call_sites(*function)) {
    if (site.return_address == address && !site.is_tail) return make_call_site(site, *unit);
  }
  return std::nullopt;
}

std::vector<CallSite> Binary::find_tail_calls(Address entry) {
  CompilationUnit* unit = tables_->find_unit(entry);
  Dwarf_Die* function = unit != nullptr ? unit->functions.find(entry) : nullptr;
  std::vector<CallSite> calls;
  if (function == nullptr) return calls;
  for (CallSiteEntry& site : collect_call_sites(*function)) {
    if (site.is_tail) calls.push_back(make_call_site(site, *unit));
  }
  return calls;
}

}  // namespace kappa::recorder
