#include "source-mapper/frontend/builds/compile_command.h"

#include <absl/strings/str_split.h>

#include <algorithm>

#include "source-mapper/frontend/source_tree.h"

namespace kappa::source_mapper {

namespace fs = std::filesystem;

namespace {

constexpr int max_response_file_depth = 16;

// In these lists, an entry that ends in `*` is a prefix.

constexpr std::string_view include_options =
    "-I -isystem -iquote -idirafter -include -imacros -isysroot --sysroot";
constexpr std::string_view other_kept_options = "-D -U -x -target";
constexpr std::string_view ignored_options =
    "-o -MF -MT -MQ -MJ -L -l -u -z -T -e -Xlinker -Xassembler -mllvm --param -include-pch "
    "-dumpdir -dumpbase -dumpbase-ext -aux-info --serialize-diagnostics -fp-model -rpath";

// Flags that choose outputs, diagnostics, instrumentation or linking. Some write files, so no
// compiler gets them.
constexpr std::string_view ignored_flags =
    "-c -S -E -P -s -v -w -H -pipe -p -pg -o* -M* -g* -l* -L* -Wl,* -Wa,* -R* -Q* -- --param=* "
    "--coverage -coverage -shared* -static* -rdynamic -pie -no-pie -nostdlib -nodefaultlibs "
    "-nostartfiles -save-temps* --gcc-toolchain=* --gcc-install-dir=* --driver-mode=* "
    "-fsyntax-only -fdiagnostics-* -fno-diagnostics-* -fcolor-diagnostics -fmessage-length=* "
    "-fmax-errors=* -ferror-limit=* -fdump-* -fopt-info* -fprofile-* -fno-profile-* "
    "-fauto-profile* "
    "-fcs-profile-* -ftest-coverage -fcoverage-* -fstack-usage -fcallgraph-info* -ftime-* "
    "-fproc-stat-report* -fsave-optimization-record* -foptimization-record-* -fcrash-diagnostics* "
    "-fcompare-debug* -fdeps-* -fuse-ld=* -fuse-linker-plugin -flto* -ffat-lto-objects "
    "-fdebug-* -ffile-prefix-map=* -fmacro-prefix-map=* -fpch-* -fno-pch-* -finstrument-functions* "
    "-fdriver-only -fanalyzer* -mtune=* -ipo -qopt-* -diag-* -fp-model=* "
    "-fplugin=*scorep_instrument_function.so -fplugin-arg-scorep*";

// Flags that load code or other flags, or that write a module cache.
constexpr std::string_view refused_flags =
    "-fplugin* -fpass-plugin* -fmodule* -fimplicit-module* -fcxx-modules -fprebuilt-* -mllvm*";

// Optimisations and code generation options of GCC. They are dropped where Clang rejects them.
constexpr std::string_view optimisation_flags =
    "-ftree-* -fipa-* -floop-* -fgraphite* -fsched* -fsel-* -fgcse* -finline-* -funroll-* "
    "-falign-* -fvect-* -fsimd-cost-model=* -fprefetch-* -fpeel-loops -fpeephole* -fsplit-* "
    "-funswitch-loops -ftracer -fweb -frename-registers -fivopts -fmodulo-sched* -freorder-* "
    "-fpredictive-commoning -fvariable-expansion-* -fexpensive-optimizations -fcaller-saves "
    "-fdevirtualize* -fbranch-* -fguess-branch-* -fira-* -flra-* -fcse-* -fdce -fdse "
    "-fcrossjumping -fif-conversion* -fpartial-inlining -fearly-inlining -findirect-inlining "
    "-fkeep-* -fmerge-* -fconserve-stack -fdefer-pop -fforce-addr -fstrength-reduce "
    "-frerun-* -ftoplevel-reorder -fwhole-program -fstack-* -fcf-protection* -fsanitize* "
    "-fvar-tracking* -fcode-hoisting -fstore-merging -fcx-limited-range -fcx-fortran-rules "
    "-fsignaling-nans -ffloat-store -faggressive-loop-optimizations -flifetime-dse* "
    "-fgnu-unique -fsemantic-interposition -fconcepts* -fcoroutines -fconstexpr-* -fhardened "
    "-foffload* "
    "-frandom-seed=* -fcanon-prefix-map -fopenmp-simd -mprefer-* -mfpmath=* -mrecip* "
    "-mveclibabi=* -maccumulate-outgoing-args -mavx256-split-* -mvzeroupper -mieee-fp "
    "-minline-* -mstringop-* -mtls-dialect=* -mcmodel=*";

// Instruction sets, which reach the source only as predefined macros.
constexpr std::string_view instruction_set_flags =
    "-march=* -mcpu=* -mavx* -msse* -mamx-* -mapx* -m3dnow* -mabm -mhle -mmwait -mprefetchwt1";

bool is_listed(std::string_view flag, std::string_view list) {
  for (const auto item : absl::StrSplit(absl::string_view{list.data(), list.size()}, ' ')) {
    const std::string_view entry{item.data(), item.size()};
    const std::size_t star = entry.find('*');
    if (star == std::string_view::npos
            ? flag == entry
            : flag.starts_with(entry.substr(0, star)) && flag.ends_with(entry.substr(star + 1)))
      return true;
  }
  return false;
}

// -fno-x and -mno-x are classified as -fx and -mx are.
std::string remove_negation(const std::string& flag) {
  return is_listed(flag, "-fno-* -mno-*") ? flag.substr(0, 2) + flag.substr(5) : flag;
}

// Splits `-DN=1` and `--include=a.h` into the option's short name and its value.
std::optional<std::pair<std::string, std::string>> split_joined_option(const std::string& flag) {
  static const std::vector<std::pair<std::string, std::string>> prefixes{
      {"-D", "-D"},
      {"-U", "-U"},
      {"-I", "-I"},
      {"-x", "-x"},
      {"-isystem", "-isystem"},
      {"-iquote", "-iquote"},
      {"-idirafter", "-idirafter"},
      {"-include", "-include"},
      {"-imacros", "-imacros"},
      {"--define-macro=", "-D"},
      {"--undefine-macro=", "-U"},
      {"--include-directory=", "-I"},
      {"--include=", "-include"},
      {"--imacros=", "-imacros"},
      {"--sysroot=", "--sysroot"},
      {"--target=", "-target"}};
  for (const auto& [prefix, option] : prefixes) {
    if (flag.starts_with(prefix)) return std::pair{option, flag.substr(prefix.size())};
  }
  return std::nullopt;
}

void add_unsupported_flag(const std::string& flag, TranslatedCommand& command) {
  if (command.unsupported_flag.empty()) command.unsupported_flag = flag;
}

void add_option(const std::string& option, const std::string& value,
                const CommandTranslator::Relocate& relocate_path, TranslatedCommand& command) {
  if (option == "-x" && value != "c" && value != "c++") {
    command.has_target_flags &= value == "none";  // Intel's -xHost and the like
  } else if (option == "-I" && value == "-") {
    add_unsupported_flag("-I-", command);
  } else if (is_include_option(option)) {
    command.flags.append_range(Flags{option, relocate_path(value)});
  } else if (is_listed(option, other_kept_options)) {
    command.flags.append_range(Flags{option, value});
  }
}

void add_flag(const std::string& flag, TranslatedCommand& command) {
  if (is_listed(flag, "-fopenmp -fopenmp=* -qopenmp -fiopenmp -openmp -mp -mp=*")) {
    command.flags.emplace_back("-fopenmp");
  } else if (is_listed(flag, ignored_flags) || flag == "-fno-lto") {
    return;
  } else if (is_listed(flag, "-W* -pedantic* --pedantic*")) {
    command.warning_flags.push_back(flag);
  } else if (!is_listed(flag, refused_flags) &&
             is_listed(flag,
                       "-f* -m* -O* -std=* --std=* -stdlib=* -ansi -pthread -nostdinc* -undef "
                       "-trigraphs")) {
    command.flags.push_back(flag);
    // The build may have run on another processor than this one.
    command.has_target_flags &= !flag.ends_with("=native");
  } else {
    add_unsupported_flag(flag, command);
  }
}

// Returns the index of the compiler in `arguments`, or 0 if none is recognised.
std::size_t find_compiler(const Flags& arguments, TranslatedCommand& command) {
  for (std::size_t index = 0; index < arguments.size(); ++index) {
    const std::string& word = arguments[index];
    if (has_separate_value(word) || word == "-c") break;
    if (!word.starts_with('-') && !word.contains('=') && !get_compiler_name(word).empty()) {
      command.compiler = word;
      return index;
    }
    command.may_hide_flags |= !is_launcher(word) && !is_listed(word, "CCACHE_* LC_* LANG=*");
  }
  command.may_hide_flags = true;
  return 0;
}

}  // namespace

std::string get_compiler_name(const std::string& program) {
  std::string name = fs::path{program}.filename();
  if (is_listed(name, "*.mpich *.openmpi")) name.resize(name.rfind('.'));
  if (const std::size_t end = name.find_last_not_of("0123456789.");
      end != std::string::npos && name[end] == '-')
    name.resize(end);
  // Only a target triple may come first: `scorep-gcc` adds flags of its own.
  if (name.contains("-linux-")) name.erase(0, name.rfind('-') + 1);
  return is_listed(name,
                   "cc c++ gcc g++ clang clang++ amdclang amdclang++ armclang armclang++ icc icpc "
                   "icx icpx mpicc mpicxx mpic++ mpiCC mpigcc mpigxx mpiicc mpiicpc mpiicx mpiicpx")
             ? name
             : "";
}

bool is_launcher(const std::string& program) {
  return is_listed(fs::path{program}.filename().string(),
                   "ccache sccache distcc icecc buildcache env time nice");
}

bool is_include_option(std::string_view flag) { return is_listed(flag, include_options); }

bool has_separate_value(std::string_view flag) {
  return is_include_option(flag) || is_listed(flag, other_kept_options) ||
         is_listed(flag, ignored_options);
}

// Reads response files, and unwraps the flags that are meant for the preprocessor.
void CommandTranslator::expand_arguments(const Flags& arguments, const Relocate& relocate_path,
                                         int depth, Flags& expanded,
                                         TranslatedCommand& command) const {
  for (const std::string& argument : arguments) {
    if (!argument.starts_with('@')) {
      expanded.push_back(argument);
      continue;
    }
    const std::string path = relocate_path(argument.substr(1));
    const auto generated = generated_files_.find(path);
    const auto text = generated != generated_files_.end() ? generated->second : read_file(path);
    if (text && depth < max_response_file_depth && command.unsupported_flag.empty()) {
      expand_arguments(parser_.split_arguments(*text), relocate_path, depth + 1, expanded, command);
    } else {
      add_unsupported_flag(argument, command);
    }
  }
  if (depth > 0) return;
  // The driver puts these after its own -D and -U, wherever they stand.
  Flags driver_flags;
  Flags preprocessor_flags;
  for (std::size_t index = 0; index < expanded.size(); ++index) {
    const std::string& flag = expanded[index];
    if (flag.starts_with("-Wp,")) {
      preprocessor_flags.append_range(Flags{absl::StrSplit(flag.substr(4), ',')});
    } else if (is_listed(flag, "-Xpreprocessor -Xclang") && index + 1 < expanded.size()) {
      preprocessor_flags.push_back(expanded[++index]);
    } else {
      driver_flags.push_back(flag);
    }
  }
  expanded = std::move(driver_flags);
  expand_arguments(preprocessor_flags, relocate_path, 1, expanded, command);
}

// Fills in `is_accepted_`, by bisection.
void CommandTranslator::probe_flags(std::span<const std::string> flags, bool is_cxx) {
  if (flags.empty()) return;
  const std::string file = is_cxx ? "/kappa-probe.cpp" : "/kappa-probe.c";
  // Clang only warns about the flags of GCC that it does not implement.
  const ParseJob job{
      .command = {file, "/", {flags.begin(), flags.end()}},
      .parser_flags = {"-Werror", "-Wno-deprecated", "-Wno-deprecated-ofast",
                       "-Wno-overriding-option", "-Wno-unused-command-line-argument"},
      .preprocess_only = true,
      .overlay = {{file, "\n"}}};
  const bool is_accepted = parser_.parse(job).error_count == 0;
  if (is_accepted || flags.size() == 1) {
    for (const std::string& flag : flags) is_accepted_[{flag, is_cxx}] = is_accepted;
    return;
  }
  probe_flags(flags.first(flags.size() / 2), is_cxx);
  probe_flags(flags.subspan(flags.size() / 2), is_cxx);
}

void CommandTranslator::remove_rejected_flags(bool is_cxx, TranslatedCommand& command) {
  Flags new_flags;
  for (std::size_t index = 0; index < command.flags.size(); ++index) {
    const std::string& flag = command.flags[index];
    if (has_separate_value(flag)) {
      ++index;
    } else if (!is_listed(flag, "-O -O0 -O1 -O2 -O3 -fopenmp -march=x86-64") &&
               !is_accepted_.contains({flag, is_cxx})) {
      new_flags.push_back(flag);
    }
  }
  probe_flags(new_flags, is_cxx);
  std::erase_if(command.flags, [&](const std::string& flag) {
    const auto entry = is_accepted_.find({flag, is_cxx});
    if (entry == is_accepted_.end() || entry->second) return false;
    const std::string positive = remove_negation(flag);
    // GCC ignores a standard of the other language.
    const bool is_foreign_standard = flag.starts_with("-std=") && flag.contains("++") != is_cxx;
    if (is_listed(positive, optimisation_flags) || is_foreign_standard) return true;
    if (is_listed(positive, instruction_set_flags)) {
      command.has_target_flags = false;
    } else {
      add_unsupported_flag(flag, command);
    }
    return true;
  });
}

TranslatedCommand CommandTranslator::translate_command(const Flags& arguments, bool is_cxx_file,
                                                       const Relocate& relocate_path) {
  TranslatedCommand command;
  if (arguments.empty()) return {.may_hide_flags = true};
  const std::size_t compiler_index = find_compiler(arguments, command);
  const std::string driver =
      command.compiler.empty() ? arguments[0] : get_compiler_name(command.compiler);
  if (is_listed(driver, "*++ *xx *CC *icpc *icpx")) command.flags = {"-x", "c++"};
  Flags flags;
  expand_arguments({arguments.begin() + 1 + std::ptrdiff_t(compiler_index), arguments.end()},
                   relocate_path, 0, flags, command);
  for (std::size_t index = 0; index < flags.size(); ++index) {
    const std::string& flag = flags[index];
    if (!flag.starts_with('-')) {
      command.may_hide_flags |= flag.find_first_of("$`") != std::string::npos;
    } else if (has_separate_value(flag)) {
      if (++index < flags.size()) add_option(flag, flags[index], relocate_path, command);
    } else if (const auto option = split_joined_option(flag)) {
      add_option(option->first, option->second, relocate_path, command);
    } else {
      add_flag(flag, command);
    }
  }
  bool is_cxx = is_cxx_file;
  for (std::size_t index = 0; index + 1 < command.flags.size(); ++index) {
    if (command.flags[index] == "-x") is_cxx = command.flags[index + 1] == "c++";
  }
  remove_rejected_flags(is_cxx, command);
  command.has_target_flags &= !command.may_hide_flags;
  return command;
}

}  // namespace kappa::source_mapper
