// Symbolic expressions (terms) for the addresses and integers that a program computes.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace kappa::source_mapper {

struct TermNode;
/// Terms are interned, so equal terms are the same pointer. A null term is an unknown integer.
using Term = const TermNode*;

struct Variable {
  enum class Kind : std::uint8_t {
    local,
    parameter,
    temporary,
    global,
    heap,     // all memory that one allocation call returns
    unknown,  // all memory that unanalysed code can reach
  };
  std::string name;
  Kind kind = Kind::local;
  std::string function_key;      // the key of the function whose frame holds it
  bool is_external = false;      // other files can name it
  bool is_thread_local = false;  // threadprivate or thread_local
  Term size = nullptr;
  bool is_internal = false;  // created by the analysis; the source cannot name it
  bool holds_size = false;   // the positive size of a type that the build can change

  /// Whether the variable is stored in a stack frame.
  bool is_automatic() const { return kind < Kind::global; }
};

struct Field {
  std::string owner;  // identifies the record type; two fields of one owner never overlap
  std::string name;
  std::int64_t bytes = 0;
  bool is_array = false;        // pointer arithmetic stays inside it
  Term element_size = nullptr;  // of an array's innermost element, or else of the field
  Term owner_size = nullptr;    // of the record, where that is known
  bool is_row = false;          // a row of an array of arrays, and not a member
};

enum class Op : std::uint8_t {
  constant,
  named,     // an MPI constant, such as MPI_COMM_WORLD
  variable,  // the address of `variable`
  field,     // the address of `field` in the record at `left`
  offset,    // `left` plus `right` bytes
  load,      // the value stored at `left`
  add,
  subtract,
  multiply,
  divide,
  remainder,
  bit_and,
  bit_xor,
  // 64-bit integers are modelled as signed. This is `left` read as unsigned, which equals `left`
  // only where that is not negative.
  as_unsigned,
  // `left` reduced to 32 bits, as signed if `right` is 1. It equals `left` only within that range.
  truncate,
  less,
  equal,
  logical_and,
  logical_or,
  select,       // `left` ? `right->left` : `right->right`
  select_arms,  // the two arms of a `select`
  rank,         // in the communicator `left`
  comm_size,    // of the communicator `left`
};

struct TermNode {
  Op op = Op::constant;
  std::int64_t number = 0;
  const Variable* variable = nullptr;
  const Field* field = nullptr;
  Term left = nullptr;
  Term right = nullptr;
  std::string name;
  bool is_exact = true;          // no part is unknown, so two uses of the term have the same value
  std::uint32_t node_count = 1;  // counted as a tree; bounds the cost of a traversal

  auto operator<=>(const TermNode&) const = default;
};

/// Arithmetic on larger terms gives an unknown integer, so that no traversal takes exponential
/// time.
inline constexpr std::uint32_t max_term_nodes = 400;

/// Whether a subscript of a row of an array of arrays is assumed to stay in that row, as C
/// requires.
enum class RowBounds : bool { ignored, trusted };

/// An address as `base` plus `offset` bytes. `offset` is null if it is unknown.
struct BaseAndOffset {
  Term base;
  Term offset;
};

/// Creates and owns terms, variables and fields. A null address argument is treated as an unknown
/// pointer. Not thread-safe.
class Terms {
 public:
  Term make_constant(std::int64_t number);
  /// Returns the symbolic constant `name`, such as MPI_COMM_WORLD.
  Term make_named(std::string name);
  Term make_address(const Variable* variable);
  /// Returns the address of `field` in the record at the address `record`.
  Term make_field(Term record, const Field* field);
  /// Returns `address` plus `bytes`. A null `bytes` is an unknown offset within the same array.
  Term make_offset(Term address, Term bytes);
  /// Returns the value stored at `address`.
  Term make_load(Term address);
  /// Returns an unknown byte count or offset that may reach past the current array or member.
  Term get_unbounded_size();
  /// Returns an unknown address in the variable or allocation that `address` points into.
  Term widen_to_object(Term address) { return make_offset(address, get_unbounded_size()); }
  /// Returns a copy of the non-null `value` that is marked inexact: it may differ between two uses.
  Term make_inexact(Term value);
  /// Returns `left op right`, with constants folded. Returns null if the result is unknown,
  /// overflows or exceeds `max_term_nodes`.
  Term make_binary(Op op, Term left, Term right);
  /// Returns `!condition`.
  Term make_negation(Term condition) { return make_binary(Op::equal, condition, make_constant(0)); }

