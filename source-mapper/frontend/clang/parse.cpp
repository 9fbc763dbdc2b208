// The entry points of the module.
#include <clang/AST/ASTConsumer.h>
#include <clang/Frontend/CompilerInstance.h>
#include <clang/Frontend/FrontendAction.h>
#include <clang/Frontend/FrontendActions.h>
#include <clang/Lex/LexDiagnostic.h>
#include <clang/Lex/Preprocessor.h>
#include <clang/Lex/PreprocessorOptions.h>
#include <clang/Tooling/JSONCompilationDatabase.h>
#include <clang/Tooling/Tooling.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/StringSaver.h>
#include <llvm/Support/VirtualFileSystem.h>

#include "source-mapper/frontend/clang/lowering.h"
#include "source-mapper/frontend/clang/preprocessor/preprocessor_tracker.h"

namespace kappa::source_mapper {
namespace {

constexpr std::size_t max_error_lines = 100;

class ErrorCounter : public clang::DiagnosticConsumer {
 public:
  explicit ErrorCounter(ParseResult& result) : result_{result} {}

  void HandleDiagnostic(clang::DiagnosticsEngine::Level level,
                        const clang::Diagnostic& diagnostic) override {
    if (level < clang::DiagnosticsEngine::Error) return;
    if (diagnostic.getID() == clang::diag::err_pp_file_not_found &&
        result_.missing_header.empty()) {
      result_.missing_header = diagnostic.getArgStdStr(0);
    }
    result_.has_error_directive |= diagnostic.getID() == clang::diag::err_pp_hash_error;
    const bool has_location = diagnostic.hasSourceManager() && diagnostic.getLocation().isValid();
    if (has_location && result_.error_lines.size() < max_error_lines) {
      const clang::SourceManager& sources = diagnostic.getSourceManager();
      result_.error_lines.emplace_back(get_real_path(sources, diagnostic.getLocation()),
                                       sources.getExpansionLineNumber(diagnostic.getLocation()));
    }
    if (result_.error_count++ > 0) return;
    if (has_location) {
      const auto location = diagnostic.getSourceManager().getPresumedLoc(diagnostic.getLocation());
      result_.first_error = llvm::sys::path::filename(location.getFilename()).str() + ":" +
                            std::to_string(location.getLine()) + ": ";
    }
    llvm::SmallString<128> text;
    diagnostic.FormatDiagnostic(text);
    result_.first_error += text.str();
  }

 private:
  ParseResult& result_;
};

class LoweringConsumer : public clang::ASTConsumer {
 public:
  LoweringConsumer(const ParseJob& job, ParseResult& result) : job_{job}, result_{result} {}

  // Library functions are described by tables, and their bodies take half the time of a C++ parse.
  bool shouldSkipFunctionBody(clang::Decl* declaration) override {
    return Lowering::is_library(declaration->getASTContext().getSourceManager(),
                                declaration->getLocation(), job_.root);
  }

  void HandleTranslationUnit(clang::ASTContext& context) override {
    if (job_.program == nullptr || (result_.error_count > 0 && !job_.lowers_despite_errors)) return;
    build_dependence.index_types(context, job_.root);
    const std::scoped_lock lock{*job_.mutex};
    result_.functions = Lowering{context, job_, pragmas, build_dependence}.lower_translation_unit();
    build_dependence.mark_overridable_code(result_.functions);
  }

  PragmaLog pragmas;
  BuildDependence build_dependence;

 private:
  const ParseJob& job_;
  ParseResult& result_;
};

// Replaces the contents of the files in `job.overlay` that exist, by whichever path they are
// reached.
void remap_files(const ParseJob& job, clang::CompilerInstance& compiler) {
  for (const auto& [path, text] : job.overlay) {
    if (!llvm::sys::fs::exists(path)) continue;
    compiler.getPreprocessorOpts().addRemappedFile(
        path, llvm::MemoryBuffer::getMemBufferCopy(text, path).release());
  }
}

class LoweringAction : public clang::ASTFrontendAction {
 public:
  LoweringAction(const ParseJob& job, ParseResult& result) : job_{job}, result_{result} {}

  bool BeginInvocation(clang::CompilerInstance& compiler) override {
    remap_files(job_, compiler);
    return true;
  }

