// Calls, constructors and destructors.
#include <clang/AST/DeclTemplate.h>
#include <clang/Basic/SourceManager.h>

#include "source-mapper/frontend/clang/lower_accessors.h"
#include "source-mapper/frontend/clang/lowering.h"

namespace kappa::source_mapper {

using namespace clang;

namespace {

// Such as "std::vector", with no inline namespaces or template arguments.
std::string get_scope_name(const FunctionDecl* function) {
  std::string scope;
  for (const DeclContext* context = function->getDeclContext(); context != nullptr;
       context = context->getParent()) {
    const auto* named = dyn_cast<NamedDecl>(context);
    if (named == nullptr || context->isInlineNamespace()) continue;
    scope = scope.empty() ? named->getNameAsString() : named->getNameAsString() + "::" + scope;
  }
  return scope;
}

}  // namespace

Term Lowering::lower_object_address(const Expr* object) {
  if (object->isGLValue()) return lower_expression(object);
  const Term address = make_temporary();
  initialise_object(address, object->getType(), object);
  return address;
}

Argument Lowering::make_object_argument(Term address, QualType type, bool is_const) {
  return {.value = address,
          .passing = is_const ? Argument::Passing::const_pointer : Argument::Passing::pointer,
          .is_reference = true,
          .holds_pointers = holds_pointers(type, has_integer_requests_),
          .is_view = is_view_type(type),
          .is_movable = is_movable_type(type),
          .is_number = type->isArithmeticType(),
          .is_pointer_reference =
              type->isPointerType() || get_standard_type_kind(type) == StandardTypeKind::iterator,
          .bytes = get_size(type)};
}

Argument Lowering::lower_argument(const Expr* expression, QualType parameter) {
  const QualType type = expression->getType();
  Argument result;
  if (parameter->isReferenceType()) {
    result = make_object_argument(lower_object_address(expression), type,
                                  parameter->getPointeeType().isConstQualified());
    result.is_expiring = parameter->isRValueReferenceType();
  } else if (type->isPointerType() || get_standard_type_kind(type) == StandardTypeKind::iterator) {
    const QualType target = type->isPointerType() ? type->getPointeeType() : get_element_type(type);
    // What a void* points to shows before the conversion.
    const QualType original = expression->IgnoreParenCasts()->getType();
    const QualType pointee_type = !target->isVoidType()       ? target
                                  : original->isPointerType() ? original->getPointeeType()
                                                              : original;
    result = {.value = lower_rvalue(expression),
              .passing = target.isConstQualified() ? Argument::Passing::const_pointer
                                                   : Argument::Passing::pointer,
              .holds_pointers = pointee_type->isVoidType() || pointee_type->isCharType() ||
                                holds_pointers(pointee_type, has_integer_requests_),
              .bytes = get_size(target)};
  } else {
    result = {.value = lower_rvalue(expression),
              .holds_pointers = holds_pointers(type, has_integer_requests_),
              .is_view = is_view_type(type),
              .is_movable = is_movable_type(type)};
  }
  if (const auto* literal = dyn_cast<StringLiteral>(expression->IgnoreParenCasts()))
    result.literal = literal->getBytes().str();
  result.span = get_byte_range(expression->getSourceRange());
  result.text = get_text(expression->getSourceRange());
  return result;
}

Call Lowering::begin_call(const FunctionDecl* callee, const Expr* expression) {
  Call lowered_call{.target = Call::Target::indirect,
                    .is_conditional = is_conditional_,
                    .line = line_,
                    .last_line = line_};
  lowered_call.is_implicit = expression == nullptr || is_inlining_;
  if (!lowered_call.is_implicit) {
    SourceLocation name = expression->getExprLoc();
    if (const auto* call_expression = dyn_cast<CallExpr>(expression);
        call_expression && !isa<CXXOperatorCallExpr>(call_expression)) {
      name = call_expression->getCallee()->IgnoreParenImpCasts()->getExprLoc();
    }
    lowered_call.line = get_line(name);
    lowered_call.column =
        static_cast<int>(sources_.getSpellingColumnNumber(sources_.getFileLoc(name)));
    lowered_call.last_line = std::max(lowered_call.line, get_line(expression->getEndLoc()));
    if (name.isFileID()) lowered_call.name_span = get_byte_range({name, name});
    lowered_call.span = get_byte_range(expression->getSourceRange());
  }
  if (callee == nullptr || callee->isDependentContext()) return lowered_call;
  lowered_call.name = get_function_name(callee);
  if (const auto* conversion = dyn_cast<CXXConversionDecl>(callee);
      conversion != nullptr && conversion->getParent()->isLambda()) {
    expose_to_library(conversion->getParent()->getLambdaCallOperator());
  }
  // The linker may choose another definition.
  if (!is_library(callee) && (callee->isWeak() || callee->isMultiVersion())) {
    for (const FunctionDecl* version : callee->redecls()) mark_called_indirectly(version);
    return lowered_call;
  }
  if (is_library(callee) ||
      (callee->isImplicit() && StringRef{lowered_call.name}.starts_with("MPI_"))) {
    lowered_call.target = Call::Target::library;
    lowered_call.scope = get_scope_name(callee);
  } else {
    lowered_call.target = Call::Target::user;
    lowered_call.key = get_function_key(callee);
    request_function(callee);
  }
  return lowered_call;
}

Term Lowering::finish_call(Call lowered_call, QualType type, bool returns_reference) {
  Term result = nullptr;
  lowered_call.argument_access_count = statement_->accesses.size();
  if (returns_reference || !(type->isVoidType() || type->isFloatingType())) {
    lowered_call.result = make_temporary();
    lowered_call.result_holds_pointers =
        returns_reference || holds_pointers(type, has_integer_requests_);
    lowered_call.is_result_movable =
        !returns_reference &&
        (is_movable_type(type) || (type->isRecordType() && holds_pointers(type)));
    statement_->accesses.push_back({lowered_call.result, nullptr, true, line_});
    result = terms_.make_load(lowered_call.result);
  }
  statement_->calls.push_back(std::move(lowered_call));
  return result;
}

Term Lowering::lower_call(const CallExpr* expression) {
  const FunctionDecl* callee = expression->getDirectCallee();
  const auto* method = dyn_cast_or_null<CXXMethodDecl>(callee);
  std::vector<const Expr*> arguments{expression->arg_begin(), expression->arg_end()};
  const Expr* object = nullptr;
  if (const auto* member_call = dyn_cast<CXXMemberCallExpr>(expression); member_call && method) {
    object = member_call->getImplicitObjectArgument();
  } else if (isa<CXXOperatorCallExpr>(expression) && method != nullptr &&
             !method->isExplicitObjectMemberFunction()) {
    object = arguments.front();
    arguments.erase(arguments.begin());
    if (method->isStatic()) lower_expression(std::exchange(object, nullptr));
  }
  if (method != nullptr && object != nullptr && method->isTrivial() && arguments.size() == 1) {
    const Term stored_value = lower_rvalue(arguments[0]);  // a record's built-in assignment
    const bool through_pointer = object->getType()->isPointerType();
    const Term address = through_pointer ? lower_rvalue(object) : lower_object_address(object);
    add_write(address, through_pointer ? object->getType()->getPointeeType() : object->getType(),
              stored_value);
    return address;
  }
  if (callee != nullptr && is_library(callee)) {
    const auto result = object != nullptr ? lower_standard_member(callee, object, arguments)
                                          : lower_standard_function(callee, expression);
    if (result) return *result;
  }

  Call lowered_call = begin_call(callee, expression);
  if (callee == nullptr) {
    lowered_call.name = get_text(expression->getCallee()->getSourceRange());
    escape_pointer(lower_expression(expression->getCallee()));
  }
  const bool is_library_call = lowered_call.target == Call::Target::library;
  // An algorithm or an ordered container may call the user's operators.
  const bool may_apply_operators =
      is_library_call && !lowered_call.scope.empty() &&
      !is_any_name(lowered_call.scope,
                   {"std::vector", "std::array", "std::unique_ptr", "std::deque"}) &&
      !is_any_name(lowered_call.name, {"swap", "copy", "fill", "make_unique"});
  if (object != nullptr) {
    const bool is_pointer = object->getType()->isPointerType();
    const QualType type = is_pointer ? object->getType()->getPointeeType() : object->getType();
    lowered_call.has_object = true;
    lowered_call.arguments.push_back(make_object_argument(
        is_pointer ? lower_rvalue(object) : lower_object_address(object), type, method->isConst()));
    lowered_call.is_opaque = is_library_call && is_opaque(type, may_apply_operators);
    if (method->isVirtual() && !is_library_call &&
        method->getDevirtualizedMethod(object, false) != method) {
      lowered_call.target = Call::Target::indirect;
    }
  }
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const bool has_parameter = callee != nullptr && i < callee->getNumParams();
    QualType type = has_parameter ? callee->getParamDecl(i)->getType() : arguments[i]->getType();
    if (!has_parameter && arguments[i]->isGLValue()) type = context_.getLValueReferenceType(type);
    lowered_call.arguments.push_back(lower_argument(arguments[i], type));
    const auto* name = dyn_cast<DeclRefExpr>(arguments[i]->IgnoreParenImpCasts());
    const bool is_manipulator =
        name != nullptr && isa<FunctionDecl>(name->getDecl()) && is_library(name->getDecl()) &&
        is_any_name(lowered_call.name, {"operator<<", "operator>>"});  // std::endl
    if (is_library_call && !is_manipulator && is_opaque(type, may_apply_operators))
      lowered_call.is_opaque = true;
  }
  if (is_library_call && is_opaque(expression->getType(), false)) lowered_call.is_opaque = true;
  if (lowered_call.target == Call::Target::user) {
    if (const Expr* body = find_accessor_expression(callee))
      return inline_call(std::move(lowered_call), callee, body);
  }
  return finish_call(std::move(lowered_call), expression->getType(), expression->isGLValue());
}

