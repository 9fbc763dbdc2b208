cmake_minimum_required(VERSION 4.4)
project(kappa VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "Automatic performance expert for MPI and OpenMP programs")

if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16)
  message(FATAL_ERROR "Kappa needs GCC 16 or later, and ${CMAKE_CXX_COMPILER} is "
                      "${CMAKE_CXX_COMPILER_VERSION}. Name a newer one in CC and CXX.")
endif()

option(KAPPA_WITH_CLANG "Map findings to source lines and offer patches" ON)
option(KAPPA_WITH_MPI "Record MPI programs, and analyse under mpirun" ON)
option(KAPPA_BUILD_TESTS "Build the tests and benchmarks" ON)
option(KAPPA_SANITIZED_TESTS "Also run unit tests under the address and undefined-behaviour sanitizers" ON)
option(KAPPA_WERROR "Treat compiler warnings as errors" OFF)
# Most of a file's compile time goes to library templates that its neighbours instantiate too.
option(CMAKE_UNITY_BUILD "Compile each target as a few large sources" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 14 CACHE STRING "The number of files in one unity source")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2")  # assertions stay on
set(CMAKE_C_STANDARD 23)
set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# The build tree has the layout of an installed one, so kappa finds its files beside itself in both.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/kappa)

add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:-Wall;-Wextra;-Wno-missing-field-initializers>")
# Debian 12's Abseil and doctest include <ciso646>, which has a #warning.
add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-Wno-cpp>)
if(KAPPA_WERROR)
  add_compile_options($<$<COMPILE_LANGUAGE:C,CXX>:-Werror>)
endif()
include_directories(${PROJECT_SOURCE_DIR})

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(TBB REQUIRED)
find_package(absl REQUIRED)
find_package(utf8cpp REQUIRED)
find_package(nlohmann_json REQUIRED)
pkg_check_modules(otf2 REQUIRED IMPORTED_TARGET GLOBAL otf2)
pkg_check_modules(libdw REQUIRED IMPORTED_TARGET GLOBAL libdw libelf)
if(KAPPA_WITH_MPI)
  set(MPI_CXX_SKIP_MPICXX ON)
  find_package(MPI REQUIRED COMPONENTS C CXX)
endif()

include(cmake/libraries.cmake)

# In dependency order: a library links to and includes only those before it.
set(library_directories base model trace-reader analysis pattern-rules source-mapper recommender
                        reports timeline exporters viewer recorder pipeline cli)
foreach(directory ${library_directories})
  add_subdirectory(${directory})
endforeach()
kappa_write_allowed_includes(${library_directories})

if(KAPPA_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(benchmarks)
endif()
