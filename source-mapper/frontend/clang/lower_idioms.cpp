// Recognises counted loops, updates of one number, and the structure of an expression's text.
#include <clang/AST/StmtCXX.h>
#include <llvm/ADT/SmallPtrSet.h>

#include "source-mapper/frontend/clang/lower_accessors.h"
#include "source-mapper/frontend/clang/lowering.h"

namespace kappa::source_mapper {

using namespace clang;

namespace {

const Stmt* remove_braces(const Stmt* statement) {
  const auto* block = dyn_cast_or_null<CompoundStmt>(statement);
  return block != nullptr && block->size() == 1 ? remove_braces(block->body_front()) : statement;
}

// Whether `range` refers to the same container throughout its scope.
bool has_fixed_address(const Expr* range) {
  range = range->IgnoreParenImpCasts();
  const auto* part = dyn_cast<MemberExpr>(range);
  if (part == nullptr) return isa<DeclRefExpr>(range);
  return part->isArrow() ? isa<CXXThisExpr>(part->getBase()->IgnoreParenImpCasts())
                         : has_fixed_address(part->getBase());
}

// Whether `code` or a callee may swap or move a container, whose elements then belong to another.
// A callee whose body is not in this unit may do so if `includes_unseen_callees`.
bool may_move_container(const Stmt* code, bool includes_unseen_callees) {
  constexpr std::size_t max_callee_count = 64;
  const auto is_container = [](const Expr* operand) { return is_movable_type(operand->getType()); };
  llvm::SmallPtrSet<const FunctionDecl*, 8> visited_callees;
  for (std::vector<const Stmt*> pending{code}; !pending.empty();) {
    const Stmt* next = pending.back();
    pending.pop_back();
    if (next == nullptr) continue;
    llvm::append_range(pending, next->children());
    if (const auto* captured = dyn_cast<CapturedStmt>(next))
      pending.push_back(captured->getCapturedStmt());
    const auto* call = dyn_cast<CallExpr>(next);
    const FunctionDecl* callee = call != nullptr ? call->getDirectCallee() : nullptr;
    if (call != nullptr && callee == nullptr && includes_unseen_callees) return true;
    if (callee == nullptr) continue;
    if (callee->getASTContext().getSourceManager().isInSystemHeader(callee->getLocation())) {
      if (is_any_name(callee->getNameAsString(), {"swap", "move", "exchange"}) &&
          llvm::any_of(call->arguments(), is_container))
        return true;
    } else if (visited_callees.insert(callee).second) {
      const bool is_c_function = callee->isExternC();
      if (includes_unseen_callees && !is_c_function && !callee->isDefaulted() &&
          (!callee->hasBody() || callee->isVirtualAsWritten()))
        return true;
      if (visited_callees.size() > max_callee_count) return true;
      pending.push_back(callee->getBody());
    }
  }
  return false;
}

// Whether `code` may fault for some values of the memory that it reads: it divides by a variable,
// or uses an element as an index or as a pointer to a record.
bool may_fault(const Stmt* code, bool is_address = false) {
  if (code == nullptr) return false;
  if (const auto* element = dyn_cast<ArraySubscriptExpr>(code))
    return is_address || may_fault(element->getBase()) || may_fault(element->getIdx(), true);
  if (const auto* call = dyn_cast<CXXOperatorCallExpr>(code);
      call != nullptr && call->getOperator() == OO_Subscript && call->getNumArgs() == 2)
    return is_address || may_fault(call->getArg(0)) || may_fault(call->getArg(1), true);
  if (const auto* binary = dyn_cast<BinaryOperator>(code);
      binary != nullptr && (binary->getOpcode() == BO_Div || binary->getOpcode() == BO_Rem) &&
      binary->getType()->isIntegerType() &&
      !isa<IntegerLiteral>(binary->getRHS()->IgnoreParenImpCasts()))
    return true;
  const auto* part = dyn_cast<MemberExpr>(code);
  const auto* unary = dyn_cast<UnaryOperator>(code);
  is_address |=
      (part != nullptr && part->isArrow()) || (unary != nullptr && unary->getOpcode() == UO_Deref);
  return llvm::any_of(code->children(),
                      [&](const Stmt* child) { return may_fault(child, is_address); });
}

struct UpdateForm {
  const Expr* target = nullptr;
  const Expr* operand = nullptr;  // null where there is none, or there are several
  std::string operation;
  QualType computed_type;
  bool has_atomic_form = true;
  int target_read_count = 1;
};

class UpdateMatcher {
 public:
  explicit UpdateMatcher(const ASTContext& context) : context_{context} {}

