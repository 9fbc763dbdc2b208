// One wrapper for each row of mpi_calls.def. Its `Shape` has a `run_recorded`, and optionally a
// `run_unrecorded` for calls that are not logged. This directory is compiled once for each MPI ABI.
#include "recorder/mpi/collectives.h"
#include "recorder/mpi/communicators.h"
#include "recorder/mpi/files.h"
#include "recorder/mpi/init_finalize.h"
#include "recorder/mpi/neighborhoods.h"
#include "recorder/mpi/one_sided.h"
#include "recorder/mpi/partitions.h"
#include "recorder/mpi/point_to_point.h"
#include "recorder/preload/mpi-loader/mpi_binding.h"

namespace kappa::recorder {
namespace {

MpiFunctions library_functions;

template <Call call, class Shape, class Function>
struct Wrapper;

template <Call call, class Shape, class... Arguments>
struct Wrapper<call, Shape, int(Arguments...)> {
  static int run_wrapper(Arguments... arguments) {
    using Function = int(Arguments...);
    auto* function = reinterpret_cast<Function*>(library_functions[get_mpi_index(call)]);
    Thread* thread = claim_thread();
    if (thread == nullptr) [[unlikely]] {
      thread = start_and_claim_thread();
      if (thread == nullptr) {
        // A call from within MPI, or from one of its callbacks, still changes the set of handles.
        if constexpr (requires { Shape::run_unrecorded(function, arguments...); }) {
          if (process.state != nullptr) return Shape::run_unrecorded(function, arguments...);
        }
        return function(arguments...);
      }
    }
    return Shape::run_recorded(Invocation<Function>{*thread, KAPPA_CALLER, call, function},
                               arguments...);
  }
};

}  // namespace

extern "C" KAPPA_EXPORT void kappa_wrap_mpi(MpiFunctions& functions) {
  library_functions = functions;
#define KAPPA_MPI(name, role, shape, signature)                         \
  functions[get_mpi_index(Call::mpi_##name)] = reinterpret_cast<void*>( \
      &Wrapper<Call::mpi_##name, shape, KAPPA_ROUTINE_TYPE(name, signature)>::run_wrapper);
#include "recorder/format/mpi_calls.def"
}

}  // namespace kappa::recorder
