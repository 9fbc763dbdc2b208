// Statements, control flow and local declarations.
#include <clang/AST/StmtCXX.h>
#include <clang/AST/StmtOpenMP.h>
#include <clang/Basic/SourceManager.h>
#include <clang/Lex/Lexer.h>
#include <llvm/Support/SaveAndRestore.h>

#include "source-mapper/frontend/clang/lowering.h"

namespace kappa::source_mapper {

using namespace clang;
using Kind = Statement::Kind;

namespace {

bool is_plain_call(const Stmt* statement) {
  if (const auto* declaration = dyn_cast<DeclStmt>(statement)) {
    const auto* result =
        declaration->isSingleDecl() ? dyn_cast<VarDecl>(declaration->getSingleDecl()) : nullptr;
    return result != nullptr && result->hasLocalStorage() && result->hasInit() &&
           !result->isDirectInit() && result->getType()->isIntegerType() &&
           isa<CallExpr>(result->getInit()->IgnoreImplicit());
  }
  const Expr* expression = cast<Expr>(statement)->IgnoreUnlessSpelledInSource();
  if (const auto* assignment_operator = dyn_cast<BinaryOperator>(expression)) {
    return assignment_operator->getOpcode() == BO_Assign &&
           get_named_variable(assignment_operator->getLHS()) != nullptr &&
           isa<CallExpr>(assignment_operator->getRHS()->IgnoreImplicit());
  }
  return isa<CallExpr>(expression);
}

// Whether the preprocessor has made a part of `literal` from the number of one of its lines.
bool has_stringified_line(const StringLiteral& literal, const SourceManager& sources) {
  return std::any_of(literal.tokloc_begin(), literal.tokloc_end(), [&](SourceLocation token) {
    if (!token.isMacroID() || !sources.isWrittenInScratchSpace(sources.getSpellingLoc(token)))
      return false;
    const CharSourceRange use = sources.getExpansionRange(token);
    const unsigned last_line = sources.getPresumedLineNumber(use.getEnd());
    for (unsigned line = sources.getPresumedLineNumber(use.getBegin()); line <= last_line; ++line) {
      if (literal.getBytes().contains(std::to_string(line))) return true;
    }
    return false;
  });
}

// The built-in macro whose value `expression` depends on, or an empty string.
StringRef find_position_macro(const Stmt* expression, const ASTContext& context) {
  if (const auto* position = dyn_cast<SourceLocExpr>(expression)) {
    const bool has_line =
        position->isIntType() || position->getIdentKind() == SourceLocIdentKind::SourceLocStruct;
    return has_line ? "__LINE__" : "";
  }
  const SourceManager& sources = context.getSourceManager();
  if (const auto* literal = dyn_cast<StringLiteral>(expression))
    return has_stringified_line(*literal, sources) ? "__LINE__" : "";
  if (!isa<IntegerLiteral>(expression)) return {};
  SourceLocation location = expression->getBeginLoc();
  while (location.isMacroID() && sources.isMacroArgExpansion(location))
    location = sources.getImmediateSpellingLoc(location);
  if (!location.isMacroID()) return {};
  const StringRef name = Lexer::getImmediateMacroName(location, sources, context.getLangOpts());
  return name == "__LINE__" || name == "__COUNTER__" ? name : "";
}

// The bodies of lambdas and of statement expressions have statements of their own.
void collect_position_macros(const Stmt* code, const ASTContext& context,
                             std::vector<std::string>& names) {
  for (std::vector<const Stmt*> pending{code}; !pending.empty();) {
    const Stmt* next = pending.back();
    pending.pop_back();
    if (next == nullptr || isa<CompoundStmt>(next)) continue;
    if (const StringRef macro = find_position_macro(next, context); !macro.empty())
      names.push_back(macro.str());
    if (const auto* omitted = dyn_cast<CXXDefaultArgExpr>(next))
      pending.push_back(omitted->getExpr());
    if (const auto* omitted = dyn_cast<CXXDefaultInitExpr>(next))
      pending.push_back(omitted->getExpr());
    llvm::append_range(pending, next->children());
  }
}

void collect_referenced_names(const Stmt* code, const ASTContext& context,
                              std::vector<std::string>& names) {
  collect_position_macros(code, context, names);
  for (std::vector<const Stmt*> pending{code}; !pending.empty();) {
    const Stmt* next = pending.back();
    pending.pop_back();
    if (next == nullptr) continue;
    if (const auto* name = dyn_cast<DeclRefExpr>(next))
      names.push_back(name->getDecl()->getNameAsString());
    if (const auto* part = dyn_cast<MemberExpr>(next); part && part->isImplicitAccess())
      names.push_back(part->getMemberDecl()->getNameAsString());
    llvm::append_range(pending, next->children());
  }
}

// The statement whose last token is also the last of `statement`.
const Stmt* find_last_statement(const Stmt* statement) {
  if (const auto* directive = dyn_cast<OMPExecutableDirective>(statement)) {
    return directive->isStandaloneDirective() ? statement
                                              : find_last_statement(directive->getRawStmt());
  }
  if (!isa<IfStmt, ForStmt, WhileStmt, CXXForRangeStmt, SwitchCase, LabelStmt, AttributedStmt>(
          statement)) {
    return statement;
  }
  const Stmt* last = nullptr;
  for (const Stmt* child : statement->children()) last = child != nullptr ? child : last;
  return last != nullptr ? find_last_statement(last) : statement;
}

}  // namespace

bool uses_line_number(const Stmt* code, const ASTContext& context) {
  std::vector<std::string> macros;
  collect_position_macros(code, context, macros);
  return llvm::is_contained(macros, "__LINE__");
}

void Lowering::set_extent(const Stmt* node, Statement& lowered) const {
  const Stmt* last = find_last_statement(node);
  const SourceLocation begin = sources_.getExpansionLoc(node->getBeginLoc());
  SourceLocation end = sources_.getExpansionRange(last->getEndLoc()).getEnd();
  lowered.is_from_macro = node->getBeginLoc().isMacroID() || last->getEndLoc().isMacroID();
  lowered.line = get_line(begin);
  lowered.last_line = get_line(end);
  if (begin.isInvalid() || end.isInvalid() || sources_.getFileID(begin) != file_ ||
      sources_.getFileID(end) != file_) {
    lowered.is_from_macro = true;
    return;
  }
  if (lowered.is_from_macro ||
      !isa<CompoundStmt, DeclStmt, NullStmt, OMPExecutableDirective>(last)) {
    const auto next = Lexer::findNextToken(end, sources_, context_.getLangOpts());
    if (next && next->is(tok::semi)) end = next->getLocation();
  }
  const bool ends_with_line = isa<OMPExecutableDirective>(last) && !lowered.is_from_macro;
  lowered.span = {
      sources_.getFileOffset(begin),
      sources_.getFileOffset(end) +
          (ends_with_line ? 0 : Lexer::MeasureTokenLength(end, sources_, context_.getLangOpts()))};
  lowered.last_line = get_line(end);
}

void Lowering::lower_statement(const Stmt* node, Statement& lowered) {
  while (const auto* attributed = dyn_cast<AttributedStmt>(node)) {
    if (attributed->getBeginLoc().isValid() && lowered.span.empty()) set_extent(node, lowered);
    node = attributed->getSubStmt();
  }
  // The arm of a branch or the body of a loop is a scope even without braces.
  const bool is_sole_child = statement_->kind == Kind::branch || statement_->kind == Kind::loop;
  const llvm::SaveAndRestore statement{statement_, &lowered};
  const llvm::SaveAndRestore scope{scope_,
                                   isa<CompoundStmt>(node) || is_sole_child ? &lowered : scope_};
  if (lowered.span.empty()) set_extent(node, lowered);
  line_ = lowered.line;
  lower_parts(node);
}

void Lowering::lower_child(const Stmt* node) {
  if (node == nullptr) return;
  Statement child;
  lower_statement(node, child);
  statement_->children.push_back(std::move(child));
}

// Lowers a GNU statement expression, such as glibc's assert. The children of a branch or a loop
// must be its arms or its body, so there the expression's effects are merged into the header.
Term Lowering::lower_statement_expression(const StmtExpr* expression) {
  lower_child(expression->getSubStmt());
  // The value of the last statement is used, so it is more than an update.
  std::vector<Statement>& parts = statement_->children.back().children;
  if (!parts.empty()) parts.back().update.reset();
  if (holds_pointers(expression->getType())) {
    function_->has_unknown_effects = true;
    expose_references(expression);
  }
  Statement& lowered = *statement_;
  const Term result =
      holds_pointers(expression->getType()) ? terms_.make_unknown_pointer() : nullptr;
  if (lowered.kind == Kind::simple) return result;
  Statement inner = std::move(lowered.children.back());
  lowered.children.pop_back();
  lowered.has_conditional_operator = true;
  if (find_control_transfer(inner) != nullptr) lowered.side_effects |= exits_nonlocally;
  walk_statements(inner, [&](Statement& part) {
    lowered.side_effects |= part.side_effects;
    llvm::append_range(lowered.accesses, part.accesses);
    llvm::append_range(lowered.flows, part.flows);
    llvm::append_range(lowered.calls, part.calls);
    llvm::append_range(lowered.referenced_names, part.referenced_names);
    if (part.directive) lowered.side_effects |= unknown_code;
  });
  return result;
}

// Adds a declaration or an expression to the statement that is being lowered.
void Lowering::lower_header(const Stmt* node) {
  collect_referenced_names(node, context_, statement_->referenced_names);
  if (const auto* declarations = dyn_cast_or_null<DeclStmt>(node)) {
    for (const Decl* declaration : declarations->decls()) lower_declaration(declaration);
  } else if (const auto* expression = dyn_cast_or_null<Expr>(node)) {
    lower_expression(expression);
  }
}

void Lowering::lower_parts(const Stmt* node) {
  Statement& lowered = *statement_;
  if (isa<Expr, DeclStmt>(node)) {
    lower_header(node);
    lowered.is_call = is_plain_call(node) && !lowered.calls.empty();
    lowered.update = match_update(node);
  } else if (const auto* block = dyn_cast<CompoundStmt>(node)) {
    lowered.kind = Kind::block;
    for (const Stmt* child : block->body()) lower_child(child);
  } else if (const auto* branch = dyn_cast<IfStmt>(node)) {
    lowered.kind = Kind::branch;
    lower_header(branch->getInit());
    lower_header(branch->getConditionVariableDeclStmt());
    if (branch->getCond() != nullptr) {
      collect_referenced_names(branch->getCond(), context_, lowered.referenced_names);
      lowered.condition = lower_rvalue(branch->getCond());
      if (branch->getInit() == nullptr && !branch->isConstexpr())
        lowered.condition_expression = make_expression(branch->getCond());
    }
    lower_child(branch->getThen());
    lower_child(branch->getElse());
    lowered.update = match_update(node);
  } else if (isa<ForStmt, WhileStmt, DoStmt, CXXForRangeStmt>(node)) {
    lower_loop(node);
  } else if (const auto* switch_statement = dyn_cast<SwitchStmt>(node)) {
    lowered.kind = Kind::switch_or_try;
    lower_header(switch_statement->getInit());
    lower_header(switch_statement->getConditionVariableDeclStmt());
    lower_header(switch_statement->getCond());
    lower_child(switch_statement->getBody());
  } else if (const auto* switch_case = dyn_cast<SwitchCase>(node)) {
    lowered.kind = Kind::label;
    lower_child(switch_case->getSubStmt());
  } else if (const auto* label = dyn_cast<LabelStmt>(node)) {
    lowered.kind = Kind::label;
    lowered.declared_names.emplace_back(label->getName());
    lower_child(label->getSubStmt());
  } else if (const auto* try_statement = dyn_cast<CXXTryStmt>(node)) {
    lowered.kind = Kind::switch_or_try;
    lowered.side_effects |= catches;
    lower_child(try_statement->getTryBlock());
    for (unsigned i = 0; i < try_statement->getNumHandlers(); ++i) {
      if (const VarDecl* exception = try_statement->getHandler(i)->getExceptionDecl()) {
        add_write(terms_.make_address(get_variable(exception)), exception->getType(),
                  terms_.make_unknown_pointer());
      }
      lower_child(try_statement->getHandler(i)->getHandlerBlock());
    }
  } else if (const auto* return_statement = dyn_cast<ReturnStmt>(node)) {
    lowered.kind = Kind::exit_function;
    if (const Expr* result = return_statement->getRetValue()) {
      const QualType type = result->getType();
      initialise_object(terms_.make_address(function_->result),
                        result->isGLValue() ? context_.getLValueReferenceType(type) : type, result);
      if (const VarDecl* local = return_statement->getNRVOCandidate()) {
        statement_->flows.push_back({terms_.make_address(function_->result),
                                     terms_.make_load(lower_reference(local)),
                                     ValueFlow::Kind::move});
      }
      collect_referenced_names(result, context_, lowered.referenced_names);
    }
  } else if (isa<BreakStmt, ContinueStmt>(node)) {
    lowered.kind = isa<BreakStmt>(node) ? Kind::exit_loop : Kind::next_iteration;
  } else if (isa<GotoStmt, IndirectGotoStmt>(node)) {
    lowered.kind = Kind::jump;
    if (const auto* indirect_goto = dyn_cast<IndirectGotoStmt>(node))
      lower_header(indirect_goto->getTarget());
  } else if (const auto* directive = dyn_cast<OMPExecutableDirective>(node)) {
    lower_directive(directive);
  } else if (!isa<NullStmt>(node)) {
    lowered.side_effects |= unknown_code;
    function_->has_unknown_effects |= !isa<AsmStmt>(node);
    expose_references(node);
  }
}

void Lowering::lower_loop(const Stmt* node) {
  Statement& lowered = *statement_;
  lowered.kind = Kind::loop;
  const Expr* condition = nullptr;
  const Stmt* body = nullptr;
  if (const auto* for_loop = dyn_cast<ForStmt>(node)) {
    lower_header(for_loop->getInit());
    lower_header(for_loop->getConditionVariableDeclStmt());
    lower_header(for_loop->getInc());
    lowered.counter = match_loop_counter(for_loop);
    condition = for_loop->getCond();
    body = for_loop->getBody();
  } else if (const auto* range = dyn_cast<CXXForRangeStmt>(node)) {
    for (const Stmt* part : std::initializer_list<const Stmt*>{
             range->getInit(), range->getRangeStmt(), range->getBeginStmt(), range->getEndStmt(),
             range->getInc(), range->getLoopVarStmt()}) {
      lower_header(part);
    }
    bind_range_element(range);
    condition = range->getCond();
    body = range->getBody();
  } else if (const auto* while_loop = dyn_cast<WhileStmt>(node)) {
    lower_header(while_loop->getConditionVariableDeclStmt());
    condition = while_loop->getCond();
    body = while_loop->getBody();
  } else {
    lowered.runs_at_least_once = true;
    condition = clang::cast<DoStmt>(node)->getCond();
    body = clang::cast<DoStmt>(node)->getBody();
  }
  collect_referenced_names(condition, context_, lowered.referenced_names);
  lowered.condition = condition != nullptr ? lower_rvalue(condition) : terms_.make_constant(1);
  if (get_constant(lowered.condition) != 0) lowered.side_effects |= computes;
  lower_child(body);
}

void Lowering::read_array_bounds(QualType type) {
  while (type->isVariablyModifiedType()) {
    const auto* array = context_.getAsVariableArrayType(type);
    if (array != nullptr && array->getSizeExpr() != nullptr) lower_rvalue(array->getSizeExpr());
    if (!type->isArrayType() && !type->isPointerType()) return;
    type = type->isPointerType() ? type->getPointeeType()
                                 : context_.getAsArrayType(type)->getElementType();
  }
}

void Lowering::lower_declaration(const Decl* declaration) {
  if (const auto* named_declaration = dyn_cast<NamedDecl>(declaration)) {
    statement_->declared_names.push_back(
        isa<UsingDirectiveDecl>(named_declaration) ? "*" : named_declaration->getNameAsString());
  }
  if (const auto* enumeration = dyn_cast<EnumDecl>(declaration)) {
    for (const Decl* constant : enumeration->enumerators()) lower_declaration(constant);
  }
  if (isa<CXXRecordDecl>(declaration)) visit_declaration(declaration);
  if (const auto* alias = dyn_cast<TypedefNameDecl>(declaration))
    read_array_bounds(alias->getUnderlyingType());
  const auto* local = dyn_cast<VarDecl>(declaration);
  if (local == nullptr || local->hasExternalStorage()) return;
  const Term address = terms_.make_address(get_variable(local));
  const QualType type = local->getType();
  if (local->hasLocalStorage()) statement_->declared_variables.push_back(address->variable);
  if (const auto* cleanup = local->getAttr<CleanupAttr>()) {
    mark_called_indirectly(cleanup->getFunctionDecl());
    escape_pointer(address);
    scope_->side_effects |= unknown_code;
  }
  read_array_bounds(type);
  if (local->hasInit()) initialise_object(address, type, local->getInit());
  if (const auto* parts = dyn_cast<DecompositionDecl>(local)) {
    for (const BindingDecl* binding : parts->bindings()) {
      statement_->declared_names.push_back(binding->getNameAsString());
      if (binding->getHoldingVar() != nullptr) lower_declaration(binding->getHoldingVar());
    }
  }
  if (!local->hasLocalStorage()) {
    static_locals_.push_back(local);
    return;
  }
  const llvm::SaveAndRestore statement_guard{
      statement_, statement_->kind == Kind::simple ? scope_ : statement_};
  destroy_object(address, type);
}

}  // namespace kappa::source_mapper
