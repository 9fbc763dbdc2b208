#include "source-mapper/frontend/clang/preprocessor/preprocessor_tracker.h"

#include "source-mapper/frontend/clang/lowering.h"

namespace kappa::source_mapper {

using namespace clang;

namespace {

bool has_prefix(StringRef name, std::initializer_list<StringRef> prefixes) {
  return llvm::any_of(prefixes, [&](StringRef prefix) { return name.starts_with(prefix); });
}

// Macros of the operating system, the processor family and the source language, which every
// compiler for this platform sets alike.
bool is_platform_macro(StringRef name) {
  return llvm::is_contained({"WIN32", "WIN64", "linux", "unix", "_AIX", "__STDC__", "__MACH__",
                             "__sun", "__FILE__", "__LINE__", "__CHAR_BIT__"},
                            name) ||
         has_prefix(name, {"_WIN",      "_MSC_",        "_M_X64",    "_M_IX86",     "__WIN",
                           "__APPLE",   "__CYGWIN",     "__MINGW",   "__FreeBSD",   "__OpenBSD",
                           "__NetBSD",  "__ANDROID",    "__linux",   "__unix",      "__gnu_linux",
                           "__x86_64",  "__amd64",      "__i386",    "__aarch64",   "__arm",
                           "__powerpc", "__ppc",        "__PPC",     "__riscv",     "__LP64",
                           "__SIZEOF_", "__BYTE_ORDER", "__ORDER_",  "__CUDA_ARCH", "__HIP_DEVICE",
                           "__bg",      "__EMSCRIPTEN", "__BORLAND", "__ELF__",     "__CUDACC",
                           "__HIPCC",   "__NVCC"});
}

// Macros that GCC and Clang derive in the same way from -O, -f and -m flags.
bool is_target_macro(StringRef name) {
  return has_prefix(name, {"__OPTIMIZE", "__FAST_MATH__", "__CHAR_UNSIGNED__", "__STRICT_ANSI__",
                           "__MMX", "__SSE", "__SSSE", "__AVX", "__FMA", "__BMI", "__POPCNT",
                           "__F16C", "__ARM_NEON", "__ARM_FEATURE_SVE"});
}

// Macros by which compilers, and their optional features, announce themselves.
bool is_compiler_macro(StringRef name) {
  return has_prefix(name, {"__INTEL", "__ICC", "__PGI", "__NVCOMPILER", "__IBM", "__ibmxl", "__xl",
                           "__FUJITSU", "__SUNPRO", "__SANITIZE_", "__GCC_", "__STDC_"});
}

// Predefined macros whose values identify a compiler's version or the standards that it follows.
bool is_version_macro(StringRef name) {
  return has_prefix(name, {"__GNUC", "__GNUG", "__clang", "__llvm", "__VERSION__", "_OPENMP",
                           "__STDC_VERSION__", "__cplusplus", "__GXX_", "__cpp_"});
}

class PreprocessorTracker : public PPCallbacks {
 public:
  PreprocessorTracker(Preprocessor& preprocessor, const ParseJob& job, ParseResult& result,
                      BuildDependence& dependence)
      : preprocessor_{preprocessor},
        sources_{preprocessor.getSourceManager()},
        job_{job},
        result_{result},
        dependence_{dependence} {}

  void If(SourceLocation location, SourceRange, ConditionValueKind value) override {
    add_conditional(location, value == CVK_True);
  }
  void Elif(SourceLocation location, SourceRange, ConditionValueKind value,
            SourceLocation) override {
    if (value != CVK_NotEvaluated) add_conditional(location, value == CVK_True);
  }
  void Ifdef(SourceLocation location, const Token&, const MacroDefinition& macro) override {
    add_conditional(location, static_cast<bool>(macro));
  }
  void Ifndef(SourceLocation location, const Token&, const MacroDefinition& macro) override {
    add_conditional(location, !macro);
  }
  using PPCallbacks::Elifdef;
  void Elifdef(SourceLocation location, const Token& name, const MacroDefinition& macro) override {
    Ifdef(location, name, macro);
  }
  using PPCallbacks::Elifndef;
  void Elifndef(SourceLocation location, const Token& name, const MacroDefinition& macro) override {
    Ifndef(location, name, macro);
  }

