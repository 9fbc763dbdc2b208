#include "source-mapper/dependence/library_calls.h"

#include <fmt/format.h>

#include <algorithm>

#include "source-mapper/dependence/library_functions.h"
#include "source-mapper/dependence/mpi_routines.h"

namespace kappa::source_mapper {
namespace {

using Passing = Argument::Passing;
using Aliasing = LibraryFunction::Aliasing;

bool is_pointer(const Argument& argument) { return argument.passing != Passing::value; }

bool may_hold_count_conversion(const Argument& format) {
  if (!format.literal) return true;
  const std::string& text = *format.literal;
  for (std::size_t index = text.find('%'); index != std::string::npos;
       index = text.find('%', index + 1)) {
    index = text.find_first_not_of("0123456789$.*#+-' hlLjzt", index + 1);
    if (index == std::string::npos) break;
    if (text[index] == 'n') return true;
  }
  return false;
}

bool opens_for_reading(const Call& call) {
  if (call.arguments.size() < 2) return false;
  const Argument& mode = call.arguments[1];
  return call.name.starts_with("fopen") ? mode.literal == "r" || mode.literal == "rb"
                                        : call.scope.empty() && call.name.starts_with("open") &&
                                              get_constant(mode.value) == 0;  // O_RDONLY
}

class CallDescriber {
 public:
  CallDescriber(const Call& call, const LibraryFunction& function, Statement& statement,
                Terms& terms)
      : call_{call}, function_{function}, statement_{statement}, terms_{terms} {}

  void add_accesses() {
    std::optional<char> variadic_effect;
    for (std::size_t index = 0; index < call_.arguments.size(); ++index) {
      const Argument& argument = call_.arguments[index];
      const char effect = variadic_effect.value_or(
          function_.arguments[std::min(index, function_.arguments.size() - 1)]);
      if (effect == 'f') variadic_effect = may_hold_count_conversion(argument) ? 'a' : 'r';
      if (effect != '-') add_argument_accesses(argument, effect);
    }
    if ((function_.side_effects & uses_library_state) == 0) return;
    add_access(terms_.make_internal_global("the state of the C library"), nullptr, true);
    // strtok and getopt continue with the string or the arguments of an earlier call.
    if (function_.arguments.starts_with('k'))
      add_access(terms_.make_load(terms_.make_internal_global("kept by " + call_.name)), nullptr,
                 true);
    // optarg, optind and signgam are variables of the library.
    if (call_.name.starts_with("getopt") || call_.name.starts_with("lgamma")) {
      for (const char* name : {"optarg", "optind", "optopt", "signgam"}) {
        add_access(terms_.make_address(terms_.declare_symbol(
                       name, {.name = name, .kind = Variable::Kind::global, .is_external = true})),
                   nullptr, true);
      }
    }
  }

  void add_flows() {
    const std::vector<Argument>& arguments = call_.arguments;
    const std::size_t count = arguments.size();
    switch (function_.aliasing) {
      case Aliasing::none:
        return;
      case Aliasing::copies_bytes:
        if (count >= 2) copy_bytes(arguments[0], arguments[1]);
        [[fallthrough]];
      case Aliasing::returns_argument:
        for (const Argument& argument : arguments) {
          if (is_pointer(argument))
            add_flow(call_.result, terms_.make_offset(argument.value, nullptr));
        }
        if (function_.arguments.starts_with('k'))
          add_flow(call_.result,
                   terms_.make_load(terms_.make_internal_global("kept by " + call_.name)));
        add_flow(terms_.make_internal_global("the library's own memory"),
                 terms_.make_internal_global("the library's own memory"));
        return add_flow(call_.result, terms_.make_internal_global(
                                          (function_.side_effects & uses_library_state) != 0
                                              ? "the state of the C library"
                                              : "the library's own memory"));
      case Aliasing::end_pointer:
        if (count >= 2)
          add_flow(arguments[1].value, terms_.make_offset(arguments[0].value, nullptr));
        return;
      case Aliasing::allocates:
        return add_flow(call_.result, allocate_memory());
      case Aliasing::reallocates:
        add_flow(call_.result, allocate_memory());
        if (count >= 1) add_flow(call_.result, arguments[0].value);
        return;
      case Aliasing::allocates_through_argument:
        if (count >= 1) add_flow(arguments[0].value, allocate_memory());
        return;
      case Aliasing::maps_memory:
        add_flow(call_.result, terms_.make_internal_global("a window"));
        return add_flow(terms_.make_internal_global("shared memory"),
                        terms_.make_internal_global("a window"));
      case Aliasing::thread_storage:
        return add_flow(call_.result, terms_.make_internal_global("errno", true));
      case Aliasing::sets_thread_mode:
        return add_access(terms_.make_internal_global(thread_mode_name, true), nullptr, true);
      case Aliasing::swaps:
        if (count != 2) return add_generic_flows();
        add_flow(arguments[0].value, terms_.make_load(arguments[1].value), ValueFlow::Kind::swap);
        return add_flow(arguments[1].value, terms_.make_load(arguments[0].value),
                        ValueFlow::Kind::swap);
      case Aliasing::generic:
      case Aliasing::forwards:
        return add_generic_flows();
    }
  }

