#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <span>

#include "model/trace.h"
#include "source-mapper/source_location.h"
#include "source-mapper/source_options.h"

namespace kappa::source_mapper {

class CodeBase;
class ConstructFinder;
struct ProgramVariant;

/// Maps call paths to source locations. Files are parsed on demand, and cached for the lifetime of
/// this object. Not thread-safe.
class SourceMap {
 public:
  /// Throws InputError if an option names a missing directory, or the build fails. `trace` must
  /// outlive this object.
  SourceMap(const model::Trace& trace, const SourceOptions& options);
  /// Creates a view of the same files as the build `variant` compiles them. Each call path maps to
  /// the same source text as in `original`, which must outlive this object.
  SourceMap(SourceMap& original, ProgramVariant variant);
  SourceMap(SourceMap&& other) noexcept;
  ~SourceMap();

  /// Splits each of `paths` that represents several call sites in its caller into one path for each
  /// site. `trace` must be the trace that was given to the constructor.
  void split_call_sites(model::Trace& trace, std::span<const model::CallPathId> paths);

  /// Returns the location of the call or directive that `path` ends in. If `may_parse` is false, no
  /// further file is parsed.
  std::optional<SourceLocation> find_source_location(model::CallPathId path, bool may_parse = true);

  /// Returns the location of the outermost loop around any call on `path`.
  std::optional<SourceLocation> find_loop_location(model::CallPathId path);
  /// Whether the OpenMP barrier at `path` ends a construct, and is not a `barrier` directive.
  bool is_implicit_barrier(model::CallPathId path);

  /// Returns the directory that locations are relative to, if sources were found.
  std::optional<std::filesystem::path> get_root() const;
  /// Returns the content of `file`, which is named as in a SourceLocation, if it was found.
  std::optional<std::string> get_text(const std::string& file);

  /// A reason for inexact locations (missing sources, Fortran, parse errors), with its remedy.
  struct Note {
    std::string kind;
    std::uint64_t count = 0;
    std::string message;
  };
  /// Returns the notes for all lookups so far.
  std::vector<Note> get_notes() const;

  CodeBase& get_code_base();
  ConstructFinder& get_construct_finder();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace kappa::source_mapper