  std::optional<UpdateForm> match_statement(const Stmt* statement) const {
    if (const auto* full = dyn_cast<FullExpr>(statement)) statement = full->getSubExpr();
    if (const auto* step = dyn_cast<UnaryOperator>(statement);
        step && step->isIncrementDecrementOp()) {
      return UpdateForm{step->getSubExpr(), nullptr, "+", step->getType()};
    }
    if (const auto* compound = dyn_cast<CompoundAssignOperator>(statement)) {
      const auto operation =
          get_operation(BinaryOperator::getOpForCompoundAssignment(compound->getOpcode()));
      if (!operation) return std::nullopt;
      return UpdateForm{compound->getLHS(), compound->getRHS(), *operation,
                        compound->getComputationResultType()};
    }
    if (const auto* assignment_operator = dyn_cast<BinaryOperator>(statement);
        assignment_operator && assignment_operator->getOpcode() == BO_Assign) {
      auto form = match_assignment(assignment_operator->getLHS(),
                                   assignment_operator->getRHS()->IgnoreParenImpCasts());
      if (form && isa<ParenExpr>(assignment_operator->getRHS()->IgnoreImpCasts()))
        form->has_atomic_form = false;
      return form;
    }
    const auto* branch = dyn_cast<IfStmt>(statement);
    if (branch == nullptr || branch->getElse() != nullptr || branch->getInit() != nullptr)
      return std::nullopt;
    const auto* extremum_assignment =
        dyn_cast_or_null<BinaryOperator>(remove_braces(branch->getThen()));
    // The operand is evaluated a second time only where it is the new extremum.
    if (extremum_assignment == nullptr || extremum_assignment->getOpcode() != BO_Assign ||
        extremum_assignment->getRHS()->HasSideEffects(context_))
      return std::nullopt;
    return match_extremum(branch->getCond(), extremum_assignment->getLHS(),
                          extremum_assignment->getRHS(), true);
  }

 private:
  bool is_same_expression(const Expr* left, const Expr* right) const {
    llvm::FoldingSetNodeID left_id;
    llvm::FoldingSetNodeID right_id;
    left->IgnoreParenImpCasts()->Profile(left_id, context_, true);
    right->IgnoreParenImpCasts()->Profile(right_id, context_, true);
    return left_id == right_id;
  }

  static std::optional<std::string> get_operation(BinaryOperatorKind kind) {
    if (!llvm::is_contained({BO_Add, BO_Sub, BO_Mul, BO_And, BO_Or, BO_Xor, BO_LAnd, BO_LOr}, kind))
      return std::nullopt;
    return kind == BO_Sub ? "+" : BinaryOperator::getOpcodeStr(kind).str();
  }

  // `target` becomes `operand` where `condition` has the value `condition_value`.
  std::optional<UpdateForm> match_extremum(const Expr* condition, const Expr* target,
                                           const Expr* operand, bool condition_value) const {
    const auto* comparison =
        condition != nullptr ? dyn_cast<BinaryOperator>(condition->IgnoreParenImpCasts()) : nullptr;
    if (comparison == nullptr || !comparison->isRelationalOp() ||
        !context_.hasSameUnqualifiedType(target->getType(),
                                         operand->IgnoreParenImpCasts()->getType())) {
      return std::nullopt;
    }
    const bool target_left = is_same_expression(comparison->getLHS(), target) &&
                             is_same_expression(comparison->getRHS(), operand);
    if (!target_left && !(is_same_expression(comparison->getRHS(), target) &&
                          is_same_expression(comparison->getLHS(), operand)))
      return std::nullopt;
    const bool is_less = comparison->getOpcode() == BO_LT || comparison->getOpcode() == BO_LE;
    return UpdateForm{target, operand, (is_less == target_left) == condition_value ? "max" : "min",
                      target->getType()};
  }