void Lowering::construct_object(Term address, const CXXConstructExpr* expression) {
  const CXXConstructorDecl* constructor = expression->getConstructor();
  const QualType type = expression->getType();
  const StandardTypeKind type_kind = get_standard_type_kind(type);
  const bool holds_one_pointer =
      type_kind == StandardTypeKind::iterator || type_kind == StandardTypeKind::unique_pointer;
  if (expression->getNumArgs() == 1 && (constructor->isTrivial() || holds_one_pointer)) {
    const Expr* source = expression->getArg(0);
    const Term term = lower_expression(source);
    // A unique_ptr that is moved from becomes null.
    if (type_kind == StandardTypeKind::unique_pointer && source->isGLValue())
      add_access(term, source->getType(), true);
    add_write(address, holds_one_pointer ? context_.VoidPtrTy : type,
              source->isGLValue() ? add_read(term, source->getType()) : term,
              expression->isElidable());
    return;
  }
  add_access(address, type, true);
  if (constructor->isTrivial()) return;
  Call lowered_call = begin_call(constructor, expression);
  lowered_call.has_object = true;
  const QualType element_type = context_.getBaseElementType(type);
  lowered_call.arguments.push_back(make_object_argument(
      type->isArrayType() ? terms_.make_offset(address, nullptr) : address, element_type, false));
  const bool is_library_call = lowered_call.target == Call::Target::library;
  lowered_call.is_opaque = is_library_call && is_opaque(element_type, false);
  for (unsigned i = 0; i < expression->getNumArgs(); ++i) {
    const Expr* operand = expression->getArg(i);
    if (is_library_call && isa<CXXDefaultArgExpr>(operand)) continue;  // an allocator
    const QualType parameter_type = i < constructor->getNumParams()
                                        ? constructor->getParamDecl(i)->getType()
                                        : operand->getType();
    lowered_call.arguments.push_back(lower_argument(operand, parameter_type));
    if (is_library_call && is_opaque(parameter_type, false)) lowered_call.is_opaque = true;
  }
  finish_call(std::move(lowered_call), context_.VoidTy, false);
}

