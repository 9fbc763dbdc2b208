// Constants, conversions and operators. See term.h for how integers are modelled.
#include <clang/Basic/SourceManager.h>
#include <clang/Lex/Lexer.h>
#include <llvm/Support/SaveAndRestore.h>

#include "source-mapper/frontend/clang/lowering.h"

namespace kappa::source_mapper {

using namespace clang;

namespace {

constexpr int max_constant_depth = 64;

}  // namespace

// Returns the named MPI constant that `expression` spells, however the MPI library defines it, or
// null.
Term Lowering::find_mpi_constant(const Expr* expression) {
  const LangOptions& language = context_.getLangOpts();
  for (int depth = 0; depth < max_constant_depth; ++depth) {
    std::string outermost_macro;
    SourceLocation begin = expression->getBeginLoc();
    SourceLocation end = expression->getEndLoc();
    while (begin.isMacroID() && end.isMacroID()) {
      if (sources_.isMacroArgExpansion(begin) && sources_.isMacroArgExpansion(end)) {
        begin = sources_.getImmediateSpellingLoc(begin);
        end = sources_.getImmediateSpellingLoc(end);
        continue;
      }
      const auto length =
          Lexer::MeasureTokenLength(sources_.getSpellingLoc(end), sources_, language);
      SourceLocation outer_begin;
      SourceLocation outer_end;
      if (!sources_.isAtStartOfImmediateMacroExpansion(begin, &outer_begin) ||
          !sources_.isAtEndOfImmediateMacroExpansion(end.getLocWithOffset(static_cast<int>(length)),
                                                     &outer_end)) {
        break;
      }
      const StringRef name = Lexer::getImmediateMacroName(begin, sources_, language);
      if (name.starts_with("MPI_") && outer_begin == outer_end &&
          is_library(sources_, sources_.getSpellingLoc(begin), job_.root)) {
        outermost_macro = name;
      }
      begin = outer_begin;
      end = outer_end;
    }
    if (!outermost_macro.empty()) return terms_.make_named(outermost_macro);
    const auto* name = dyn_cast<DeclRefExpr>(expression->IgnoreParenCasts());
    const auto* constant = name != nullptr ? dyn_cast<VarDecl>(name->getDecl()) : nullptr;
    if (constant == nullptr || !constant->getType().isConstQualified() || !constant->hasInit() ||
        constant->getType()->isReferenceType() || isa<ParmVarDecl>(constant)) {
      break;
    }
    expression = constant->getInit();
  }
  return nullptr;
}

// An MPI constant, or an integer that Clang can fold and that the build cannot change.
Term Lowering::fold_constant(const Expr* expression) {
  if (!expression->isPRValue() || expression->isValueDependent() || expression->containsErrors() ||
      isa<CXXDefaultArgExpr, CXXDefaultInitExpr>(expression)) {
    return nullptr;
  }
  if (const Term mpi_constant = find_mpi_constant(expression))
    return build_.is_overridable(expression) ? nullptr : mpi_constant;
  if (!expression->getType()->isIntegralOrEnumerationType() ||
      isa<BinaryOperator, ConditionalOperator, ParenExpr>(expression)) {
    return nullptr;  // these fold from their parts, in linear time
  }
  Expr::EvalResult result;
  if (!expression->EvaluateAsInt(result, context_)) return nullptr;
  if (build_.is_overridable(expression)) {
    // A literal or an enumerator has one value in the whole file, though not a known one.
    const auto* name = dyn_cast<DeclRefExpr>(expression);
    if (name == nullptr && !isa<IntegerLiteral>(expression)) return nullptr;
    const SourceLocation definition = name != nullptr
                                          ? name->getDecl()->getLocation()
                                          : sources_.getSpellingLoc(expression->getBeginLoc());
    return terms_.make_load(terms_.make_internal_global(
        "constant " + std::to_string(definition.getRawEncoding()) + " of " + job_.command.file));
  }
  llvm::APSInt number = result.Val.getInt();
  if (number.getBitWidth() == 64) number.setIsSigned(true);
  return number.isRepresentableByInt64() && llvm::isInt<62>(number.getExtValue())
             ? terms_.make_constant(number.getExtValue())
             : nullptr;
}

Term Lowering::convert_integer(Term term, QualType from, QualType to) {
  const std::int64_t from_bytes = get_size(from);
  const std::int64_t to_bytes = get_size(to);
  const bool from_signed = from->isSignedIntegerOrEnumerationType();
  const bool to_signed = to->isSignedIntegerOrEnumerationType();
  if (from_bytes == 0 || from_bytes > 8 || to_bytes == 0 || to_bytes > 8) return nullptr;
  const bool keeps_value = to_bytes == 8 || (from_signed == to_signed && from_bytes <= to_bytes) ||
                           (to_signed && from_bytes < to_bytes);
  if (keeps_value) return term;
  return to_bytes == 4
             ? terms_.make_binary(Op::truncate, term, terms_.make_constant(to_signed ? 1 : 0))
             : nullptr;
}

Term Lowering::wrap_result(Term term, QualType type) {
  const std::int64_t bytes = get_size(type);
  const bool is_signed = type->isSignedIntegerOrEnumerationType();
  if (bytes == 8 || (bytes == 4 && is_signed && !context_.getLangOpts().isSignedOverflowDefined()))
    return term;
  return bytes == 4
             ? terms_.make_binary(Op::truncate, term, terms_.make_constant(is_signed ? 1 : 0))
             : nullptr;
}

Term Lowering::apply_signedness(Term term, QualType type) {
  return type->isUnsignedIntegerOrEnumerationType() && get_size(type) != 4
             ? terms_.make_binary(Op::as_unsigned, term, terms_.make_constant(0))
             : term;
}

Term Lowering::lower_cast(const CastExpr* expression) {
  const Expr* operand = expression->getSubExpr();
  const QualType type = expression->getType();
  if (isa<ExplicitCastExpr>(expression)) read_array_bounds(type);
  if (expression->getCastKind() == CK_LValueToRValue) {
    // The parameter of an inlined accessor is a value with no address.
    const auto* name = dyn_cast<DeclRefExpr>(operand->IgnoreParens());
    if (name != nullptr && bound_values_.contains(name->getDecl()) &&
        !name->getDecl()->getType()->isReferenceType()) {
      return bound_values_[name->getDecl()];
    }
    return add_read(lower_expression(operand), operand->getType());
  }
  switch (expression->getCastKind()) {
    case CK_DerivedToBase:
    case CK_UncheckedDerivedToBase: {
      Term term = lower_expression(operand);
      const QualType from = operand->getType();
      const CXXRecordDecl* derived =
          from->isPointerType() ? from->getPointeeCXXRecordDecl() : from->getAsCXXRecordDecl();
      if (derived == nullptr || is_library(derived)) return term;
      for (const CXXBaseSpecifier* base : expression->path()) {
        term = make_base_address(term, derived, *base);
        derived = base->getType()->getAsCXXRecordDecl();
      }
      return term;
    }
    case CK_Dynamic:
      if (expression->isGLValue()) statement_->side_effects |= exits_nonlocally;
      [[fallthrough]];
    case CK_BaseToDerived:
      return terms_.make_offset(lower_expression(operand), nullptr);
    case CK_BitCast:
    case CK_LValueBitCast: {
      // A pointer to characters may address all the bytes of the enclosing object.
      const Term term = lower_expression(operand);
      if (!type->isPointerType() && !expression->isGLValue()) return nullptr;
      const QualType target = expression->isGLValue() ? type : type->getPointeeType();
      const bool is_opaque_value = term == nullptr || term->op == Op::named || get_constant(term);
      const bool addresses_bytes = target->isCharType() || target->isStdByteType();
      const bool is_builtin_result =
          isa<CallExpr>(operand->IgnoreParens()) &&
          clang::cast<CallExpr>(operand->IgnoreParens())->getBuiltinCallee() != 0;
      return addresses_bytes && !is_opaque_value && !is_builtin_result
                 ? terms_.widen_to_object(term)
                 : term;
    }
    case CK_NullToPointer:
    case CK_NullToMemberPointer:
      lower_expression(operand);
      return terms_.make_constant(0);
    case CK_PointerToIntegral: {
      const Term term = lower_expression(operand);
      escape_pointer(term);
      statement_->flows.push_back({terms_.make_internal_global("addresses"), term});
      return nullptr;
    }
    case CK_IntegralToPointer: {
      const Term term = lower_expression(operand);
      return get_constant(term) == 0 ? term : terms_.make_unknown_pointer();
    }
    case CK_IntegralToBoolean:
      return terms_.make_negation(terms_.make_negation(lower_expression(operand)));
    case CK_IntegralCast:
      return convert_integer(lower_expression(operand), operand->getType(), type);
    case CK_NoOp:
    case CK_ArrayToPointerDecay:
    case CK_FunctionToPointerDecay:
    case CK_BuiltinFnToFnPtr:
    case CK_UserDefinedConversion:
    case CK_ConstructorConversion:
    case CK_AtomicToNonAtomic:
    case CK_NonAtomicToAtomic:
    case CK_ToUnion:
      return lower_expression(operand);
    case CK_ToVoid:
    case CK_PointerToBoolean:
    case CK_MemberPointerToBoolean:
    case CK_BooleanToSignedIntegral:
    case CK_IntegralToFloating:
    case CK_FloatingToIntegral:
    case CK_FloatingToBoolean:
    case CK_FloatingCast:
    case CK_VectorSplat:
    case CK_FloatingRealToComplex:
    case CK_FloatingComplexToReal:
    case CK_FloatingComplexToBoolean:
    case CK_FloatingComplexCast:
    case CK_IntegralRealToComplex:
    case CK_IntegralComplexToFloatingComplex:
      lower_expression(operand);
      return nullptr;
    default:
      return lower_unmodelled(expression);
  }
}

Term Lowering::lower_unary(const UnaryOperator* expression) {
  if (expression->getOpcode() == UO_Coawait) return lower_unmodelled(expression);
  const Expr* operand = expression->getSubExpr();
  const Term term = lower_expression(operand);
  if (expression->isIncrementDecrementOp()) {
    const QualType type = operand->getType();
    const Term old_value = add_read(term, type);
    const Term new_value = type->isPointerType() ? terms_.make_offset(old_value, nullptr) : nullptr;
    add_write(term, type, new_value);
    if (expression->getOpcode() == UO_PostInc && type->isIntegerType())
      return terms_.make_inexact(old_value);
    return expression->isGLValue() ? term : new_value;
  }
  switch (expression->getOpcode()) {
    case UO_Minus:
      return wrap_result(terms_.make_binary(Op::subtract, terms_.make_constant(0), term),
                         expression->getType());
    case UO_LNot:
      return operand->getType()->isIntegerType() ? terms_.make_negation(term) : nullptr;
    case UO_Not:
      return nullptr;
    case UO_Real:
    case UO_Imag:
      return expression->isGLValue() ? terms_.make_offset(term, nullptr) : nullptr;
    default:  // * and & only turn an address into a pointer and back
      return term;
  }
}

Term Lowering::lower_binary(const BinaryOperator* expression) {
  if (expression->isAssignmentOp()) return lower_assignment(expression);
  const Expr* first = expression->getLHS();
  const Expr* second = expression->getRHS();
  Term left = lower_expression(first);
  const llvm::SaveAndRestore conditional{is_conditional_,
                                         is_conditional_ || expression->isLogicalOp()};
  statement_->has_conditional_operator |= is_conditional_;
  Term right = lower_expression(second);
  const BinaryOperatorKind kind = expression->getOpcode();
  const QualType type = expression->getType();
  if (kind == BO_Comma) return right;
  if (expression->isPtrMemOp()) return terms_.make_offset(left, nullptr);
  if (type->isPointerType()) {
    if (!first->getType()->isPointerType()) std::swap(left, right);
    return advance_pointer(left, right, type->getPointeeType(), kind == BO_Sub);
  }
  if (kind == BO_Sub && first->getType()->isPointerType() &&
      get_size(first->getType()->getPointeeType()) == 1) {
    // The distance between two objects may become a displacement in an MPI datatype.
    for (const Term pointer : {left, right})
      statement_->flows.push_back({terms_.make_internal_global("addresses"), pointer});
  }
  if (!expression->isLogicalOp() && !(first->getType()->isIntegralOrEnumerationType() &&
                                      second->getType()->isIntegralOrEnumerationType())) {
    return nullptr;
  }
  if (expression->isRelationalOp() || kind == BO_Div || kind == BO_Rem) {
    left = apply_signedness(left, first->getType());
    right = apply_signedness(right, second->getType());
  }
  if (kind == BO_GT || kind == BO_LE) std::swap(left, right);
  if (kind == BO_Shl && get_constant(right) >= 0 && get_constant(right) < 31) {
    // A shift into the sign bit is defined, so its result wraps in every type.
    const Term product = terms_.make_binary(Op::multiply, left,
                                            terms_.make_constant(std::int64_t{1} << right->number));
    return get_size(type) == 8 ? product : convert_integer(product, context_.LongLongTy, type);
  }
  static const std::map<BinaryOperatorKind, Op> operations{
      {BO_Add, Op::add},     {BO_Sub, Op::subtract},     {BO_Mul, Op::multiply},
      {BO_Div, Op::divide},  {BO_Rem, Op::remainder},    {BO_And, Op::bit_and},
      {BO_Xor, Op::bit_xor}, {BO_LT, Op::less},          {BO_GT, Op::less},
      {BO_LE, Op::less},     {BO_GE, Op::less},          {BO_EQ, Op::equal},
      {BO_NE, Op::equal},    {BO_LAnd, Op::logical_and}, {BO_LOr, Op::logical_or}};
  const auto operation = operations.find(kind);
  if (operation == operations.end()) return nullptr;
  const Term result = terms_.make_binary(operation->second, left, right);
  if (expression->isAdditiveOp() || kind == BO_Mul) return wrap_result(result, type);
  return kind == BO_LE || kind == BO_GE || kind == BO_NE ? terms_.make_negation(result) : result;
}

}  // namespace kappa::source_mapper