  std::optional<UpdateForm> match_assignment(const Expr* target, const Expr* value) const {
    if (const auto* conditional_operator = dyn_cast<ConditionalOperator>(value)) {
      const bool keeps_on_false = is_same_expression(conditional_operator->getFalseExpr(), target);
      if ((!keeps_on_false && !is_same_expression(conditional_operator->getTrueExpr(), target)) ||
          value->HasSideEffects(context_))
        return std::nullopt;
      // With a NaN operand, the result is independent of order only in the form that keeps the
      // target.
      if (!keeps_on_false && target->getType()->isRealFloatingType()) return std::nullopt;
      auto form = match_extremum(conditional_operator->getCond(), target,
                                 keeps_on_false ? conditional_operator->getTrueExpr()
                                                : conditional_operator->getFalseExpr(),
                                 keeps_on_false);
      if (!form) return form;
      form->has_atomic_form = false;
      form->target_read_count = 2;
      return form;
    }
    if (const auto* call = dyn_cast<CallExpr>(value)) {
      const FunctionDecl* callee = call->getDirectCallee();
      if (callee == nullptr || call->getNumArgs() != 2 ||
          !(callee->isInStdNamespace() || callee->getBuiltinID() != 0) ||
          !is_any_name(callee->getNameAsString(),
                       {"max", "min", "fmax", "fmin", "fmaxf", "fminf"}) ||
          !(is_same_expression(call->getArg(0), target) ||
            is_same_expression(call->getArg(1), target))) {
        return std::nullopt;
      }
      if (!callee->getName().starts_with("f") && target->getType()->isRealFloatingType() &&
          !is_same_expression(call->getArg(0), target))
        return std::nullopt;
      return UpdateForm{target, nullptr, callee->getName().contains("max") ? "max" : "min",
                        call->getType(), false};
    }
    const auto* top = dyn_cast<BinaryOperator>(value);
    const auto operation = top != nullptr ? get_operation(top->getOpcode()) : std::nullopt;
    // The earlier terms of `&&` and `||` decide whether an operand is evaluated.
    if (!operation || (top->isLogicalOp() && (top->HasSideEffects(context_) || may_fault(top))))
      return std::nullopt;
    // In `x = x + a - b`, the target may be any operand that is not subtracted.
    for (const BinaryOperator* part = top;
         part != nullptr && get_operation(part->getOpcode()) == operation;
         part = dyn_cast<BinaryOperator>(part->getLHS()->IgnoreParenImpCasts())) {
      const bool first = is_same_expression(part->getLHS(), target);
      if (!first && (part->getOpcode() == BO_Sub || !is_same_expression(part->getRHS(), target)))
        continue;
      const Expr* operand = first ? part->getRHS() : part->getLHS();
      return UpdateForm{target, part == top ? operand : nullptr, *operation, top->getType(),
                        part == top && !top->isLogicalOp()};
    }
    return std::nullopt;
  }

