// Compiles only if each signature in `declared_calls.def`, the rows of mpi_calls.def that this
// mpi.h declares, agrees with the declaration.
#include "recorder/mpi/signature.h"

template <class Type>
using Unqualified =
    std::conditional_t<std::is_pointer_v<Type>, std::remove_cv_t<std::remove_pointer_t<Type>>*, Type>;

template <class Listed, class Declared>
constexpr bool is_same_parameter =
    std::is_same_v<Unqualified<Listed>, Unqualified<Declared>> ||
    (std::is_same_v<Listed, void*> && std::is_pointer_v<Declared>) ||
    (std::is_same_v<Listed, MPI_Count> && std::is_integral_v<Declared> && sizeof(Declared) == 8);

#ifdef MPI_SESSION_NULL
template <>
constexpr bool is_same_parameter<kappa::recorder::SessionHandle, MPI_Session> = true;
template <>
constexpr bool is_same_parameter<kappa::recorder::SessionHandle*, MPI_Session*> = true;
#endif

template <class... Listed, class... Declared>
constexpr bool is_same_routine(int (*)(Listed...), int (*)(Declared...)) {
  return (is_same_parameter<Listed, Declared> && ...);
}

#define KAPPA_MPI(name, role, shape, signature)                                            \
  static_assert(is_same_routine(static_cast<KAPPA_ROUTINE_TYPE(name, signature)*>(nullptr), \
                                static_cast<decltype(&MPI_##name)>(nullptr)),              \
                #name);
#include "declared_calls.def"