 private:
  // Every write is a read too, since the function may update its state in place.
  void add_access(Term address, Term bytes, bool writes) {
    if (address == nullptr) address = terms_.make_unknown_pointer();
    statement_.accesses.push_back({address, bytes, false, call_.line});
    if (writes) statement_.accesses.push_back({address, bytes, true, call_.line});
  }

  void add_flow(Term destination, Term value, ValueFlow::Kind kind = ValueFlow::Kind::copy) {
    if (destination != nullptr) statement_.flows.push_back({destination, value, kind});
  }

  // The pointer that an iterator, a view or a reference to a pointer holds.
  Term get_held_pointer(const Argument& argument) {
    return terms_.make_offset(
        is_pointer(argument) ? terms_.make_load(argument.value) : argument.value, nullptr);
  }

  void add_argument_accesses(const Argument& argument, char effect) {
    const bool reads_only = effect == 'r' || effect == 'f';
    if (is_pointer(argument)) {
      Term bytes = argument.is_reference && argument.bytes > 0
                       ? terms_.make_constant(argument.bytes)
                       : nullptr;
      if (effect == 'n' && call_.arguments.size() > 2) bytes = call_.arguments[2].value;
      if (effect == 'b' || (effect == 'n' && bytes == nullptr)) bytes = terms_.get_unbounded_size();
      add_access(argument.value, bytes, !reads_only && argument.passing == Passing::pointer);
      if (effect == 'k') retain_pointer(argument);
    }
    if (argument.is_view) add_access(get_held_pointer(argument), nullptr, !reads_only);
    if (argument.holds_pointers && !call_.scope.empty()) read_pointees(argument);
  }

  // A constructor or a comparison may read through the pointers in `argument`, at any depth.
  void read_pointees(const Argument& argument) {
    const Term pointees =
        terms_.make_address(terms_.declare_symbol(fmt::format("(pointees {})", fmt::ptr(&argument)),
                                                  {.name = "a temporary",
                                                   .kind = Variable::Kind::temporary,
                                                   .function_key = statement_.function->key,
                                                   .is_internal = true}));
    const Term any_pointee = terms_.make_offset(terms_.make_load(pointees), nullptr);
    add_flow(pointees, get_held_pointer(argument));
    add_flow(pointees, terms_.make_offset(terms_.make_load(any_pointee), nullptr));
    add_access(pointees, nullptr, true);
    add_access(any_pointee, nullptr, false);
  }

  void retain_pointer(const Argument& argument) {
    const Term pointer = terms_.make_offset(argument.value, nullptr);
    if (call_.name == "strtok")
      return add_flow(terms_.make_internal_global("kept by strtok"), pointer);
    add_flow(terms_.make_unknown_pointer(), pointer);
  }

  // The copy may have another layout, so any address in the source may be at any offset in it.
  void copy_bytes(const Argument& destination, const Argument& source) {
    add_flow(terms_.widen_to_object(destination.value),
             terms_.make_offset(terms_.make_load(terms_.widen_to_object(source.value)), nullptr));
  }

  // std::make_unique constructs the new object from its arguments.
  Term allocate_memory() {
    const Term memory =
        terms_.make_address(terms_.declare_temporary("", Variable::Kind::heap, "memory"));
    for (const Argument& argument : call_.arguments) {
      if (!argument.is_reference) continue;
      if (argument.holds_pointers) add_flow(memory, get_held_pointer(argument));
      if (argument.is_movable && argument.is_expiring)
        add_flow(memory, terms_.make_load(argument.value), ValueFlow::Kind::move);
      if (!argument.is_pointer_reference && !argument.is_number)
        add_flow(memory, terms_.make_offset(argument.value, nullptr));
    }
    return memory;
  }