  void SourceRangeSkipped(SourceRange range, SourceLocation) override {
    const auto [file, offset] = sources_.getDecomposedLoc(range.getBegin());
    if (const auto entry = files_.find(file); entry != files_.end())
      entry->second.skipped_ranges[offset] = sources_.getFileOffset(range.getEnd());
  }

  void MacroDefined(const Token& name, const MacroDirective* directive) override {
    const StringRef macro = name.getIdentifierInfo()->getName();
    const SourceLocation location = name.getLocation();
    const bool is_overridable =
        sources_.isWrittenInBuiltinFile(location) ? is_version_macro(macro)
        : sources_.isWrittenInCommandLineFile(location)
            ? can_build_define(macro)
            : tested_macros_.contains(macro) || value_macros_.contains(macro);
    if (is_overridable) overridable_macros_.insert(directive->getMacroInfo());
  }

  void MacroUndefined(const Token& name, const MacroDefinition&, const MacroDirective*) override {
    if (sources_.isWrittenInCommandLineFile(name.getLocation())) return;
    undefined_macros_.insert(name.getIdentifierInfo()->getName());
    tested_macros_.erase(name.getIdentifierInfo()->getName());
  }

  void MacroExpands(const Token& name, const MacroDefinition& macro, SourceRange,
                    const MacroArgs*) override {
    if (overridable_macros_.contains(macro.getMacroInfo()) && is_user_code(name.getLocation()) &&
        !preprocessor_.isParsingIfOrElifDirective())
      dependence_.add_expansion(sources_, name.getLocation(), *macro.getMacroInfo());
  }

  void InclusionDirective(SourceLocation location, const Token&, StringRef name, bool is_angled,
                          CharSourceRange name_range, OptionalFileEntryRef file, StringRef,
                          StringRef, const Module*, bool, SrcMgr::CharacteristicKind) override {
    if (!file || !job_.has_guessed_flags || !is_user_code(location)) return;
    if (result_.overridable_header.empty() && dependence_.is_overridable(name_range.getBegin()))
      result_.overridable_header = name;
    llvm::SmallString<256> adjacent{llvm::sys::path::parent_path(sources_.getFilename(location))};
    llvm::sys::path::append(adjacent, name);
    if (file->getName().starts_with(job_.root + "/") &&
        (is_angled || !llvm::sys::fs::exists(adjacent)))
      result_.searched_headers[name.str()] = file->getName();
  }

  void PragmaDirective(SourceLocation location, PragmaIntroducerKind introducer) override {
    if (!is_user_code(location)) return;
    const auto [file, offset] = sources_.getDecomposedSpellingLoc(location);
    const StringRef text = sources_.getBufferData(file).substr(offset);
    result_.has_openmp_pragma |=
        introducer != PIK_HashPragma || text.split('\n').first.contains("omp");
  }

  bool FileNotFound(StringRef) override { return job_.skips_missing_headers; }

  void EndOfMainFile() override {
    std::map<std::pair<std::string, std::size_t>, ConditionalBranch> branches;
    for (const auto& [file, state] : files_) {
      for (const auto& [offset, directive] : state.directives) {
        const ByteRange span = directive.branch;
        ConditionalBranch branch{state.path,
                                 span,
                                 get_line(file, span.begin) + 1,
                                 get_line(file, span.end) - 1,
                                 directive.group,
                                 directive.has_only_code};
        branch.has_line_directive = directive.has_line_directive;
        ConditionalBranch& merged = branches.try_emplace(branch.get_key(), branch).first->second;
        merged.evaluation_count += state.evaluated_directives.contains(offset) ? 1 : 0;
        // A skipped range starts at the `#` of a directive and ends after a later directive.
        const auto next = state.skipped_ranges.lower_bound(span.end);
        merged.is_taken |=
            next == state.skipped_ranges.begin() || std::prev(next)->second <= span.end;
      }
    }
    for (auto& [key, branch] : branches) result_.branches.push_back(std::move(branch));
  }

