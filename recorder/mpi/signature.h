// The function type of an MPI routine, from its signature in mpi_calls.def.
#pragma once

#include <mpi.h>

#include <algorithm>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>

namespace kappa::recorder {

/// MPI_Session, which an mpi.h older than MPI 4.0 lacks. Each ABI represents it as it does a group.
using SessionHandle = MPI_Group;

template <std::size_t size>
struct Signature {
  constexpr Signature(const char (&text)[size]) { std::copy_n(text, size, letters); }
  char letters[size];
};

/// `l` is any 64-bit integer, `n` a count, `z` a string, and `p` a pointer that is only passed on.
/// An upper-case letter is a pointer to the type of the lower-case one.
inline constexpr std::string_view parameter_letters = "ilnpzcefghmorstwx";
template <class Count>
using ParameterTypes =
    std::tuple<int, MPI_Count, Count, void*, const char*, MPI_Comm, MPI_Errhandler, MPI_File,
               MPI_Group, MPI_Info, MPI_Message, MPI_Op, MPI_Request, MPI_Status, MPI_Datatype,
               MPI_Win, SessionHandle>;

template <char letter, class Count>
struct ParameterTraits {
  static constexpr bool is_pointer = letter < 'a';
  using Value = std::tuple_element_t<parameter_letters.find(static_cast<char>(
                                         is_pointer ? letter - 'A' + 'a' : letter)),
                                     ParameterTypes<Count>>;
  using Type = std::conditional_t<is_pointer, Value*, Value>;
};

template <Signature signature, class Count, std::size_t... indices>
auto deduce_function_pointer(std::index_sequence<indices...>)
    -> int (*)(typename ParameterTraits<signature.letters[indices], Count>::Type...);

template <Signature signature, bool has_large_counts>
using RoutineType =
    std::remove_pointer_t<decltype(deduce_function_pointer<
                                   signature, std::conditional_t<has_large_counts, MPI_Count, int>>(
        std::make_index_sequence<sizeof signature.letters - 1>{}))>;

#define KAPPA_ROUTINE_TYPE(name, signature) \
  ::kappa::recorder::RoutineType<signature, std::string_view{#name}.ends_with("_c")>

}  // namespace kappa::recorder