  void add_generic_flows() {
    const std::vector<Argument>& arguments = call_.arguments;
    const bool is_view = call_.has_object && arguments[0].is_view;
    const bool stores_addresses = is_view || function_.aliasing == Aliasing::forwards;
    std::vector<Term> destinations;
    std::vector<Term> values;
    for (const Argument& argument : arguments) {
      if (!argument.holds_pointers) continue;
      values.push_back(get_held_pointer(argument));
      if (argument.passing == Passing::pointer && function_.arguments != "r")
        destinations.push_back(terms_.make_offset(argument.value, nullptr));
      if (!argument.is_view && !argument.is_pointer_reference) continue;
      // The elements that the argument points to may be pointers too.
      values.push_back(terms_.make_offset(terms_.make_load(get_held_pointer(argument)), nullptr));
      if (argument.is_view && !call_.has_object && function_.arguments != "r")
        destinations.push_back(get_held_pointer(argument));
    }
    const auto add_store_flows = [&](Term destination, bool with_addresses) {
      for (const Term value : values) add_flow(destination, value);
      for (const Argument& argument : arguments) {
        const bool is_destination = destination == terms_.make_offset(argument.value, nullptr);
        const bool is_copied = argument.is_pointer_reference || argument.is_number;
        if (!with_addresses || !is_pointer(argument) || is_destination ||
            (is_copied && destination != call_.result && !is_view))
          continue;
        add_flow(destination, terms_.make_offset(argument.value, nullptr));
        // A pointer to the elements follows them when the container is swapped or moved.
        if (argument.is_movable)
          add_flow(destination, terms_.make_container_elements(argument.value));
      }
    };
    for (const Term destination : destinations) add_store_flows(destination, stores_addresses);
    if (call_.result_holds_pointers) {
      const bool from_container = call_.has_object && arguments[0].is_movable && !is_view &&
                                  !call_.name.starts_with("operator");
      add_store_flows(call_.result, !from_container);
      if (from_container)
        add_flow(call_.result, terms_.make_container_elements(arguments[0].value));
    }
    for (const Argument& argument : arguments) {
      if (!argument.is_movable || !(argument.is_expiring || !argument.is_reference)) continue;
      add_flow(call_.has_object ? arguments[0].value : call_.result,
               argument.is_reference ? terms_.make_load(argument.value) : argument.value,
               ValueFlow::Kind::move);
    }
  }

  const Call& call_;
  const LibraryFunction& function_;
  Statement& statement_;
  Terms& terms_;
};

}  // namespace

void describe_unknown_call(Call& call, Statement& statement, Terms& terms) {
  call.side_effects |= unknown_code | varies_by_process;
  for (const Argument& argument : call.arguments) {
    if (is_pointer(argument) || argument.holds_pointers)
      statement.flows.push_back({terms.make_unknown_pointer(), argument.value});
    if (is_pointer(argument) && argument.value != nullptr)
      statement.accesses.push_back(
          {argument.value, nullptr, argument.passing == Passing::pointer, call.line});
  }
  if (call.result_holds_pointers)
    statement.flows.push_back({call.result, terms.make_unknown_pointer()});
  if (call.is_result_movable)
    statement.flows.push_back({terms.make_unknown_pointer(), call.result});
}

void describe_library_call(Call& call, Statement& statement, Terms& terms) {
  const LibraryFunction* function = find_library_function(call.scope, call.name);
  if (parse_mpi_call(call)) {
    describe_mpi_call(call, statement, terms);
  } else if (function == nullptr || call.is_opaque ||
             (function->side_effects & unknown_code) != 0) {
    if (function != nullptr) call.side_effects = function->side_effects;
    describe_unknown_call(call, statement, terms);
  } else {
    call.side_effects =
        opens_for_reading(call) ? function->side_effects & ~changes_files : function->side_effects;
    CallDescriber describer{call, *function, statement, terms};
    describer.add_accesses();
    describer.add_flows();
  }
  statement.side_effects |= call.side_effects;
}

}  // namespace kappa::source_mapper
