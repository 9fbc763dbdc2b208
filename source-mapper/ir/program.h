// The intermediate representation (IR): the user's functions as statement trees. No code outside
// the front end depends on Clang.
#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "source-mapper/ir/term.h"

namespace kappa::source_mapper {

/// A half-open range of byte offsets in a file. Empty if the text comes from inside a macro.
struct ByteRange {
  std::size_t begin = 0;
  std::size_t end = 0;

  bool empty() const { return begin == end; }
  /// Returns this range of `text`, the file's content.
  std::string_view get_text(std::string_view text) const { return text.substr(begin, end - begin); }
};

/// A read or a write of memory.
struct Access {
  Term address = nullptr;
  /// If null, the access may be anywhere in the array or record that `address` points into. Any
  /// other count may reach past that array or member, unless it is proved to fit.
  Term bytes = nullptr;
  bool is_write = false;
  int line = 0;
};

/// Returns `access` with `rewrite` applied to its address and size. A size that becomes unknown is
/// replaced by the unbounded size.
Access rewrite_access(const Access& access, Terms& terms, const std::function<Term(Term)>& rewrite);
/// Returns `access` with every load in its address and size made inexact. Such an access can be
/// compared with one of another stack frame or another point in time.
Access make_inexact_access(const Access& access, Terms& terms);

/// Operator precedence, lowest first.
enum class Precedence : std::uint8_t {
  comma,
  assignment,
  conditional,
  logical_or,
  logical_and,
  bitwise,
  equality,
  relational,
  shift,
  additive,
  multiplicative,
  unary,
  postfix,
};

/// An expression as the source spells it, with the structure that printing needs. Macros stay
/// unexpanded in `text`, and `precedence` is that of their expansion.
struct SourceExpression {
  enum class Kind : std::uint8_t { other, equal, not_equal, logical_not };
  std::string text;  // empty where no range of the file holds exactly this expression
  Precedence precedence = Precedence::postfix;
  Kind kind = Kind::other;
  std::vector<SourceExpression> operands;  // unless `kind` is `other`
};

/// The assignment `*destination = value`, where the value is or contains an address or an integer.
struct ValueFlow {
  enum class Kind : std::uint8_t {
    copy,
    swap,  // one half of an exchange
    move,  // pointers into the source now point into the destination
  };
  Term destination = nullptr;
  Term value = nullptr;
  Kind kind = Kind::copy;
};

/// Bit flags for the effects of code other than reading and writing memory.
enum SideEffect : std::uint32_t {
  unknown_code = 1U << 0,
  input_output = 1U << 1,
  changes_files = 1U << 2,
  synchronises = 1U << 3,         // volatiles, atomics and POSIX or C++ threads
  synchronises_team = 1U << 4,    // OpenMP, with the threads of the innermost enclosing region
  exits_nonlocally = 1U << 5,     // throws, exits or calls longjmp
  may_throw_bad_alloc = 1U << 6,  // throws if an allocation fails
  catches = 1U << 7,
  reads_clock = 1U << 8,
  queries_thread_id = 1U << 9,
  shares_memory = 1U << 10,  // with other processes
  starts_threads = 1U << 11,
  communicates = 1U << 12,
  computes = 1U << 13,          // contains a loop or a sleep
  excludes_threads = 1U << 14,  // OpenMP critical, atomic, flush or locks, which act on all teams
  creates_tasks = 1U << 15,     // that may run until the enclosing region's next barrier
  cancels = 1U << 16,
  uses_library_state = 1U << 17,  // such as that of rand() or strtok()
  prints = 1U << 18,              // writes to a stream
  varies_by_process = 1U << 19,   // the result may differ among ranks for equal arguments
};

struct Argument {
  enum class Passing : std::uint8_t { value, pointer, const_pointer };
  Term value = nullptr;  // for a reference, the address
  Passing passing = Passing::value;
  bool is_reference = false;
  bool is_expiring = false;            // bound to an rvalue reference
  bool holds_pointers = false;         // applies to the value or, for a pointer, to the pointee
  bool is_view = false;                // an iterator or a view, which does not own its storage
  bool is_movable = false;             // a record that owns storage
  bool is_number = false;              // a reference to an arithmetic type
  bool is_pointer_reference = false;   // a reference to a pointer or an iterator
  std::int64_t bytes = 0;              // size of the pointee
  std::optional<std::string> literal;  // the value of a string literal
  ByteRange span;
  std::string text;
};

struct Statement;
struct Function;

struct Call {
  enum class Target : std::uint8_t { user, library, indirect };
  Target target = Target::user;
  std::string key;              // of the function
  std::string name;             // without scope or template arguments
  std::string scope;            // for the library, such as "std::vector"
  bool has_object = false;      // the first argument is `this`
  bool is_conditional = false;  // in one arm of ?:, && or ||
  bool is_inlined = false;      // its effects are recorded in the calling statement
  bool is_implicit = false;     // a destructor, or another call that has no text
  bool is_opaque = false;  // a library call that may call back, or has a type that is not modelled
  std::uint32_t side_effects = 0;  // of a library call
  std::vector<Argument> arguments;
  Term result = nullptr;  // the address of a temporary
  bool result_holds_pointers = false;
  bool is_result_movable = false;         // a record that is constructed at its destination
  std::size_t argument_access_count = 0;  // the statement's accesses that precede the call
  int line = 0;                           // of the name
  int column = 0;
  int last_line = 0;
  ByteRange span;
  ByteRange name_span;
  const Statement* statement = nullptr;
};

/// The induction variable of a `for` loop. It stays between `low` and `high`, inclusive, unless the
/// body writes it.
struct LoopCounter {
  const Variable* variable = nullptr;
  Term low = nullptr;
  Term high = nullptr;
  std::int64_t stride = 1;
  SourceExpression start;
  SourceExpression bound;
  bool includes_bound = false;
};

struct Clause {
  enum class Kind : std::uint8_t {
    unmodelled,
    team_setting,  // num_threads, proc_bind, default and others that share no data
    shared,
    private_copy,
    firstprivate,
    lastprivate,
    reduction,
    copyin,
    copyprivate,
    schedule,
    collapse,
    nowait,
    linear,  // recognised, but no transformation models it or the kinds below
    bind,
  };
  enum class Schedule : std::uint8_t { fixed, dynamic, guided, automatic, runtime };