 private:
  /// One inclusion of a user's file that has conditional directives.
  struct FileState {
    std::string path;
    std::map<std::size_t, ConditionalDirective> directives;
    std::map<std::size_t, std::size_t> skipped_ranges;
    std::set<std::size_t> evaluated_directives;
  };

  /// What the result of one conditional directive depends on.
  struct ConditionInputs {
    std::map<StringRef, bool> macros;  // that the build can define, and whether they are defined
    bool has_unknown_value = false;
    bool depends_on_compiler = false;
    std::set<const MacroInfo*> expanded_macros;
    std::string definitions;  // of those, which tell apart conditions with the same text
  };

  int get_line(FileID file, std::size_t offset) const {
    return static_cast<int>(sources_.getLineNumber(file, offset));
  }

  bool is_user_code(SourceLocation location) const {
    return !Lowering::is_library(sources_, location, job_.root);
  }

  bool can_build_define(StringRef name) const {
    return job_.has_guessed_flags && !job_.known_macros.contains(name.str());
  }

  void add_conditional(SourceLocation location, bool is_taken) {
    const auto [file, offset] = sources_.getDecomposedLoc(location);
    if (!is_user_code(location) || !sources_.getFileEntryRefForID(file)) return;
    const auto [state, is_new] = files_.try_emplace(file);
    if (is_new) {
      state->second = {get_real_path(sources_, location),
                       scan_conditional_directives(sources_, file, preprocessor_.getLangOpts())};
    }
    const auto entry = state->second.directives.find(offset);
    if (entry == state->second.directives.end()) return;
    const ConditionalDirective& directive = entry->second;
    state->second.evaluated_directives.insert(offset);
    ConditionInputs inputs;
    collect_inputs(directive.condition, inputs);
    for (const auto& [name, is_defined] : inputs.macros) tested_macros_.insert(name);
    if (directive.is_guard) return;
    if (job_.has_guessed_flags && !directive.value_macros.empty()) {
      if (inputs.macros.empty() && !inputs.has_unknown_value && !inputs.depends_on_compiler) return;
      // The proof then holds for any value of these macros, which covers every branch.
      for (const StringRef name : directive.value_macros) {
        value_macros_.insert(name);
        if (const MacroInfo* macro =
                preprocessor_.getMacroInfo(preprocessor_.getIdentifierInfo(name)))
          overridable_macros_.insert(macro);
      }
      return;
    }
    const auto add_variable = [&](BuildVariable::Kind kind, std::string name, bool value) {
      result_.build_variables.push_back({kind, std::move(name), value, state->second.path,
                                         get_line(file, offset), directive.span, is_taken,
                                         directive.only_prints, !inputs.has_unknown_value});
    };
    for (const auto& [name, is_defined] : inputs.macros)
      add_variable(BuildVariable::Kind::macro, name.str(), is_defined);
    if (inputs.has_unknown_value || inputs.depends_on_compiler) {
      add_variable(BuildVariable::Kind::condition,
                   llvm::join(directive.condition, " ") + inputs.definitions, is_taken);
    }
  }

  void collect_inputs(ArrayRef<StringRef> tokens, ConditionInputs& inputs) {
    bool tests_definition = false;
    for (std::size_t index = 0; index < tokens.size(); ++index) {
      const StringRef token = tokens[index];
      if (token == "defined") {
        tests_definition = true;
      } else if (token.starts_with("__has_")) {
        const bool is_include = token.starts_with("__has_include");
        inputs.depends_on_compiler |= !is_include;
        inputs.has_unknown_value |= is_include && job_.has_guessed_flags && !tests_definition;
        if (std::exchange(tests_definition, false)) continue;
        while (index < tokens.size() && tokens[index] != ")") ++index;
      } else if (is_identifier(token) &&
                 !llvm::is_contained({"true", "false", "and", "or", "not"}, token)) {
        collect_macro_inputs(token, std::exchange(tests_definition, false), inputs);
      }
    }
  }

