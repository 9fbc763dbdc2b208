// One executable or library: its symbols, lines, inlined functions and tail calls.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace kappa::recorder {

struct SourceLine {
  std::string file;
  int number = 0;
  auto operator<=>(const SourceLine&) const = default;
};

struct Function {
  std::string name;    // demangled
  std::string symbol;  // without the suffix of a compiler-generated clone
  SourceLine start;
  auto operator<=>(const Function&) const = default;
};

struct Frame {
  Function function;
  SourceLine line;
};

/// A call, as the debugging information describes it. Addresses are those of the file.
struct CallSite {
  std::uint64_t instruction = 0;   // an address within it
  std::string callee;              // its symbol; empty for a call through a pointer
  std::uint64_t callee_entry = 0;  // where the same unit defines it, or 0
};

/// Whether a compiler made this function from the block of an OpenMP directive.
inline bool is_openmp_body(const std::string& symbol) {
  return symbol.contains("._omp_") || symbol.contains(".omp_");
}

/// Addresses are those of the file, without the load bias. Not thread-safe.
class Binary {
 public:
  /// A file that cannot be read has no symbols. An address without one is named `name`+OFFSET.
  Binary(const std::string& path, const std::string& name, bool reads_debug_information);
  ~Binary();

  /// Returns the function that contains `address` and those inlined there, outermost first. The
  /// result is never empty.
  std::vector<Frame> get_frames(std::uint64_t address);
  /// Returns the first source line of the function that starts at `entry`.
  SourceLine find_first_line(std::uint64_t entry);
  /// Returns the address of the non-local function `symbol`.
  std::optional<std::uint64_t> find_entry(const std::string& symbol);

  /// Returns the call whose return address is `address`.
  std::optional<CallSite> find_call_site(std::uint64_t address);
  /// Returns the tail calls of the function that starts at `entry`.
  std::vector<CallSite> find_tail_calls(std::uint64_t entry);

 private:
  struct Tables;
  std::unique_ptr<Tables> tables_;
};

}  // namespace kappa::recorder