  Kind kind = Kind::unmodelled;
  std::string name;  // for messages only
  std::string text;  // the whole clause
  ByteRange span;
  bool is_implicit = false;  // from `default`; it has no text
  bool has_side_effects = false;
  std::vector<const Variable*> variables;
  std::vector<const Variable*> section_bases;  // of array sections
  std::string operation;                       // of a reduction
  Schedule schedule = Schedule::fixed;
  bool has_chunk = false;
  int loop_count = 1;              // of `collapse`
  bool binds_to_parallel = false;  // `bind(parallel)`

  /// If false, the clause blocks every patch of its directive.
  bool is_modelled() const { return kind != Kind::unmodelled && kind < Kind::linear; }
};

struct Directive {
  /// An OpenMP leaf directive. `parallel for simd` consists of three.
  enum class Kind : std::uint8_t {
    other,
    atomic,
    barrier,
    critical,
    distribute,
    flush,
    for_loop,      // `for`
    generic_loop,  // `loop`
    masked,
    master,
    ordered,
    parallel,
    scope,
    section,
    sections,
    simd,
    single,
    target,
    task,
    taskgroup,
    taskloop,
    taskwait,
    taskyield,
    teams,
  };

  std::vector<Kind> leaves;  // outermost first
  std::string name;          // such as "parallel for", for messages only
  std::string label;         // of a critical section
  std::vector<Clause> clauses;
  ByteRange span;       // from `#` to the end of the line
  ByteRange name_span;  // the keywords, and the label of a critical section
  int last_line = 0;

  /// Returns the first clause of `kind`, or null.
  const Clause* find_clause(Clause::Kind kind) const;
  /// Whether this is the directive `kind`, and not a compound one.
  bool has_kind(Kind kind) const { return leaves.size() == 1 && leaves[0] == kind; }
  /// Whether this is the directive `kind`, or a compound one that includes it.
  bool has_leaf(Kind kind) const;
  Kind get_outermost_leaf() const { return leaves.empty() ? Kind::other : leaves[0]; }
  /// Whether the team executes a barrier at the end of this directive, other than the barrier that
  /// ends a parallel region.
  bool ends_in_barrier() const;
};

/// Returns the leaf directive that `keyword` names in C and C++, or `other`.
Directive::Kind parse_directive_kind(std::string_view keyword);

/// A statement of the form `x op= e`, `x = x op e`, `x++` or `if (e > x) x = e`.
struct Update {
  Term target = nullptr;
  std::string operation;  // as in a reduction clause
  std::string target_text;
  bool is_floating_point = false;
  bool has_variable_operand = false;  // the operand is a single variable
  bool converts_operand = false;      // the operand is rounded to the target's type at each step
  bool has_atomic_form = true;        // `omp atomic` accepts the statement as it is
  int target_read_count = 1;          // the reads of the target that the form itself makes
};

struct Statement {
  enum class Kind : std::uint8_t {
    simple,
    block,
    branch,  // children: then, and perhaps else
    loop,
    switch_or_try,  // switch or try
    label,
    directive,
    exit_function,
    exit_loop,
    next_iteration,
    jump,
  };
  Kind kind = Kind::simple;
  ByteRange span;  // with its semicolon
  int line = 0;
  int last_line = 0;
  bool is_from_macro = false;  // its first or last token comes from a macro