  std::unique_ptr<clang::ASTConsumer> CreateASTConsumer(clang::CompilerInstance& compiler,
                                                        llvm::StringRef) override {
    compiler.getFrontendOpts().SkipFunctionBodies = true;
    // Continue after a missing header, so that the rest of the file still yields line numbers.
    compiler.getDiagnostics().setFatalsAsError(true);
    auto consumer = std::make_unique<LoweringConsumer>(job_, result_);
    consumer->pragmas.attach_preprocessor(compiler.getPreprocessor());
    compiler.getPreprocessor().addPPCallbacks(make_preprocessor_tracker(
        compiler.getPreprocessor(), job_, result_, consumer->build_dependence));
    return consumer;
  }

 private:
  const ParseJob& job_;
  ParseResult& result_;
};

class PreprocessAction : public clang::PreprocessOnlyAction {
 public:
  PreprocessAction(const ParseJob& job, ParseResult& result) : job_{job}, result_{result} {}

  bool BeginInvocation(clang::CompilerInstance& compiler) override {
    remap_files(job_, compiler);
    return true;
  }

  bool BeginSourceFileAction(clang::CompilerInstance& compiler) override {
    compiler.getDiagnostics().setFatalsAsError(true);
    compiler.getPreprocessor().addPPCallbacks(
        make_preprocessor_tracker(compiler.getPreprocessor(), job_, result_, build_dependence_));
    return true;
  }

 private:
  const ParseJob& job_;
  ParseResult& result_;
  BuildDependence build_dependence_;
};

ParseResult parse_unit(const ParseJob& job) {
  auto files = llvm::makeIntrusiveRefCnt<llvm::vfs::OverlayFileSystem>(
      llvm::vfs::createPhysicalFileSystem());
  auto overlay = llvm::makeIntrusiveRefCnt<llvm::vfs::InMemoryFileSystem>();
  files->pushOverlay(overlay);
  for (const auto& [path, text] : job.overlay) {
    if (!llvm::sys::fs::exists(path))
      overlay->addFile(path, 0, llvm::MemoryBuffer::getMemBufferCopy(text, path));
  }
  for (const std::string& directory : {std::string{job.command.directory}, std::string{job.root}}) {
    if (const std::error_code error = files->setCurrentWorkingDirectory(directory); !error) break;
  }

  std::vector<std::string> arguments{
      "clang",           "-fsyntax-only", "-fno-caret-diagnostics", "-fno-spell-checking",
      "-ferror-limit=0", "-resource-dir", KAPPA_CLANG_RESOURCE_DIR};
  arguments.append_range(job.command.flags);
  arguments.append_range(job.parser_flags);
  arguments.push_back(job.command.file);

  ParseResult result;
  ErrorCounter error_counter{result};
  const auto manager =
      llvm::makeIntrusiveRefCnt<clang::FileManager>(clang::FileSystemOptions{}, files);
  std::unique_ptr<clang::FrontendAction> action = std::make_unique<LoweringAction>(job, result);
  if (job.preprocess_only) action = std::make_unique<PreprocessAction>(job, result);
  clang::tooling::ToolInvocation invocation{arguments, std::move(action), manager.get()};
  invocation.setDiagnosticConsumer(&error_counter);
  if (!invocation.run() && result.error_count == 0) {
    result.error_count = 1;
    result.first_error = "Clang did not accept the compile command";
  }
  return result;
}

std::vector<CompileCommand> read_commands(const std::string& path, std::string& error) {
  std::unique_ptr<clang::tooling::CompilationDatabase> database =
      clang::tooling::JSONCompilationDatabase::loadFromFile(
          path, error, clang::tooling::JSONCommandLineSyntax::Gnu);
  std::vector<CompileCommand> commands;
  if (!database) return commands;
  for (auto& command : database->getAllCompileCommands()) {
    commands.push_back({command.Filename, command.Directory, std::move(command.CommandLine)});
  }
  return commands;
}

std::vector<std::string> split_arguments(const std::string& text) {
  llvm::BumpPtrAllocator allocator;
  llvm::StringSaver saver{allocator};
  llvm::SmallVector<const char*> arguments;
  llvm::cl::TokenizeGNUCommandLine(text, saver, arguments);
  return {arguments.begin(), arguments.end()};
}

}  // namespace
}  // namespace kappa::source_mapper

extern "C" [[gnu::visibility("default")]] const kappa::source_mapper::Parser kappa_parser{
    kappa::source_mapper::parse_unit, kappa::source_mapper::read_commands,
    kappa::source_mapper::split_arguments};
