// Lowers Clang's AST to the IR of ir/program.h.
#pragma once

#include <clang/AST/ASTContext.h>
#include <clang/AST/ExprCXX.h>
#include <clang/AST/Mangle.h>

#include "source-mapper/frontend/clang/preprocessor/build_dependence.h"
#include "source-mapper/frontend/clang/preprocessor/pragma_log.h"
#include "source-mapper/frontend/parser.h"

namespace clang {
class CXXForRangeStmt;
class OMPClause;
class OMPExecutableDirective;
}  // namespace clang

namespace kappa::source_mapper {

/// The standard library types that are modelled like built-in arrays and pointers.
enum class StandardTypeKind : std::uint8_t { other, vector, array, iterator, unique_pointer };
StandardTypeKind get_standard_type_kind(clang::QualType type);
/// Whether a value of `type` may contain a pointer. With `counts_int`, an `int` counts as one,
/// since it may be an MPICH request.
bool holds_pointers(clang::QualType type, bool counts_int = false);
/// Whether `type` is a record that is not trivially copyable, so that a move may transfer its
/// storage.
bool is_movable_type(clang::QualType type);
/// Whether `type` is a record that contains pointers and is not an owning standard container.
bool is_view_type(clang::QualType type);

/// The variable that `expression` names, or null.
const clang::VarDecl* get_named_variable(const clang::Expr* expression);
/// The innermost function around `declaration`, or null.
const clang::FunctionDecl* get_enclosing_function(const clang::Decl* declaration);

/// Whether the value of `code` depends on its line number.
bool uses_line_number(const clang::Stmt* code, const clang::ASTContext& context);

/// Lowers one translation unit. The caller must hold `job.mutex`.
class Lowering {
 public:
  Lowering(clang::ASTContext& context, const ParseJob& job, const PragmaLog& pragmas,
           BuildDependence& build);
  /// Lowers all of the user's functions, and returns those that are new to the program.
  std::vector<Function*> lower_translation_unit();

  /// Whether `location` is in a library's header, and not in the user's code. `root` is the source
  /// directory.
  static bool is_library(const clang::SourceManager& sources, clang::SourceLocation location,
                         const std::string& root);

 private:
  // lower_declarations.cpp
  void visit_declaration(const clang::Decl* declaration);
  void request_function(const clang::FunctionDecl* function);
  void lower_function(const clang::FunctionDecl* declaration);
  void lower_members(const clang::FunctionDecl* declaration);
  void lower_globals();
  void add_function(std::unique_ptr<Function> function);
  bool is_library(const clang::Decl* declaration) const;
  std::string get_function_key(const clang::FunctionDecl* function);
  std::string get_symbol(const clang::FunctionDecl* function);
  static std::string get_function_name(const clang::FunctionDecl* function);
  const Variable* get_variable(const clang::VarDecl* declaration);
  Term make_member_address(Term record, const clang::FieldDecl* field);
  Term enter_row(Term address, clang::QualType row_type);
  Term make_base_address(Term record, const clang::CXXRecordDecl* derived,
                         const clang::CXXBaseSpecifier& base);
  std::string get_file(clang::SourceLocation location) const;
  int get_line(clang::SourceLocation location) const;
  ByteRange get_byte_range(clang::SourceRange range) const;
  std::string get_text(clang::SourceRange range) const;
  std::int64_t get_size(clang::QualType type) const;
  Term make_size_term(clang::QualType type);
  bool is_never_modified(const clang::VarDecl* declaration);
  void mark_called_indirectly(const clang::FunctionDecl* function);
  void find_request_type(const clang::Decl* declaration);
  void record_macro_uses();
  void record_position_use(clang::SourceLocation location, bool is_counter = false);

  // lower_statements.cpp
  void lower_statement(const clang::Stmt* from, Statement& to);
  void lower_child(const clang::Stmt* from);
  void lower_header(const clang::Stmt* from);
  Term lower_statement_expression(const clang::StmtExpr* expression);
  void lower_parts(const clang::Stmt* from);
  void lower_loop(const clang::Stmt* from);
  void lower_declaration(const clang::Decl* declaration);
  void set_extent(const clang::Stmt* from, Statement& to) const;
  void read_array_bounds(clang::QualType type);

  // lower_directives.cpp
  void lower_directive(const clang::OMPExecutableDirective* from);
  Clause lower_clause(const clang::OMPClause* clause);
  ByteRange find_directive_name(const clang::OMPExecutableDirective* from) const;

  // lower_idioms.cpp
  std::optional<LoopCounter> match_loop_counter(const clang::ForStmt* loop);
  void bind_range_element(const clang::CXXForRangeStmt* loop);
  std::optional<Update> match_update(const clang::Stmt* from);
  SourceExpression make_expression(const clang::Expr* expression) const;

  // lower_arithmetic.cpp
  Term lower_cast(const clang::CastExpr* expression);
  Term convert_integer(Term term, clang::QualType from, clang::QualType to);
  /// The result of arithmetic in `type`, whose mathematical value is `term`.
  Term wrap_result(Term term, clang::QualType type);
  /// `term` of `type` as an operand of a comparison or a division.
  Term apply_signedness(Term term, clang::QualType type);
  Term lower_unary(const clang::UnaryOperator* expression);
  Term lower_binary(const clang::BinaryOperator* expression);
  Term fold_constant(const clang::Expr* expression);
  Term find_mpi_constant(const clang::Expr* expression);