  const ASTContext& context_;
};

Precedence get_precedence(BinaryOperatorKind kind) {
  if (kind == BO_Comma) return Precedence::comma;
  if (BinaryOperator::isAssignmentOp(kind)) return Precedence::assignment;
  if (kind == BO_LOr) return Precedence::logical_or;
  if (kind == BO_LAnd) return Precedence::logical_and;
  if (BinaryOperator::isBitwiseOp(kind)) return Precedence::bitwise;
  if (BinaryOperator::isEqualityOp(kind)) return Precedence::equality;
  if (BinaryOperator::isComparisonOp(kind)) return Precedence::relational;
  if (BinaryOperator::isShiftOp(kind)) return Precedence::shift;
  return BinaryOperator::isAdditiveOp(kind) ? Precedence::additive : Precedence::multiplicative;
}

// A kind of expression that is not listed gets the loosest precedence, and so parentheses.
Precedence get_precedence(const Expr* expression) {
  if (const auto* binary = dyn_cast<BinaryOperator>(expression))
    return get_precedence(binary->getOpcode());
  if (isa<AbstractConditionalOperator>(expression)) return Precedence::conditional;
  if (isa<UnaryOperator, CStyleCastExpr, UnaryExprOrTypeTraitExpr>(expression))
    return Precedence::unary;
  if (const auto* overloaded = dyn_cast<CXXOperatorCallExpr>(expression)) {
    const OverloadedOperatorKind kind = overloaded->getOperator();
    return kind == OO_Call || kind == OO_Subscript ? Precedence::postfix : Precedence::comma;
  }
  return isa<ParenExpr, DeclRefExpr, MemberExpr, ArraySubscriptExpr, CallExpr, IntegerLiteral,
             CXXBoolLiteralExpr, CXXNamedCastExpr, CXXFunctionalCastExpr>(expression)
             ? Precedence::postfix
             : Precedence::comma;
}

}  // namespace

const VarDecl* get_named_variable(const Expr* expression) {
  const auto* name =
      expression != nullptr ? dyn_cast<DeclRefExpr>(expression->IgnoreParenImpCasts()) : nullptr;
  return name != nullptr ? dyn_cast<VarDecl>(name->getDecl()) : nullptr;
}

std::optional<LoopCounter> Lowering::match_loop_counter(const ForStmt* loop) {
  const auto* comparison = dyn_cast_or_null<BinaryOperator>(loop->getCond());
  if (comparison == nullptr || !comparison->isRelationalOp() || loop->getInc() == nullptr)
    return std::nullopt;
  const VarDecl* counter = get_named_variable(comparison->getLHS());
  // A narrower counter could wrap round.
  if (counter == nullptr || !counter->getType()->isIntegerType() ||
      get_size(counter->getType()) < 4 || counter->getType().isVolatileQualified() ||
      captures_.contains(counter)) {
    return std::nullopt;
  }
  const Expr* start = nullptr;
  if (const auto* declaration = dyn_cast_or_null<DeclStmt>(loop->getInit())) {
    if (llvm::is_contained(declaration->decls(), counter)) start = counter->getInit();
  } else if (const auto* assignment_operator = dyn_cast_or_null<BinaryOperator>(loop->getInit())) {
    if (assignment_operator->getOpcode() == BO_Assign &&
        get_named_variable(assignment_operator->getLHS()) == counter) {
      start = assignment_operator->getRHS();
    }
  }
  std::int64_t stride = 0;
  if (const auto* step = dyn_cast<UnaryOperator>(loop->getInc())) {
    if (step->isIncrementDecrementOp() && get_named_variable(step->getSubExpr()) == counter) {
      stride = step->isIncrementOp() ? 1 : -1;
    }
  } else if (const auto* compound_step = dyn_cast<CompoundAssignOperator>(loop->getInc())) {
    const int sign = compound_step->getOpcode() == BO_AddAssign   ? 1
                     : compound_step->getOpcode() == BO_SubAssign ? -1
                                                                  : 0;
    if (get_named_variable(compound_step->getLHS()) == counter) {
      stride = sign * get_constant(lower_without_effects(compound_step->getRHS())).value_or(0);
    }
  }
  const bool is_increasing = comparison->getOpcode() == BO_LT || comparison->getOpcode() == BO_LE;
  if (start == nullptr || stride == 0 || is_increasing != (stride > 0) ||
      comparison->getRHS()->HasSideEffects(context_, false)) {
    return std::nullopt;
  }
  const int bound_offset = comparison->getOpcode() == BO_LT   ? -1
                           : comparison->getOpcode() == BO_GT ? 1
                                                              : 0;
  const QualType compared_type = comparison->getRHS()->getType();
  const Term first = lower_without_effects(start);
  const Term last = terms_.make_binary(
      Op::add, apply_signedness(lower_without_effects(comparison->getRHS()), compared_type),
      terms_.make_constant(bound_offset));
  LoopCounter result{get_variable(counter),
                     is_increasing ? first : last,
                     is_increasing ? last : first,
                     stride,
                     make_expression(start),
                     make_expression(comparison->getRHS()),
                     bound_offset == 0};
  // A counter that wraps, or is compared in a wider type than it can reach, leaves its range.
  const bool stops_at_bound = bound_offset != 0 && std::abs(stride) == 1 &&
                              get_size(compared_type) == get_size(counter->getType());
  const bool may_wrap = counter->getType()->isUnsignedIntegerType() ||
                        context_.getLangOpts().isSignedOverflowDefined();
  if (!is_increasing && compared_type->isUnsignedIntegerType()) {
    result.low = nullptr;
  } else if (may_wrap && get_size(counter->getType()) == 4 && !stops_at_bound &&
             !(get_constant(last) && llvm::isInt<31>(last->number))) {
    (is_increasing ? result.low : result.high) = nullptr;
  }
  return result;
}

// Binds the reference variable of a range-for over a vector to the element at the loop's index.
void Lowering::bind_range_element(const CXXForRangeStmt* loop) {
  const auto* range = dyn_cast_or_null<VarDecl>(loop->getRangeStmt()->getSingleDecl());
  const VarDecl* element = loop->getLoopVariable();
  // The threads that share a directive's loop cannot move its container without a data race.
  const auto* region = dyn_cast<CapturedDecl>(element->getDeclContext());
  const bool is_directive_loop = region != nullptr && region->getBody() == loop;
  if (range == nullptr || get_standard_type_kind(range->getType()) != StandardTypeKind::vector ||
      !element->getType()->isReferenceType() || !element->hasInit() ||
      !isa<CXXOperatorCallExpr>(element->getInit()->IgnoreImpCasts()) ||
      may_move_container(loop->getBody(), !is_directive_loop)) {
    return;
  }
  const Term index = make_temporary();
  add_write(index, context_.LongLongTy, nullptr);
  statement_->counter = LoopCounter{index->variable, terms_.make_constant(0)};
  const Term container = has_fixed_address(range->getInit()) ? lower_expression(range->getInit())
                                                             : lower_reference(range);
  bound_values_[element] =
      advance_pointer(terms_.make_container_elements(container), terms_.make_load(index),
                      get_element_type(range->getType()));
}

std::optional<Update> Lowering::match_update(const Stmt* node) {
  const auto form = UpdateMatcher{context_}.match_statement(node);
  if (!form) return std::nullopt;
  const QualType type = form->target->getType();
  const bool is_logical = form->operation == "&&" || form->operation == "||";
  if (!type->isRealType() || (type->isBooleanType() && !is_logical) || type->isEnumeralType() ||
      get_size(type) > 8 || form->target->refersToBitField() ||
      form->target->HasSideEffects(context_, false)) {
    return std::nullopt;
  }
  const Term target = lower_without_effects(form->target);
  if (target == nullptr) return std::nullopt;
  const VarDecl* named_variable = get_named_variable(form->target);
  const bool has_address =
      named_variable == nullptr || named_variable->getStorageClass() != SC_Register;
  const bool is_extremum = form->operation == "max" || form->operation == "min";
  return Update{.target = target,
                .operation = form->operation,
                .target_text = get_text(form->target->getSourceRange()),
                .is_floating_point = type->isRealFloatingType(),
                .has_variable_operand = get_named_variable(form->operand) != nullptr,
                .converts_operand =
                    !type->isRealFloatingType() &&
                    (!form->computed_type->isIntegerType() ||
                     (is_extremum && !context_.hasSameUnqualifiedType(type, form->computed_type))),
                .has_atomic_form = form->has_atomic_form && has_address,
                .target_read_count = form->target_read_count};
}

SourceExpression Lowering::make_expression(const Expr* expression) const {
  expression = expression->IgnoreImplicitAsWritten();
  SourceExpression result{get_text(expression->getSourceRange()), get_precedence(expression)};
  const auto* binary = dyn_cast<BinaryOperator>(expression);
  const auto* unary = dyn_cast<UnaryOperator>(expression);
  if (binary != nullptr && binary->isEqualityOp() && binary->getOperatorLoc().isFileID()) {
    result.kind = binary->getOpcode() == BO_EQ ? SourceExpression::Kind::equal
                                               : SourceExpression::Kind::not_equal;
    result.operands = {make_expression(binary->getLHS()), make_expression(binary->getRHS())};
  } else if (unary != nullptr && unary->getOpcode() == UO_LNot &&
             unary->getOperatorLoc().isFileID()) {
    result.kind = SourceExpression::Kind::logical_not;
    result.operands = {make_expression(unary->getSubExpr())};
  }
  if (llvm::any_of(result.operands,
                   [](const SourceExpression& part) { return part.text.empty(); })) {
    result.kind = SourceExpression::Kind::other;
    result.operands.clear();
  }
  return result;
}

}  // namespace kappa::source_mapper
