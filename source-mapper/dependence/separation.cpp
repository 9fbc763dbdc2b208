#include "source-mapper/dependence/separation.h"

#include <algorithm>

namespace kappa::source_mapper {
namespace {

constexpr int max_caller_depth = 4;
constexpr std::size_t max_caller_count = 16;
constexpr std::size_t prover_step_count = 200;

// An address as a base, followed by steps that each add an offset and then select a field.
struct AddressPath {
  struct Step {
    Term offset;
    const Field* field;  // null in the last step
  };
  Term base;
  std::vector<Step> steps;
};

class Separator {
 public:
  Separator(EffectAnalysis& effects, Constraints constraints, RowBounds row_bounds)
      : effects_{effects},
        terms_{effects.get_terms()},
        pointers_{effects.get_points_to()},
        constraints_{std::move(constraints)},
        row_bounds_{row_bounds} {}

  Separation separate_pair(const Access& first, const Access& second, const Function& function,
                           int depth) {
    if (!pointers_.may_overlap(pointers_.get_accessed_cells(first),
                               pointers_.get_accessed_cells(second)))
      return {true};
    const Term left = decompose_address(first.address, RowBounds::ignored).base;
    const Term right = decompose_address(second.address, RowBounds::ignored).base;
    const bool has_same_base = left == right && left->is_exact;
    if (has_same_base) {
      if (are_disjoint_in_base(first, second, RowBounds::ignored) ||
          (row_bounds_ == RowBounds::trusted && are_disjoint_in_base(first, second, row_bounds_)))
        return {true};
    } else if (left->op == Op::load && right->op == Op::load && left->is_exact && right->is_exact &&
               pointers_.is_sole_owner(left->left) && pointers_.is_sole_owner(right->left)) {
      const Term size = terms_.make_constant(sizeof(void*));
      if (separate_pair({left->left, size}, {right->left, size}, function, depth).is_disjoint)
        return {true};
    }
    return {depth < max_caller_depth && are_disjoint_in_callers(first, second, function, depth),
            has_same_base};
  }

 private:
  AddressPath decompose_address(Term address, RowBounds row_bounds) {
    if (address->op != Op::offset && address->op != Op::field)
      return {address, {{terms_.make_constant(0), nullptr}}};
    AddressPath path = decompose_address(address->left, row_bounds);
    if (address->op == Op::offset) {
      path.steps.back().offset =
          terms_.make_binary(Op::add, path.steps.back().offset, address->right);
      if (is_unbounded_size(address->right)) path.base = terms_.make_unknown_pointer();
    } else if (!address->field->is_row || row_bounds == RowBounds::trusted) {
      path.steps.back().field = address->field;
      path.steps.push_back({terms_.make_constant(0), nullptr});
    }
    return path;
  }

  // Whether an access of `bytes` stays inside the field of `path.steps[index]`.
  static bool stays_in_field(const AddressPath& path, std::size_t index, Term bytes) {
    for (; index + 1 < path.steps.size(); ++index) {
      const Field& field = *path.steps[index].field;
      const Term offset = path.steps[index + 1].offset;
      if (is_elements_field(&field)) return true;
      if (!field.is_array && get_constant(offset) != 0) return false;
      if (index + 2 == path.steps.size())
        return bytes == nullptr ? field.is_array : fits_in_field(field, offset, bytes);
    }
    return true;
  }

  bool are_ranges_disjoint(Term left, Term left_bytes, Term right, Term right_bytes) {
    effects_.get_budget().charge_steps(prover_step_count);
    Constraints constraints = constraints_;
    // An empty buffer overlaps nothing.
    for (const Term bytes : {left_bytes, right_bytes})
      constraints.not_negative.push_back(
          terms_.make_binary(Op::subtract, bytes, terms_.make_constant(1)));
    return kappa::source_mapper::are_ranges_disjoint(left, left_bytes, right, right_bytes,
                                                     constraints, terms_);
  }