  void collect_macro_inputs(StringRef name, bool tests_definition, ConditionInputs& inputs) {
    const MacroInfo* macro = preprocessor_.getMacroInfo(preprocessor_.getIdentifierInfo(name));
    inputs.has_unknown_value |= value_macros_.contains(name);
    if (is_platform_macro(name) || (macro == nullptr && undefined_macros_.contains(name))) return;
    const SourceLocation definition =
        macro != nullptr ? macro->getDefinitionLoc() : SourceLocation{};
    const bool is_predefined = macro == nullptr ? name.starts_with("__") || name == "_OPENMP"
                                                : sources_.isWrittenInBuiltinFile(definition);
    if (is_predefined) {
      collect_predefined_inputs(name, macro != nullptr, tests_definition, inputs);
      return;
    }
    const bool is_flag = macro == nullptr || sources_.isWrittenInCommandLineFile(definition);
    if (is_flag && can_build_define(name)) inputs.macros.emplace(name, macro != nullptr);
    if (macro == nullptr) return;
    // The build may use another MPI library than the one whose header was found.
    inputs.has_unknown_value |=
        job_.has_guessed_flags && sources_.getFilename(definition).ends_with("/mpi.h") &&
        (!tests_definition || has_prefix(name, {"OPEN_MPI", "OMPI_", "MPICH", "I_MPI_"}));
    if (tests_definition || !inputs.expanded_macros.insert(macro).second) return;
    inputs.has_unknown_value |= overridable_macros_.contains(macro);
    if (!is_flag) inputs.definitions += "\n" + definition.printToString(sources_);
    std::vector<StringRef> body;
    for (const Token& token : macro->tokens()) {
      const IdentifierInfo* identifier = token.getIdentifierInfo();
      if (identifier != nullptr && !llvm::is_contained(macro->params(), identifier))
        body.push_back(identifier->getName());
      if (token.is(tok::r_paren)) body.emplace_back(")");
      inputs.has_unknown_value |= job_.has_guessed_flags && token.is(tok::hashhash);
    }
    collect_inputs(body, inputs);
  }

  void collect_predefined_inputs(StringRef name, bool is_defined, bool tests_definition,
                                 ConditionInputs& inputs) const {
    if (name == "_OPENMP") {
      if (can_build_define(name)) inputs.macros.emplace(name, is_defined);
      inputs.depends_on_compiler |= is_defined && !tests_definition;
    } else if (name == "__cplusplus" || name == "__STDC_VERSION__" || name == "__GNUC__") {
      const bool tests_value = is_defined && !tests_definition;
      inputs.depends_on_compiler |= tests_value;
      inputs.has_unknown_value |=
          tests_value && name != "__GNUC__" && job_.has_guessed_flags && !job_.has_target_flags;
    } else if (is_target_macro(name)) {
      inputs.has_unknown_value |= !job_.has_target_flags;
    } else if (!is_defined && !is_version_macro(name) && !is_compiler_macro(name) &&
               can_build_define(name)) {
      inputs.macros.emplace(name, false);
    } else {
      inputs.depends_on_compiler = true;
    }
  }

  Preprocessor& preprocessor_;
  const SourceManager& sources_;
  const ParseJob& job_;
  ParseResult& result_;
  BuildDependence& dependence_;

  std::map<FileID, FileState> files_;
  /// A definition that follows a test of the same macro is a default, which -D overrides.
  std::set<StringRef> tested_macros_;
  std::set<StringRef> undefined_macros_;
  std::set<StringRef> value_macros_;  // which may have any value, or be undefined
  llvm::DenseSet<const MacroInfo*> overridable_macros_;
};

}  // namespace

std::unique_ptr<PPCallbacks> make_preprocessor_tracker(Preprocessor& preprocessor,
                                                       const ParseJob& job, ParseResult& result,
                                                       BuildDependence& dependence) {
  return std::make_unique<PreprocessorTracker>(preprocessor, job, result, dependence);
}

std::string get_real_path(const SourceManager& sources, SourceLocation location) {
  llvm::SmallString<256> path{sources.getFilename(sources.getExpansionLoc(location))};
  sources.getFileManager().makeAbsolutePath(path);
  llvm::SmallString<256> real_path;
  return (llvm::sys::fs::real_path(path, real_path) ? path : real_path).str().str();
}

}  // namespace kappa::source_mapper