  // lower_initialisers.cpp
  void initialise_object(Term address, clang::QualType type, const clang::Expr* from);
  void initialise_list(Term address, const clang::InitListExpr* list);
  void initialise_closure(Term address, const clang::LambdaExpr* lambda);
  void enter_lambda(const clang::CXXMethodDecl* call_operator);
  std::optional<Term> find_capture(const clang::ValueDecl* declaration);

  // library_types.cpp
  /// Whether the library, given a value of `type`, may do what its description does not say: run
  /// the user's code, or manage a library type that is not modelled. With `applies_operators`, the
  /// routine may apply operators to the value. Marks the user's functions that the library may
  /// call.
  bool is_opaque(clang::QualType type, bool applies_operators, int depth = 0);
  bool has_user_members(const clang::CXXRecordDecl* record, bool applies_operators, int depth);
  void expose_to_library(const clang::FunctionDecl* function);
  void expose_references(const clang::Stmt* code);

  // lower_expressions.cpp
  /// Adds the effects of `expression` to the current statement. Returns the address of a glvalue,
  /// or the value of a prvalue.
  Term lower_expression(const clang::Expr* expression);
  /// As `lower_expression`, but adds no effects. Returns null if `expression` writes or calls.
  Term lower_without_effects(const clang::Expr* expression);
  Term lower_rvalue(const clang::Expr* expression);
  Term lower_reference(const clang::ValueDecl* declaration);
  Term lower_assignment(const clang::BinaryOperator* expression);
  Term lower_conditional(const clang::AbstractConditionalOperator* expression);
  Term lower_other_expression(const clang::Expr* expression);
  Term lower_unmodelled(const clang::Expr* expression);
  Term advance_pointer(Term pointer, Term count, clang::QualType element, bool is_backward = false);
  Term add_read(Term address, clang::QualType type);
  /// With `in_place`, the record `stored` may be constructed at `address` and not copied there.
  void add_write(Term address, clang::QualType type, Term stored, bool in_place = false);
  void add_access(Term address, clang::QualType type, bool writes);
  Term make_temporary(Variable::Kind kind = Variable::Kind::temporary);
  void escape_pointer(Term pointer);

  // lower_calls.cpp
  Term lower_call(const clang::CallExpr* expression);
  void construct_object(Term address, const clang::CXXConstructExpr* expression);
  void destroy_object(Term address, clang::QualType type);
  Term lower_new(const clang::CXXNewExpr* expression);
  Call begin_call(const clang::FunctionDecl* callee, const clang::Expr* expression);
  Term finish_call(Call call, clang::QualType type, bool returns_reference);
  Argument lower_argument(const clang::Expr* expression, clang::QualType parameter);
  Argument make_object_argument(Term address, clang::QualType type, bool is_const);
  std::optional<Term> lower_standard_member(const clang::FunctionDecl* callee,
                                            const clang::Expr* object,
                                            llvm::ArrayRef<const clang::Expr*> arguments);
  std::optional<Term> lower_standard_function(const clang::FunctionDecl* callee,
                                              const clang::CallExpr* expression);
  const clang::Expr* find_accessor_expression(const clang::FunctionDecl* callee,
                                              int depth = 0) const;
  Term inline_call(Call call, const clang::FunctionDecl* callee, const clang::Expr* body);
  Term lower_object_address(const clang::Expr* object);

  clang::ASTContext& context_;
  const clang::SourceManager& sources_;
  const ParseJob& job_;
  const PragmaLog& pragmas_;
  BuildDependence& build_;
  Program& program_;
  Terms& terms_;
  std::unique_ptr<clang::MangleContext> mangler_;

  std::vector<const clang::FunctionDecl*> pending_functions_;
  std::set<const clang::FunctionDecl*> requested_functions_;
  std::vector<const clang::VarDecl*> globals_;
  std::vector<const clang::VarDecl*> static_locals_;
  std::set<const clang::VarDecl*> instantiated_globals_;
  std::vector<Function*> added_functions_;
  std::map<const clang::FunctionDecl*, std::string> keys_;
  std::map<const clang::VarDecl*, bool> is_unmodified_;
  std::set<const clang::Stmt*> exposed_statements_;
  bool has_integer_requests_ = false;

  Function* function_ = nullptr;
  clang::FileID file_;
  Statement* statement_ = nullptr;
  Statement* scope_ = nullptr;  // the block whose end destroys the variables being declared
  Term this_ = nullptr;
  Term initialised_record_ = nullptr;  // what `this` is in a default member initialiser
  Term closure_ = nullptr;             // in a lambda's body
  llvm::DenseMap<const clang::ValueDecl*, clang::FieldDecl*> captures_;
  int line_ = 0;
  int depth_ = 0;
  bool is_conditional_ = false;
  bool is_inlining_ = false;
  /// While an accessor is inlined: its parameters' values, or addresses for references.
  std::map<const clang::ValueDecl*, Term> bound_values_;
  std::map<const clang::OpaqueValueExpr*, Term> opaque_values_;
};

}  // namespace kappa::source_mapper