  /// Returns the address of the elements of the standard container at the address `container`.
  Term make_container_elements(Term container);
  /// Returns the address of the container's size and data pointer, which a resize or a swap writes.
  Term make_container_header(Term container);
  /// Returns the address of a global that exists only in the analysis, such as the state of rand().
  Term make_internal_global(const std::string& name, bool is_thread_local = false);
  /// Returns a pointer that may point to any escaped memory.
  Term make_unknown_pointer();

  /// Returns the variable with this program-wide `key`. The first call stores `variable`.
  const Variable* declare_symbol(const std::string& key, Variable variable);
  /// Returns the interned field with the owner and name of `field`.
  const Field* declare_symbol(Field field);
  /// Creates a new variable in the frame of the function with this key. `name` is for messages.
  const Variable* declare_temporary(const std::string& function, Variable::Kind kind,
                                    std::string name);

  /// Returns the addresses that are read to compute `term`. They include a container's header,
  /// since a swap or a resize changes its storage. With `only_exact`, inexact loads are omitted.
  std::vector<Term> collect_operands(Term term, bool only_exact = false);
  /// Sums the offsets that the non-null `address` adds to the nearest field, variable or pointer.
  /// With `RowBounds::ignored`, a row of an array of arrays does not count as a field.
  BaseAndOffset split_address(Term address, RowBounds row_bounds);
  /// Rebuilds `term` bottom-up, and replaces each load by the result of `rewrite_load`. The load's
  /// address has already been rebuilt.
  Term rewrite_loads(Term term, const std::function<Term(Term)>& rewrite_load);

 private:
  Term intern_term(TermNode node);

  std::set<TermNode> nodes_;
  std::map<std::string, Variable> variables_;
  std::map<std::string, Field> fields_;
};

inline constexpr const char* container_owner = "(container)";
/// Whether `field` represents the elements of a standard container.
inline bool is_elements_field(const Field* field) {
  return field->is_array && field->owner == container_owner;
}

inline constexpr const char* request_owner = "(request)";
/// Whether `address` is the field in which an MPI request stores the addresses of its buffers.
inline bool is_request_field(Term address) {
  return address->op == Op::field && address->field->owner == request_owner;
}

/// Whether `term` has a form that can yield an address.
inline bool may_be_address(Term term) {
  return term != nullptr &&
         (term->op == Op::select || (term->op >= Op::variable && term->op <= Op::load));
}
inline bool is_unbounded_size(Term term) {
  return term != nullptr && term->op == Op::named && !term->is_exact;
}

/// Returns the value of `term` if it is an integer constant. `term` may be null.
std::optional<std::int64_t> get_constant(Term term);
/// Returns `left op right`, or nullopt on overflow or if `op` cannot be folded for these values.
std::optional<std::int64_t> apply_operator(Op op, std::int64_t left, std::int64_t right);
/// Whether `term` is the symbolic constant `name`. `term` may be null.
inline bool is_named(Term term, const char* name) {
  return term != nullptr && term->op == Op::named && term->name == name;
}
/// Returns x if `address` is exactly &x, and otherwise null.
const Variable* get_addressed_variable(Term address);
/// Returns x if `address` is &x plus any fields and offsets, and otherwise null.
const Variable* get_base_variable(Term address);

}  // namespace kappa::source_mapper