  // The statement's own effects, without its children's. For a branch or a loop, those of its
  // header.
  std::vector<Access> accesses;
  std::vector<ValueFlow> flows;
  std::vector<Call> calls;  // in the order of evaluation
  std::uint32_t side_effects = 0;
  std::vector<const Variable*> declared_variables;
  std::vector<std::string> declared_names;    // includes the names of types
  std::vector<std::string> referenced_names;  // includes names inside macro expansions

  bool is_call = false;  // it consists only of `calls.back()`, or assigns its result to a variable
  bool runs_at_least_once = false;        // a do-while loop
  bool has_conditional_operator = false;  // contains ?:, && or ||
  Term condition = nullptr;
  SourceExpression condition_expression;  // of an `if` that is decided at run time
  std::optional<LoopCounter> counter;
  std::optional<Directive> directive;
  std::optional<Update> update;

  std::vector<Statement> children;
  const Statement* parent = nullptr;
  const Function* function = nullptr;
};

struct Function {
  std::string key;   // unique in the program
  std::string name;  // without scope or template arguments
  std::string symbol;
  std::string file;  // absolute
  std::string unit;  // the translation unit in which it was parsed
  int line = 0;
  int last_line = 0;
  std::vector<const Variable*> parameters;  // `this` first
  const Variable* result = nullptr;
  Statement body;

  bool is_external = false;  // other files can call it
  bool is_lambda = false;
  bool is_template = false;  // other instances share its text
  bool is_cxx = false;
  bool has_unknown_effects =
      false;  // its file has errors, it has two definitions, or it is not modelled
  std::string unmodelled_pragma;  // the first in its body
};

/// An expansion of `__LINE__` or `__COUNTER__`, or an initialiser outside a function's body that
/// uses its line number.
struct PositionUse {
  std::string file;  // absolute
  std::size_t offset = 0;
  bool is_counter = false;

  auto operator<=>(const PositionUse&) const = default;
};

struct Program {
  Terms terms;
  std::map<std::string, std::unique_ptr<Function>> functions;  // by key
  /// Maps the key of each function that may have an unknown caller to its name.
  std::map<std::string, std::string> indirect_callees;
  /// Maps each global that is used to whether its definition has been parsed.
  std::map<const Variable*, bool> globals;
  /// MPI's wildcards that the user's code expands anywhere, such as "MPI_ANY_TAG".
  std::set<std::string> wildcards;
  std::set<PositionUse> position_uses;

  /// Returns the function with this `key`, or null if it has not been parsed.
  const Function* find_function(const std::string& key) const;
  /// Returns the user's function that `call` runs, or null if the call is indirect, inlined, to a
  /// library, or to a function that has not been parsed.
  const Function* find_callee(const Call& call) const;
};

/// Calls `visit` for `statement` and all its descendants, in pre-order.
template <class Tree, class Visit>
void walk_statements(Tree& statement, const Visit& visit) {
  visit(statement);
  for (auto& child : statement.children) walk_statements(child, visit);
}

template <class Visit>
void for_each_call(const Statement& statement, const Visit& visit) {
  walk_statements(statement, [&](const Statement& nested) {
    for (const Call& call : nested.calls) visit(call);
  });
}

/// Whether `inner` is `outer` or one of its descendants.
bool is_within(const Statement& inner, const Statement& outer);
/// Returns the index of `statement` among the children of its parent, which must exist.
std::size_t get_child_index(const Statement& statement);
/// Returns the innermost directive with the leaf `kind` that is or encloses `statement`, or null.
const Statement* find_enclosing_directive(const Statement& statement, Directive::Kind kind);
/// Returns the value that `call` passes for `parameter` of `callee`. Null if the value is unknown,
/// or if `parameter` has no argument in `call`.
Term find_argument_value(const Call& call, const Function& callee, const Variable* parameter);
/// Returns the first return, goto or label in `statement`, or the first break or continue that
/// leaves it, or null. `in_loop` and `in_switch` say that an enclosing loop or switch counts as
/// part of it.
const Statement* find_control_transfer(const Statement& statement, bool in_loop = false,
                                       bool in_switch = false);
/// Whether `statement` or one of its descendants declares `variable`.
bool declares_variable(const Statement& statement, const Variable* variable);
/// Returns `statement` if it is an update, or the update `if (e > x) x = e` whose assignment it is,
/// or null.
const Statement* find_enclosing_update(const Statement& statement);
/// Whether a `goto` or a `case` can enter `statement` other than at its start.
bool has_entry_label(const Statement& statement);
/// Returns `statement` without the enclosing blocks that contain only one statement.
const Statement& strip_blocks(const Statement& statement);

}  // namespace kappa::source_mapper
