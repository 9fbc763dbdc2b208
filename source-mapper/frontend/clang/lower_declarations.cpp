// Finds the user's functions, and names functions, variables and source locations.
#include <clang/AST/ASTLambda.h>
#include <clang/AST/Attr.h>
#include <clang/AST/DeclFriend.h>
#include <clang/AST/DeclTemplate.h>
#include <clang/Basic/SourceManager.h>
#include <clang/Lex/Lexer.h>

#include <cstring>

#include "source-mapper/frontend/clang/lowering.h"

namespace kappa::source_mapper {

using namespace clang;

Lowering::Lowering(ASTContext& context, const ParseJob& job, const PragmaLog& pragmas,
                   BuildDependence& build)
    : context_{context},
      sources_{context.getSourceManager()},
      job_{job},
      pragmas_{pragmas},
      build_{build},
      program_{*job.program},
      terms_{job.program->terms},
      mangler_{context.createMangleContext()} {}

std::vector<Function*> Lowering::lower_translation_unit() {
  const TranslationUnitDecl* unit = context_.getTranslationUnitDecl();
  for (const Decl* declaration : unit->decls()) find_request_type(declaration);
  record_macro_uses();
  visit_declaration(unit);
  do {
    lower_globals();
    while (!pending_functions_.empty()) {
      const FunctionDecl* next = pending_functions_.back();
      pending_functions_.pop_back();
      lower_function(next);
    }
  } while (!globals_.empty() || !static_locals_.empty());
  return added_functions_;
}

void Lowering::find_request_type(const Decl* declaration) {
  if (const auto* linkage = dyn_cast<LinkageSpecDecl>(declaration)) {
    for (const Decl* inner : linkage->decls()) find_request_type(inner);
  } else if (const auto* alias = dyn_cast<TypedefDecl>(declaration)) {
    has_integer_requests_ |=
        alias->getName() == "MPI_Request" && alias->getUnderlyingType()->isIntegerType();
  }
}

// The preprocessor's record shows a macro wherever it stands: in an enumerator, a default
// argument or a template argument too.
void Lowering::record_macro_uses() {
  for (unsigned index = 0; index < sources_.local_sloc_entry_size(); ++index) {
    const SrcMgr::SLocEntry& entry = sources_.getLocalSLocEntry(index);
    if (!entry.isExpansion() || !entry.getExpansion().isMacroBodyExpansion()) continue;
    const SourceLocation use = entry.getExpansion().getExpansionLocStart();
    if (use.isInvalid()) continue;
    const char* name = sources_.getCharacterData(use);
    for (const char* wildcard : {"MPI_ANY_SOURCE", "MPI_ANY_TAG"}) {
      if (std::strncmp(name, wildcard, std::strlen(wildcard)) == 0 &&
          !is_library(sources_, use, job_.root))
        program_.wildcards.insert(wildcard);
    }
    // The library's macros, such as assert, only report their position.
    for (const char* macro : {"__LINE__", "__COUNTER__"}) {
      if (std::strncmp(name, macro, std::strlen(macro)) == 0 &&
          !is_library(sources_, sources_.getSpellingLoc(use), job_.root))
        record_position_use(use, StringRef{macro} == "__COUNTER__");
    }
  }
}

void Lowering::record_position_use(SourceLocation location, bool is_counter) {
  program_.position_uses.insert(
      {get_file(location), sources_.getFileOffset(sources_.getExpansionLoc(location)), is_counter});
}

void Lowering::mark_called_indirectly(const FunctionDecl* function) {
  if (is_library(function) || function->isDependentContext()) return;
  program_.indirect_callees[get_function_key(function)] = get_function_name(function);
  request_function(function);
}

bool Lowering::is_library(const SourceManager& sources, SourceLocation location,
                          const std::string& root) {
  if (location.isInvalid()) return true;
  location = sources.getExpansionLoc(location);
  const StringRef file = sources.getFilename(location);
  if (!sources.isInSystemHeader(location)) return file.ends_with("/mpi.h");
  return root.size() <= 4 || !file.starts_with(root + "/");  // "/" and "/usr" hold the system's too
}

bool Lowering::is_library(const Decl* declaration) const {
  // The program may declare a library function again, but only a definition makes it its own.
  if (const auto* function = dyn_cast<FunctionDecl>(declaration)) {
    if (const FunctionDecl* definition = function->getDefinition()) {
      return is_library(sources_, definition->getLocation(), job_.root);
    }
    if (function->getBuiltinID() != 0 || function->isReplaceableGlobalAllocationFunction())
      return true;
  }
  return is_library(sources_, declaration->getCanonicalDecl()->getLocation(), job_.root);
}

void Lowering::visit_declaration(const Decl* declaration) {
  if (!isa<TranslationUnitDecl, LinkageSpecDecl>(declaration) &&
      is_library(sources_, declaration->getLocation(), job_.root)) {
    return;
  }
  if (const auto* function = dyn_cast<FunctionDecl>(declaration)) {
    // The rest are lowered when a call to them is.
    if (!function->isImplicit() &&
        (!function->isInlined() || function->isUsed() || function->isVirtualAsWritten())) {
      request_function(function);
    }
    const auto* method = dyn_cast<CXXMethodDecl>(function);
    if ((method != nullptr && method->isVirtual()) || function->hasAttr<ConstructorAttr>() ||
        function->hasAttr<DestructorAttr>() || function->hasAttr<UsedAttr>() ||
        function->isMultiVersion()) {
      mark_called_indirectly(function);
    }
    if (const auto* alias = function->getAttr<AliasAttr>()) {
      for (const std::string& suffix : {std::string{}, "@" + job_.command.file})
        program_.indirect_callees[alias->getAliasee().str() + suffix] = alias->getAliasee();
    }
  } else if (const auto* global = dyn_cast<VarDecl>(declaration)) {
    if (global->isThisDeclarationADefinition() != VarDecl::DeclarationOnly &&
        !global->isTemplated()) {
      globals_.push_back(global);
    }
  } else if (const auto* friend_declaration = dyn_cast<FriendDecl>(declaration)) {
    if (friend_declaration->getFriendDecl() != nullptr)
      visit_declaration(friend_declaration->getFriendDecl());
  } else if (const auto* pattern = dyn_cast<FunctionTemplateDecl>(declaration)) {
    for (const FunctionDecl* instance : pattern->specializations()) request_function(instance);
  } else if (const auto* class_template = dyn_cast<ClassTemplateDecl>(declaration)) {
    if (!class_template->isThisDeclarationADefinition()) return;
    for (const auto* instance : class_template->specializations()) visit_declaration(instance);
  } else if (const auto* scope = dyn_cast<DeclContext>(declaration)) {
    for (const Decl* inner : scope->decls()) visit_declaration(inner);
  }
}

void Lowering::request_function(const FunctionDecl* function) {
  const FunctionDecl* definition = nullptr;
  if (!function->hasBody(definition) || definition->isDependentContext() ||
      is_library(definition)) {
    return;
  }
  if (requested_functions_.insert(definition).second) pending_functions_.push_back(definition);
}

void Lowering::lower_function(const FunctionDecl* declaration) {
  const Stmt* body = declaration->getBody();
  if (body == nullptr) return;
  const std::string key = get_function_key(declaration);
  const FunctionDecl* pattern = declaration->getTemplateInstantiationPattern();
  const SourceLocation location = (pattern != nullptr ? pattern : declaration)->getLocation();
  if (const auto entry = program_.functions.find(key); entry != program_.functions.end()) {
    if (entry->second->file != get_file(location) && !declaration->isImplicit())
      entry->second->has_unknown_effects = true;
    return;
  }
  auto function = std::make_unique<Function>();
  function_ = function.get();
  file_ = sources_.getFileID(sources_.getExpansionLoc(location));
  const auto* method = dyn_cast<CXXMethodDecl>(declaration);
  *function = {.key = key,
               .name = get_function_name(declaration),
               .symbol = get_symbol(declaration),
               .file = get_file(location),
               .line = get_line((pattern != nullptr ? pattern : declaration)->getBeginLoc()),
               .last_line = get_line(body->getEndLoc()),
               .result = terms_.declare_temporary(key, Variable::Kind::temporary, "the result"),
               .is_external = declaration->isExternallyVisible(),
               .is_lambda = method != nullptr && method->getParent()->isLambda(),
               .is_template = pattern != nullptr};
  this_ = nullptr;
  bound_values_.clear();
  captures_.clear();
  if (method != nullptr && method->isImplicitObjectMemberFunction()) {
    const Variable* this_variable =
        terms_.declare_symbol(key + "/this", {"this", Variable::Kind::parameter, key});
    this_ = terms_.make_load(terms_.make_address(this_variable));
    function->parameters.push_back(this_variable);
  }
  initialised_record_ = this_;
  if (method != nullptr && isLambdaCallOperator(method)) enter_lambda(method);
  for (const ParmVarDecl* parameter : declaration->parameters()) {
    function->parameters.push_back(get_variable(parameter));
  }
  statement_ = scope_ = &function->body;
  line_ = function->line;
  for (const ParmVarDecl* parameter : declaration->parameters())
    read_array_bounds(parameter->getOriginalType());
  lower_members(declaration);
  lower_statement(body, function->body);
  function->unmodelled_pragma = pragmas_.find_unmodelled_pragma(sources_, body->getSourceRange());
  if (!function->unmodelled_pragma.empty()) {
    function->has_unknown_effects = true;
    expose_references(body);
  }
  add_function(std::move(function));
}

void Lowering::lower_members(const FunctionDecl* declaration) {
  if (const auto* constructor = dyn_cast<CXXConstructorDecl>(declaration)) {
    for (const CXXCtorInitializer* initialiser : constructor->inits()) {
      Term address = this_;
      QualType type = initialiser->getInit()->getType();
      if (const FieldDecl* field = initialiser->getMember()) {
        address = make_member_address(this_, field);
        type = field->getType();
      } else if (const IndirectFieldDecl* nested = initialiser->getIndirectMember()) {
        for (const NamedDecl* link : nested->chain())
          address = make_member_address(address, clang::cast<FieldDecl>(link));
        type = nested->getType();
      }
      for (const CXXBaseSpecifier& base : constructor->getParent()->bases()) {
        if (initialiser->isBaseInitializer() &&
            context_.hasSameUnqualifiedType(base.getType(), type)) {
          address = make_base_address(this_, constructor->getParent(), base);
        }
      }
      initialise_object(address, type, initialiser->getInit());
      if (uses_line_number(initialiser->getInit(), context_))
        record_position_use(constructor->getLocation());
    }
  } else if (const auto* destructor = dyn_cast<CXXDestructorDecl>(declaration)) {
    const CXXRecordDecl* record = destructor->getParent();
    for (const FieldDecl* field : record->fields())
      destroy_object(make_member_address(this_, field), field->getType());
    for (const auto& base : record->bases())
      destroy_object(make_base_address(this_, record, base), base.getType());
  }
}

// Lowers the initialisers and destructors of the pending globals into one unnamed function.
void Lowering::lower_globals() {
  auto function = std::make_unique<Function>();
  function_ = function.get();
  function->key = "(globals " + std::to_string(added_functions_.size()) + ")" + job_.command.file;
  function->file = job_.command.file;
  file_ = sources_.getMainFileID();
  statement_ = scope_ = &function->body;
  this_ = nullptr;
  bound_values_.clear();
  captures_.clear();
  for (const VarDecl* global : std::exchange(globals_, {})) {
    line_ = get_line(global->getLocation());
    // A definition in another file may override a weak one.
    program_.globals[get_variable(global)] = !global->isWeak();
    const Term address = terms_.make_address(get_variable(global));
    if (global->hasInit()) initialise_object(address, global->getType(), global->getInit());
    if (uses_line_number(global->getInit(), context_)) record_position_use(global->getLocation());
    destroy_object(address, global->getType());
  }
  for (const VarDecl* local : std::exchange(static_locals_, {}))
    destroy_object(terms_.make_address(get_variable(local)), local->getType());
  add_function(std::move(function));
}

void Lowering::add_function(std::unique_ptr<Function> function) {
  function->unit = job_.command.file;
  function->is_cxx = context_.getLangOpts().CPlusPlus;
  Function* added_function = function.get();
  if (program_.functions.try_emplace(added_function->key, std::move(function)).second)
    added_functions_.push_back(added_function);
}

std::string Lowering::get_symbol(const FunctionDecl* function) {
  if (function->isInvalidDecl() || function->isDependentContext() ||
      !mangler_->shouldMangleDeclName(function)) {
    return function->getNameAsString();
  }
  std::string symbol;
  llvm::raw_string_ostream stream{symbol};
  if (const auto* constructor = dyn_cast<CXXConstructorDecl>(function)) {
    mangler_->mangleName(GlobalDecl{constructor, Ctor_Complete}, stream);
  } else if (const auto* destructor = dyn_cast<CXXDestructorDecl>(function)) {
    mangler_->mangleName(GlobalDecl{destructor, Dtor_Complete}, stream);
  } else {
    mangler_->mangleName(GlobalDecl{function}, stream);
  }
  return symbol;
}

std::string Lowering::get_function_key(const FunctionDecl* function) {
  const auto [entry, is_new] = keys_.try_emplace(function->getCanonicalDecl());
  if (is_new) {
    entry->second = get_symbol(function);
    if (!function->isExternallyVisible()) entry->second += "@" + job_.command.file;
  }
  return entry->second;
}

std::string Lowering::get_function_name(const FunctionDecl* function) {
  const std::string name = function->getNameAsString();
  return name.starts_with("operator") ? name : name.substr(0, name.find('<'));
}

const Variable* Lowering::get_variable(const VarDecl* declaration) {
  Variable result{
      .name = declaration->getNameAsString(),
      .is_thread_local = declaration->getTLSKind() != VarDecl::TLS_None ||
                         declaration->getMostRecentDecl()->hasAttr<OMPThreadPrivateDeclAttr>()};
  const FunctionDecl* scope = get_enclosing_function(declaration);
  std::string key;
  if (scope == nullptr || declaration->hasExternalStorage()) {
    result.is_external = declaration->isExternallyVisible();
    llvm::raw_string_ostream stream{key};
    if (declaration->hasGlobalStorage() && !declaration->isInvalidDecl() &&
        mangler_->shouldMangleDeclName(declaration)) {
      mangler_->mangleName(GlobalDecl{declaration}, stream);
    } else {
      key = result.name;
    }
    if (!result.is_external) key += "@" + job_.command.file;
    // An instance of a variable template is not among the file's declarations.
    const VarDecl* definition = declaration->getDefinition();
    if (isa_and_nonnull<VarTemplateSpecializationDecl>(definition) && !is_library(definition) &&
        instantiated_globals_.insert(definition).second) {
      globals_.push_back(definition);
    }
  } else {
    result.function_key = get_function_key(scope);
    const auto* parameter = dyn_cast<ParmVarDecl>(declaration);
    if (parameter != nullptr) result.kind = Variable::Kind::parameter;
    // Only one unit lowers a function, so the declaration's ID in this parse identifies a local.
    key = result.function_key + "/" + std::to_string(declaration->getID());
  }
  if (!declaration->getType()->isVariablyModifiedType())
    result.size = make_size_term(declaration->getType());
  if (declaration->hasGlobalStorage()) result.kind = Variable::Kind::global;
  const Variable* declared_variable = terms_.declare_symbol(key, std::move(result));
  if (declared_variable->is_external) program_.globals.try_emplace(declared_variable, false);
  return declared_variable;
}

std::string Lowering::get_file(SourceLocation location) const {
  llvm::SmallString<256> path{sources_.getFilename(sources_.getExpansionLoc(location))};
  sources_.getFileManager().makeAbsolutePath(path);
  llvm::SmallString<256> real_path;
  return (llvm::sys::fs::real_path(path, real_path) ? path : real_path).str().str();
}

// A macro's argument has its own line, and the rest of a macro has the line of its use.
int Lowering::get_line(SourceLocation location) const {
  return location.isValid()
             ? static_cast<int>(sources_.getSpellingLineNumber(sources_.getFileLoc(location)))
             : line_;
}

ByteRange Lowering::get_byte_range(SourceRange range) const {
  if (range.isInvalid()) return {};
  const CharSourceRange text = Lexer::makeFileCharRange(CharSourceRange::getTokenRange(range),
                                                        sources_, context_.getLangOpts());
  if (text.isInvalid() || sources_.getFileID(text.getBegin()) != file_) return {};
  return {sources_.getFileOffset(text.getBegin()), sources_.getFileOffset(text.getEnd())};
}

std::string Lowering::get_text(SourceRange range) const {
  return std::string{get_byte_range(range).get_text(sources_.getBufferData(file_))};
}

}  // namespace kappa::source_mapper
