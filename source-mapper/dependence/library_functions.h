// Describes the effects of functions of the C, C++, POSIX and OpenMP libraries. A function that is
// not listed by its exact name has unknown effects.
#pragma once

#include <string_view>

#include "source-mapper/ir/program.h"

namespace kappa::source_mapper {

/// The internal variable that stands for a thread's floating-point environment and locale.
inline constexpr const char* thread_mode_name = "the floating-point mode or locale";

struct LibraryFunction {
  /// Which addresses the function stores or returns.
  enum class Aliasing : std::uint8_t {
    none,
    returns_argument,  // the result points into an argument or into the library's own memory
    end_pointer,       // stores, through argument 1, a pointer into argument 0
    copies_bytes,      // from argument 1 to argument 0, which it returns
    allocates,         // returns new memory
    reallocates,
    allocates_through_argument,  // stores a pointer to new memory through argument 0
    maps_memory,                 // returns memory that other processes may share
    thread_storage,              // returns the address of a variable of the calling thread
    sets_thread_mode,            // no addresses, but it writes `thread_mode_name`
    swaps,                       // arguments 0 and 1
    generic,   // any address that goes in may be stored in an argument, or returned
    forwards,  // as `generic`, and passes its arguments to a constructor or a conversion, which may
               // read through them or keep their addresses
  };

  std::uint32_t side_effects = 0;
  Aliasing aliasing = Aliasing::none;
  /// One letter for each argument; the last stands for all further ones. It says what happens to
  /// the memory that a pointer or reference leads to:
  ///   a  read; also written unless it is const     r  read      w  read and written
  ///   b  as `a`, but any number of bytes           n  as `a`, for as many bytes as argument 2 says
  ///   f  a printf format: later arguments are read, and written if it may hold %n
  ///   k  kept, and used by later calls             -  not accessed
  std::string_view arguments = "a";
};

/// The description of the function `name` in `scope`, such as "std::vector", or null.
const LibraryFunction* find_library_function(std::string_view scope, std::string_view name);

}  // namespace kappa::source_mapper