void Lowering::destroy_object(Term address, QualType type) {
  if (type->isReferenceType()) return;
  const CXXRecordDecl* record = context_.getBaseElementType(type)->getAsCXXRecordDecl();
  if (record == nullptr || !record->hasDefinition() || record->hasTrivialDestructor()) return;
  const CXXDestructorDecl* destructor = record->getDestructor();
  if (destructor == nullptr) return;
  Call lowered_call = begin_call(destructor, nullptr);
  lowered_call.has_object = true;
  lowered_call.arguments.push_back(
      make_object_argument(address, context_.getBaseElementType(type), false));
  if (lowered_call.target == Call::Target::library) {
    lowered_call.is_opaque = is_opaque(type, false);
  } else if (destructor->isVirtual() && get_base_variable(address) == nullptr) {
    lowered_call.target = Call::Target::indirect;
  }
  finish_call(std::move(lowered_call), context_.VoidTy, false);
}

Term Lowering::lower_new(const CXXNewExpr* expression) {
  statement_->side_effects |= may_throw_bad_alloc;
  Term address = make_temporary(Variable::Kind::heap);
  if (expression->getArraySize().value_or(nullptr) != nullptr)
    lower_rvalue(*expression->getArraySize());
  const FunctionDecl* allocator = expression->getOperatorNew();
  for (const Expr* operand : expression->placement_arguments()) {
    const Term term = lower_expression(operand);
    if (allocator != nullptr && allocator->isReservedGlobalPlacementOperator()) {
      address = term;
    } else if (allocator == nullptr || !is_library(allocator)) {
      escape_pointer(term);
    }
  }
  if (allocator == nullptr || !is_library(allocator)) {
    if (allocator != nullptr) mark_called_indirectly(allocator);
    statement_->side_effects |= unknown_code;
    address = terms_.make_unknown_pointer();
  }
  if (const Expr* initialiser = expression->getInitializer())
    initialise_object(address, initialiser->getType(), initialiser);
  return address;
}

}  // namespace kappa::source_mapper
