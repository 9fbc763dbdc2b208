#include "source-mapper/frontend/clang/pure_lambda.h"

#include <clang/AST/ASTContext.h>
#include <clang/AST/ExprCXX.h>
#include <clang/Basic/Builtins.h>
#include <clang/Basic/SourceManager.h>

namespace kappa::source_mapper {

using namespace clang;

namespace {

bool is_number(QualType type) {
  return type->isReferenceType() ? type->getPointeeType().isConstQualified() &&
                                       type->getPointeeType()->isArithmeticType()
                                 : type->isArithmeticType();
}

bool is_math_function(const FunctionDecl* function) {
  if (function == nullptr || function->getIdentifier() == nullptr) return false;
  const ASTContext& context = function->getASTContext();
  // The overloads in std have the names of C's built-in functions.
  const unsigned id = function->getIdentifier()->getBuiltinID();
  return context.getSourceManager().isInSystemHeader(function->getLocation()) &&
         (function->getName() == "min" || function->getName() == "max" ||
          (id != 0 && (context.BuiltinInfo.isConst(id) ||
                       context.BuiltinInfo.isConstWithoutErrnoAndExceptions(id))));
}

bool is_pure(const Stmt* node) {
  if (node == nullptr) return true;
  if (const auto* call = dyn_cast<CallExpr>(node))
    return call->getType()->isArithmeticType() && is_math_function(call->getDirectCallee()) &&
           llvm::all_of(call->arguments(), is_pure);
  if (const auto* name = dyn_cast<DeclRefExpr>(node)) {
    const auto* variable = dyn_cast<VarDecl>(name->getDecl());
    // A reference that is bound to a global is used with no capture.
    return variable != nullptr && is_number(variable->getType()) &&
           (!variable->getType()->isReferenceType() || isa<ParmVarDecl>(variable)) &&
           (variable->hasLocalStorage() || variable->getType().isConstQualified());
  }
  const auto* expression = dyn_cast<Expr>(node);
  const bool is_allowed = expression != nullptr
                              ? expression->getType()->isArithmeticType()
                              : isa<CompoundStmt, ReturnStmt, DeclStmt, IfStmt, ForStmt, WhileStmt,
                                    BreakStmt, NullStmt>(node);
  return is_allowed && llvm::all_of(node->children(), is_pure);
}

}  // namespace

bool is_pure_lambda(const CXXRecordDecl& record) {
  if (!record.isLambda() || record.isGenericLambda()) return false;
  const CXXMethodDecl* call = record.getLambdaCallOperator();
  const auto is_copied = [](const FieldDecl* capture) {
    return capture->getType()->isArithmeticType();
  };
  return call->hasBody() && is_pure(call->getBody()) && llvm::all_of(record.fields(), is_copied) &&
         llvm::all_of(call->parameters(),
                      [](const ParmVarDecl* parameter) { return is_number(parameter->getType()); });
}

}  // namespace kappa::source_mapper