  bool are_disjoint_in_base(const Access& first, const Access& second, RowBounds row_bounds) {
    const AddressPath left = decompose_address(first.address, row_bounds);
    const AddressPath right = decompose_address(second.address, row_bounds);
    const Term single_byte = terms_.make_constant(1);
    for (std::size_t index = 0;; ++index) {
      const AddressPath::Step& left_step = left.steps[index];
      const AddressPath::Step& right_step = right.steps[index];
      if (left_step.field == nullptr && right_step.field == nullptr) {
        return first.bytes != nullptr && second.bytes != nullptr &&
               are_ranges_disjoint(left_step.offset, first.bytes, right_step.offset, second.bytes);
      }
      if (left_step.field == nullptr || right_step.field == nullptr) {
        // One is a member of a record, and the other is a whole record or more.
        const bool left_is_member = left_step.field != nullptr;
        const Access& member = left_is_member ? first : second;
        const Access& whole = left_is_member ? second : first;
        const AddressPath::Step& member_step = left_is_member ? left_step : right_step;
        const Term record_size = member_step.field->owner_size;
        return whole.bytes != nullptr && record_size != nullptr &&
               stays_in_field(left_is_member ? left : right, index, member.bytes) &&
               are_ranges_disjoint(member_step.offset, record_size,
                                   (left_is_member ? right_step : left_step).offset, whole.bytes);
      }
      if (left_step.field->owner != right_step.field->owner) return false;
      const bool is_same_member = left_step.field == right_step.field &&
                                  left_step.offset == right_step.offset &&
                                  left_step.offset != nullptr && left_step.offset->is_exact;
      if (is_same_member) continue;
      if (!stays_in_field(left, index, first.bytes) || !stays_in_field(right, index, second.bytes))
        return false;
      // Other members, or other records of one array.
      if (left_step.field != right_step.field ||
          are_ranges_disjoint(left_step.offset, single_byte, right_step.offset, single_byte))
        return true;
    }
  }

  bool are_disjoint_in_callers(const Access& first, const Access& second, const Function& function,
                               int depth) {
    const std::vector<const Call*>& callers = effects_.get_code_base().get_callers(function);
    if (!pointers_.has_known_callers(function) || function.is_lambda || callers.empty() ||
        callers.size() > max_caller_count || effects_.is_recursive(function))
      return false;
    return std::ranges::all_of(callers, [&](const Call* call) {
      bool is_changed = false;
      const auto substitute_arguments = [&](Term term) {
        return terms_.rewrite_loads(term, [&](Term load) {
          const Variable* variable = get_addressed_variable(load->left);
          if (!effects_.is_fixed(variable)) return load;
          const Term argument =
              effects_.expand_term(find_argument_value(*call, function, variable));
          if (argument == nullptr || !argument->is_exact ||
              effects_.may_change(*call->statement, argument))
            return load;
          is_changed = true;
          return argument;
        });
      };
      const Access left = rewrite_access(first, terms_, substitute_arguments);
      const Access right = rewrite_access(second, terms_, substitute_arguments);
      Constraints constraints = constraints_;
      for (Constraints::Range& range : constraints.ranges)
        range = {range.symbol, substitute_arguments(range.low), substitute_arguments(range.high)};
      for (Term& constraint : constraints.not_negative)
        constraint = substitute_arguments(constraint);
      return is_changed && Separator{effects_, std::move(constraints), row_bounds_}
                               .separate_pair(left, right, *call->statement->function, depth + 1)
                               .is_disjoint;
    });
  }

  EffectAnalysis& effects_;
  Terms& terms_;
  PointsTo& pointers_;
  Constraints constraints_;
  RowBounds row_bounds_;
};

}  // namespace

Separation separate_accesses(EffectAnalysis& effects, const Function& function, const Access& first,
                             const Access& second, const Constraints& constraints,
                             RowBounds row_bounds) {
  return Separator{effects, constraints, row_bounds}.separate_pair(first, second, function, 0);
}

}  // namespace kappa::source_mapper
