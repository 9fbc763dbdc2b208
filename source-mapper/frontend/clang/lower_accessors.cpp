// Calls that become plain addresses: the user's accessors, and those of the standard containers.
#include "source-mapper/frontend/clang/lower_accessors.h"

#include <clang/AST/DeclTemplate.h>
#include <clang/Basic/Builtins.h>
#include <llvm/Support/SaveAndRestore.h>

#include "source-mapper/frontend/clang/lowering.h"

namespace kappa::source_mapper {

using namespace clang;

namespace {

// The condition of an assert, in the form that glibc gives it in C++ or under NDEBUG.
const Expr* get_asserted_condition(const Stmt* statement) {
  const auto* expression = dyn_cast<Expr>(statement);
  if (expression == nullptr) return nullptr;
  expression = expression->IgnoreParenCasts();
  const auto* conditional = dyn_cast<ConditionalOperator>(expression);
  const auto* failure_call = conditional != nullptr
                                 ? dyn_cast<CallExpr>(conditional->getFalseExpr()->IgnoreParens())
                                 : nullptr;
  const bool calls_assert_fail =
      failure_call != nullptr && failure_call->getDirectCallee() != nullptr &&
      failure_call->getDirectCallee()->getNameAsString() == "__assert_fail" &&
      isa<IntegerLiteral>(conditional->getTrueExpr()->IgnoreParenCasts());
  return calls_assert_fail ? conditional->getCond() : dyn_cast<IntegerLiteral>(expression);
}

}  // namespace

QualType get_element_type(QualType type) {
  const auto* instance = clang::cast<ClassTemplateSpecializationDecl>(
      type.getNonReferenceType()->getAsCXXRecordDecl());
  const QualType first = instance->getTemplateArgs()[0].getAsType();
  if (get_standard_type_kind(type) == StandardTypeKind::iterator) return first->getPointeeType();
  return get_standard_type_kind(type) == StandardTypeKind::unique_pointer
             ? QualType{first->getBaseElementTypeUnsafe(), 0}
             : first;
}

bool is_any_name(const std::string& name, std::initializer_list<StringRef> names) {
  return llvm::is_contained(names, StringRef{name});
}

// Returns the expression that `callee` returns, if its body only reads and computes, or else null.
const Expr* Lowering::find_accessor_expression(const FunctionDecl* callee, int depth) const {
  const FunctionDecl* definition = nullptr;
  const auto* body = dyn_cast_or_null<CompoundStmt>(callee->getBody(definition));
  if (body == nullptr || body->body_empty() || depth > 4 || callee->isVariadic()) return nullptr;
  if (!pragmas_.find_unmodelled_pragma(sources_, body->getSourceRange()).empty()) return nullptr;
  const auto* method = dyn_cast<CXXMethodDecl>(definition);
  const auto* exit = dyn_cast<ReturnStmt>(body->body_back());
  if (exit == nullptr || exit->getRetValue() == nullptr ||
      definition->getReturnType()->isRecordType() ||
      (method != nullptr &&
       (method->getParent()->isLambda() || (depth > 0 && method->isVirtual())))) {
    return nullptr;
  }
  const std::function<bool(const Stmt*)> is_side_effect_free = [&](const Stmt* part) {
    if (const auto* conversion = dyn_cast<ImplicitCastExpr>(part)) {
      if (conversion->getCastKind() == CK_LValueToRValue &&
          isa<DeclRefExpr>(conversion->getSubExpr()->IgnoreParens())) {
        return true;
      }
    }
    if (const auto* name = dyn_cast<DeclRefExpr>(part)) {
      const auto* local = dyn_cast<VarDecl>(name->getDecl());
      return local == nullptr || !local->hasLocalStorage() || local->getType()->isReferenceType();
    }
    if (const auto* inner = dyn_cast<CallExpr>(part)) {
      const FunctionDecl* target = inner->getDirectCallee();
      if (target == nullptr) return false;
      const bool reads_container =
          is_library(target) &&
          is_any_name(get_function_name(target), {"operator[]", "data", "size", "get"});
      if (!reads_container &&
          (is_library(target) || find_accessor_expression(target, depth + 1) == nullptr))
        return false;
    }
    return !isa<StmtExpr, LambdaExpr, CXXConstructExpr, CXXNewExpr>(part) &&
           llvm::all_of(part->children(), [&](const Stmt* child) {
             return child == nullptr || is_side_effect_free(child);
           });
  };
  const bool has_pure_prologue =
      std::all_of(body->body_begin(), body->body_end() - 1, [&](const Stmt* part) {
        const auto* declaration = dyn_cast<DeclStmt>(part);
        const auto* local = declaration != nullptr && declaration->isSingleDecl()
                                ? dyn_cast<VarDecl>(declaration->getSingleDecl())
                                : nullptr;
        if (local != nullptr) {
          return local->hasLocalStorage() && local->getType()->isIntegerType() &&
                 local->hasInit() && !local->getInit()->HasSideEffects(context_, false) &&
                 is_side_effect_free(local->getInit());
        }
        const Expr* condition = get_asserted_condition(part);
        return condition != nullptr && is_side_effect_free(condition);
      });
  return has_pure_prologue && is_side_effect_free(exit->getRetValue()) ? exit->getRetValue()
                                                                       : nullptr;
}

Term Lowering::inline_call(Call lowered_call, const FunctionDecl* callee, const Expr* body) {
  const llvm::SaveAndRestore bound{bound_values_, {}};
  const llvm::SaveAndRestore inlining{is_inlining_, true};
  const llvm::SaveAndRestore this_guard{
      this_, lowered_call.has_object ? lowered_call.arguments[0].value : this_};
  const FunctionDecl* definition = callee->getDefinition();
  for (unsigned i = 0; i < definition->getNumParams(); ++i) {
    const std::size_t index = i + (lowered_call.has_object ? 1 : 0);
    bound_values_[definition->getParamDecl(i)] =
        index < lowered_call.arguments.size() ? lowered_call.arguments[index].value : nullptr;
  }
  for (const ParmVarDecl* parameter : definition->parameters())
    read_array_bounds(parameter->getOriginalType());
  lowered_call.is_inlined = true;
  lowered_call.arguments.clear();
  statement_->calls.push_back(std::move(lowered_call));
  for (const Stmt* part : definition->getBody()->children()) {
    if (const Expr* condition = get_asserted_condition(part)) lower_expression(condition);
    if (const auto* declaration = dyn_cast<DeclStmt>(part)) {
      const auto* local = clang::cast<VarDecl>(declaration->getSingleDecl());
      bound_values_[local] = lower_rvalue(local->getInit());
    }
  }
  return lower_expression(body);
}

std::optional<Term> Lowering::lower_standard_member(const FunctionDecl* callee, const Expr* object,
                                                    llvm::ArrayRef<const Expr*> arguments) {
  const bool is_pointer = object->getType()->isPointerType();
  const QualType type = is_pointer ? object->getType()->getPointeeType() : object->getType();
  const StandardTypeKind type_kind = get_standard_type_kind(type);
  if (type_kind == StandardTypeKind::other) return std::nullopt;
  const std::string name = get_function_name(callee);
  const bool is_container =
      type_kind == StandardTypeKind::vector || type_kind == StandardTypeKind::array;
  const bool yields_begin = is_container ? is_any_name(name, {"data", "begin", "cbegin", "front"})
                                         : is_any_name(name, {"operator*", "operator->", "get"});
  const bool is_indexed =
      is_any_name(name, {"operator[]", "at", "operator+", "operator-"}) && arguments.size() == 1;
  const bool yields_end = is_container && is_any_name(name, {"end", "cend", "back"});
  const bool yields_size = is_container && is_any_name(name, {"size", "empty"});
  const bool is_step = type_kind == StandardTypeKind::iterator &&
                       is_any_name(name, {"operator++", "operator--", "operator+=", "operator-="});
  if (!yields_begin && !is_indexed && !yields_end && !yields_size && !is_step) return std::nullopt;

  const Term address = is_pointer ? lower_rvalue(object) : lower_object_address(object);
  const Term index = arguments.empty() ? nullptr : lower_rvalue(arguments[0]);
  Term start = address;
  Term count = nullptr;
  if (type_kind == StandardTypeKind::vector) {
    count = add_read(terms_.make_container_header(address), context_.getSizeType());
    start = terms_.make_container_elements(address);
  } else if (type_kind == StandardTypeKind::array) {
    const std::int64_t element_size = get_size(get_element_type(type));
    count = element_size > 0 ? terms_.make_constant(get_size(type) / element_size) : nullptr;
  } else {
    start = add_read(address, context_.VoidPtrTy);
  }
  if (name == "at") statement_->side_effects |= exits_nonlocally;
  if (is_step) {
    add_write(address, context_.VoidPtrTy, terms_.make_offset(start, nullptr));
    return callee->getReturnType()->isReferenceType() ? address
                                                      : terms_.make_offset(start, nullptr);
  }
  if (yields_size) return name == "size" ? count : terms_.make_negation(count);
  if (name == "back") count = terms_.make_binary(Op::subtract, count, terms_.make_constant(1));
  return yields_begin ? start
                      : advance_pointer(start, yields_end ? count : index, get_element_type(type),
                                        name == "operator-");
}

std::optional<Term> Lowering::lower_standard_function(const FunctionDecl* callee,
                                                      const CallExpr* expression) {
  const std::string name = get_function_name(callee);
  const unsigned count = expression->getNumArgs();
  // Clang's own table says which built-in functions only compute a number from numbers.
  const unsigned builtin = callee->getBuiltinID();
  const auto is_number = [](const Expr* part) {
    return part->isPRValue() &&
           (part->getType()->isArithmeticType() || part->getType()->isVectorType());
  };
  if (builtin != 0 && context_.BuiltinInfo.isTSBuiltin(builtin) &&
      context_.BuiltinInfo.isConst(builtin) && count > 0 && is_number(expression) &&
      llvm::all_of(expression->arguments(), is_number)) {
    for (const Expr* operand : expression->arguments()) lower_rvalue(operand);
    return nullptr;
  }
  if (count == 1 && callee->isInStdNamespace() &&
      is_any_name(name, {"move", "forward", "addressof", "as_const"})) {
    return lower_expression(expression->getArg(0));
  }
  if (count == 2 && name == "__builtin_expect") return lower_rvalue(expression->getArg(0));
  if (count == 2 && callee->isOverloadedOperator() &&
      get_standard_type_kind(expression->getArg(0)->getType()) == StandardTypeKind::iterator &&
      expression->getType()->isIntegerType()) {
    lower_rvalue(expression->getArg(0));
    lower_rvalue(expression->getArg(1));
    return nullptr;
  }
  return std::nullopt;
}

}  // namespace kappa::source_mapper
