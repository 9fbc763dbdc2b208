// What an expression reads, writes and yields.
#include <clang/AST/Attr.h>
#include <clang/AST/ExprOpenMP.h>
#include <llvm/Support/SaveAndRestore.h>

#include "source-mapper/frontend/clang/lowering.h"

namespace kappa::source_mapper {

using namespace clang;

namespace {

constexpr int max_expression_depth = 1000;

// The other bit-fields that may share a memory location with `field`.
std::vector<const FieldDecl*> find_adjacent_bit_fields(const FieldDecl* field) {
  std::vector<const FieldDecl*> adjacent;
  if (!field->isBitField()) return adjacent;
  for (const FieldDecl* other : field->getParent()->fields()) {
    if (other->isBitField()) {
      if (other != field && !other->isUnnamedBitField()) adjacent.push_back(other);
    } else if (other->getFieldIndex() < field->getFieldIndex()) {
      adjacent.clear();
    } else {
      break;
    }
  }
  return adjacent;
}

// Whether `code` reads a variable that can change, or runs a function that is not the library's.
bool uses_program_state(const Stmt* code, const ASTContext& context, const std::string& root) {
  if (code == nullptr) return false;
  const Decl* used = nullptr;
  if (const auto* name = dyn_cast<DeclRefExpr>(code)) used = name->getDecl();
  if (const auto* member_expression = dyn_cast<MemberExpr>(code))
    used = member_expression->getMemberDecl();
  if (const auto* lowered_call = dyn_cast<CXXConstructExpr>(code))
    used = lowered_call->getConstructor();
  if (const auto* variable_declaration = dyn_cast_or_null<VarDecl>(used))
    return !variable_declaration->isUsableInConstantExpressions(context);
  if (const auto* function = dyn_cast_or_null<FunctionDecl>(used);
      function != nullptr && !function->isTrivial() &&
      !Lowering::is_library(context.getSourceManager(), function->getLocation(), root))
    return true;
  return isa<CXXDefaultInitExpr>(code) || llvm::any_of(code->children(), [&](const Stmt* child) {
           return uses_program_state(child, context, root);
         });
}

// Whether a thread's first use of `variable` may run an initialiser that uses the program's state.
bool has_deferred_initialiser(const VarDecl* variable, const ASTContext& context,
                              const std::string& root) {
  if (!context.getLangOpts().CPlusPlus || variable->getTLSKind() != VarDecl::TLS_Dynamic ||
      variable->isStaticLocal())
    return false;
  const VarDecl* definition = variable->getDefinition();
  if (definition == nullptr)
    return variable->getTSCSpec() == TSCS_thread_local || variable->getType()->isRecordType();
  return !definition->hasConstantInitialization() &&
         uses_program_state(definition->getInit(), context, root);
}

}  // namespace

Term Lowering::make_temporary(Variable::Kind kind) {
  return terms_.make_address(terms_.declare_temporary(function_->key, kind, "a temporary"));
}

void Lowering::escape_pointer(Term pointer) {
  if (pointer != nullptr) statement_->flows.push_back({terms_.make_unknown_pointer(), pointer});
}

void Lowering::add_access(Term address, QualType type, bool writes) {
  if (type.isVolatileQualified() || type->isAtomicType()) statement_->side_effects |= synchronises;
  if (address == nullptr) address = terms_.make_unknown_pointer();
  statement_->accesses.push_back({address, make_size_term(type), writes, line_});
}

Term Lowering::add_read(Term address, QualType type) {
  add_access(address, type, false);
  return type->isFloatingType() ? nullptr : terms_.make_load(address);
}

void Lowering::add_write(Term address, QualType type, Term stored_value, bool in_place) {
  add_access(address, type, true);
  if (type->isFloatingType()) return;
  if (stored_value == nullptr && (type->isPointerType() || type->isReferenceType()))
    stored_value = terms_.make_unknown_pointer();
  statement_->flows.push_back(
      {address != nullptr ? address : terms_.make_unknown_pointer(), stored_value,
       is_movable_type(type) || (in_place && type->isRecordType()) ? ValueFlow::Kind::move
                                                                   : ValueFlow::Kind::copy});
}

Term Lowering::lower_without_effects(const Expr* expression) {
  Statement scratch;
  const llvm::SaveAndRestore statement{statement_, &scratch};
  const Term term = lower_expression(expression);
  const bool is_repeatable =
      llvm::all_of(scratch.calls,
                   [](const Call& lowered_call) { return lowered_call.is_inlined; }) &&
      llvm::none_of(scratch.accesses, [](const Access& access) { return access.is_write; });
  return is_repeatable ? term : nullptr;
}

Term Lowering::lower_rvalue(const Expr* expression) {
  const Term term = lower_expression(expression);
  return expression->isGLValue() ? add_read(term, expression->getType()) : term;
}

Term Lowering::advance_pointer(Term pointer, Term count, QualType element, bool backwards) {
  Term bytes = terms_.make_binary(Op::multiply, count, make_size_term(element));
  if (backwards) bytes = terms_.make_binary(Op::subtract, terms_.make_constant(0), bytes);
  return terms_.make_offset(pointer, get_constant(count) == 0 ? count : bytes);
}

Term Lowering::lower_expression(const Expr* expression) {
  const llvm::SaveAndRestore depth{depth_, depth_ + 1};
  if (depth_ > max_expression_depth) {
    function_->has_unknown_effects = true;
    expose_references(expression);
    return nullptr;
  }
  if (const Term constant = fold_constant(expression)) return constant;
  const llvm::SaveAndRestore line{line_, is_inlining_ ? line_ : get_line(expression->getExprLoc())};
  if (const auto* inner = dyn_cast<ParenExpr>(expression))
    return lower_expression(inner->getSubExpr());
  if (const auto* full = dyn_cast<FullExpr>(expression))
    return lower_expression(full->getSubExpr());
  if (const auto* name = dyn_cast<DeclRefExpr>(expression)) return lower_reference(name->getDecl());
  if (const auto* conversion = dyn_cast<CastExpr>(expression)) return lower_cast(conversion);
  if (const auto* unary_operator = dyn_cast<UnaryOperator>(expression))
    return lower_unary(unary_operator);
  if (const auto* binary_operator = dyn_cast<BinaryOperator>(expression))
    return lower_binary(binary_operator);
  if (const auto* call_expression = dyn_cast<CallExpr>(expression))
    return lower_call(call_expression);
  if (const auto* conditional_operator = dyn_cast<AbstractConditionalOperator>(expression))
    return lower_conditional(conditional_operator);
  if (const auto* element = dyn_cast<ArraySubscriptExpr>(expression)) {
    Term array = lower_expression(element->getBase());
    const Expr* outer = element->getBase()->IgnoreParenImpCasts();
    if (isa<ArraySubscriptExpr>(outer) && outer->getType()->isArrayType())
      array = enter_row(array, outer->getType());
    return advance_pointer(array, lower_rvalue(element->getIdx()), element->getType());
  }
  if (const auto* member_expression = dyn_cast<MemberExpr>(expression)) {
    const Term record = member_expression->isArrow()
                            ? lower_rvalue(member_expression->getBase())
                            : lower_object_address(member_expression->getBase());
    const auto* field = dyn_cast<FieldDecl>(member_expression->getMemberDecl());
    if (field == nullptr) return lower_reference(member_expression->getMemberDecl());
    // The processor loads and stores adjacent bit-fields together.
    for (const FieldDecl* adjacent : find_adjacent_bit_fields(field))
      add_access(make_member_address(record, adjacent), adjacent->getType(), false);
    const Term address = make_member_address(record, field);
    return field->getType()->isReferenceType() || member_expression->isPRValue()
               ? add_read(address, field->getType())
               : address;
  }
  if (isa<CXXThisExpr>(expression)) return this_;
  if (isa<FloatingLiteral, ImaginaryLiteral, IntegerLiteral, CharacterLiteral, CXXBoolLiteralExpr>(
          expression)) {
    return nullptr;
  }
  if (const auto* size = dyn_cast<UnaryExprOrTypeTraitExpr>(expression)) {
    if (size->isArgumentType()) {
      read_array_bounds(size->getArgumentType());
    } else if (size->getArgumentExpr()->getType()->isVariableArrayType()) {
      lower_expression(size->getArgumentExpr());
      read_array_bounds(size->getArgumentExpr()->getType());
    }
    return nullptr;
  }
  if (const auto* offset = dyn_cast<OffsetOfExpr>(expression)) {
    for (unsigned i = 0; i < offset->getNumExpressions(); ++i)
      lower_rvalue(offset->getIndexExpr(i));
    return nullptr;
  }
  if (isa<CXXNullPtrLiteralExpr, GNUNullExpr, ImplicitValueInitExpr, CXXScalarValueInitExpr>(
          expression)) {
    return terms_.make_constant(0);
  }
  if (isa<StringLiteral, PredefinedExpr>(expression))
    return terms_.make_internal_global("a string");
  return lower_other_expression(expression);
}

Term Lowering::lower_other_expression(const Expr* expression) {
  const QualType type = expression->getType();
  if (const auto* node = dyn_cast<MaterializeTemporaryExpr>(expression)) {
    const Term address = make_temporary();
    initialise_object(address, type, node->getSubExpr());
    if (node->getExtendingDecl() != nullptr) {
      const llvm::SaveAndRestore statement_guard{statement_, scope_};
      destroy_object(address, type);
    }
    return address;
  }
  if (const auto* literal = dyn_cast<CompoundLiteralExpr>(expression)) {
    const Term address = make_temporary();
    initialise_object(address, type, literal->getInitializer());
    return expression->isGLValue() ? address : terms_.make_load(address);
  }
  if (const auto* list = dyn_cast<InitListExpr>(expression); list && list->isTransparent()) {
    return lower_expression(list->getInit(0));
  }
  if (isa<CXXConstructExpr, InitListExpr, CXXBindTemporaryExpr, LambdaExpr, ArrayInitLoopExpr>(
          expression)) {
    const Term address = make_temporary();
    initialise_object(address, type, expression);
    return terms_.make_load(address);
  }
  if (const auto* node = dyn_cast<CXXNewExpr>(expression)) return lower_new(node);
  if (const auto* deletion = dyn_cast<CXXDeleteExpr>(expression)) {
    const Term pointer = lower_rvalue(deletion->getArgument());
    if (!deletion->getDestroyedType().isNull())
      destroy_object(pointer, deletion->getDestroyedType());
    statement_->accesses.push_back({terms_.widen_to_object(pointer), nullptr, true, line_});
    const FunctionDecl* deallocator = deletion->getOperatorDelete();
    if (deallocator != nullptr && !is_library(deallocator)) {
      mark_called_indirectly(deallocator);
      escape_pointer(pointer);
      statement_->side_effects |= unknown_code;
    }
    return nullptr;
  }
  if (const auto* inner = dyn_cast<CXXDefaultArgExpr>(expression))
    return lower_expression(inner->getExpr());
  if (const auto* inner = dyn_cast<CXXDefaultInitExpr>(expression)) {
    const llvm::SaveAndRestore this_guard{this_, initialised_record_};
    return lower_expression(inner->getExpr());
  }
  if (const auto* inner = dyn_cast<SubstNonTypeTemplateParmExpr>(expression))
    return lower_expression(inner->getReplacement());
  if (const auto* inner = dyn_cast<CXXStdInitializerListExpr>(expression))
    return lower_expression(inner->getSubExpr());
  if (const auto* inner = dyn_cast<CXXRewrittenBinaryOperator>(expression))
    return lower_expression(inner->getSemanticForm());
  if (const auto* inner = dyn_cast<GenericSelectionExpr>(expression))
    return lower_expression(inner->getResultExpr());
  if (const auto* section = dyn_cast<ArraySectionExpr>(expression)) {
    const Expr* base = section->getBase();
    for (const Expr* bound : {section->getLowerBound(), section->getLength()}) {
      if (bound != nullptr) lower_rvalue(bound);
    }
    return terms_.make_offset(
        base->getType()->isPointerType() ? lower_rvalue(base) : lower_expression(base), nullptr);
  }
  if (const auto* opaque_value = dyn_cast<OpaqueValueExpr>(expression)) {
    if (const auto entry = opaque_values_.find(opaque_value); entry != opaque_values_.end())
      return entry->second;
    if (opaque_value->getSourceExpr() != nullptr)
      return lower_expression(opaque_value->getSourceExpr());
  }
  if (const auto* statements = dyn_cast<StmtExpr>(expression))
    return lower_statement_expression(statements);
  if (isa<ArrayInitIndexExpr>(expression)) return nullptr;
  if (isa<SourceLocExpr>(expression)) return terms_.make_internal_global("a string");
  return lower_unmodelled(expression);
}

// Assumes that any memory reachable from the operands is read, written and escapes.
Term Lowering::lower_unmodelled(const Expr* expression) {
  if (isa<CXXThrowExpr>(expression)) {
    statement_->side_effects |= exits_nonlocally;
  } else if (isa<AtomicExpr>(expression)) {
    statement_->side_effects |= synchronises;
  } else if (isa<VAArgExpr>(expression)) {
    statement_->side_effects |= varies_by_process;
  } else {
    statement_->side_effects |= unknown_code;
    expose_references(expression);
  }
  for (const Stmt* child : expression->children()) {
    const auto* operand = dyn_cast_or_null<Expr>(child);
    const Term term = operand != nullptr ? lower_expression(operand) : nullptr;
    if (term == nullptr) continue;
    escape_pointer(term);
    if (operand->isGLValue() || operand->getType()->isPointerType())
      statement_->accesses.push_back({term, nullptr, !isa<CXXThrowExpr>(expression), line_});
  }
  return expression->isGLValue() || holds_pointers(expression->getType(), has_integer_requests_)
             ? terms_.make_load(terms_.make_unknown_pointer())
             : nullptr;
}

Term Lowering::lower_reference(const ValueDecl* declaration) {
  if (const auto captured = find_capture(declaration)) return *captured;
  if (const auto bound = bound_values_.find(declaration); bound != bound_values_.end()) {
    // Each use of a range-for's element depends on the pointers that select its container.
    for (const Term operand :
         is_inlining_ ? std::vector<Term>{} : terms_.collect_operands(bound->second)) {
      const Variable* variable = get_addressed_variable(operand);
      const bool is_index = variable != nullptr && variable->kind == Variable::Kind::temporary;
      const bool is_size = operand->op == Op::field && operand->field->owner == container_owner;
      if (!is_index && !is_size) add_access(operand, context_.VoidPtrTy, false);
    }
    return bound->second;
  }
  if (const auto* binding = dyn_cast<BindingDecl>(declaration); binding && binding->getBinding()) {
    return lower_expression(binding->getBinding());
  }
  if (const auto* function = dyn_cast<FunctionDecl>(declaration)) {
    mark_called_indirectly(function);
    return terms_.make_internal_global("a function");
  }
  const auto* variable_declaration = dyn_cast<VarDecl>(declaration);
  if (variable_declaration == nullptr) return nullptr;
  if (isa<OMPCapturedExprDecl>(variable_declaration) && variable_declaration->hasInit() &&
      variable_declaration->getInit()->isGLValue()) {
    return lower_expression(variable_declaration->getInit());
  }
  const Term address = terms_.make_address(get_variable(variable_declaration));
  if (has_deferred_initialiser(variable_declaration, context_, job_.root))
    statement_->side_effects |= unknown_code;
  // The linker gives such a variable the storage of another.
  if (variable_declaration->hasAttr<AliasAttr>() || variable_declaration->hasAttr<AsmLabelAttr>() ||
      variable_declaration->hasAttr<WeakRefAttr>()) {
    function_->has_unknown_effects = true;
  }
  return variable_declaration->getType()->isReferenceType()
             ? add_read(address, variable_declaration->getType())
             : address;
}

Term Lowering::lower_assignment(const BinaryOperator* expression) {
  const QualType type = expression->getLHS()->getType();
  Term stored_value = lower_rvalue(expression->getRHS());
  const Term address = lower_expression(expression->getLHS());
  if (expression->isCompoundAssignmentOp()) {
    const Term old_value = add_read(address, type);
    stored_value = type->isPointerType() ? terms_.make_offset(old_value, nullptr) : nullptr;
  }
  add_write(address, type, stored_value);
  if (expression->isGLValue()) return address;
  return type->isArithmeticType() ? nullptr : terms_.make_load(address);
}

Term Lowering::lower_conditional(const AbstractConditionalOperator* expression) {
  if (const auto* short_form = dyn_cast<BinaryConditionalOperator>(expression)) {
    opaque_values_[short_form->getOpaqueValue()] = lower_expression(short_form->getCommon());
  }
  const Term condition = lower_rvalue(expression->getCond());
  const llvm::SaveAndRestore conditional{is_conditional_, true};
  statement_->has_conditional_operator = true;
  const Term true_value = lower_expression(expression->getTrueExpr());
  const Term false_value = lower_expression(expression->getFalseExpr());
  if (get_constant(condition)) return condition->number != 0 ? true_value : false_value;
  if (expression->isPRValue() && expression->getType()->isFloatingType()) return nullptr;
  return terms_.make_binary(Op::select, condition,
                            terms_.make_binary(Op::select_arms, true_value, false_value));
}

}  // namespace kappa::source_mapper
