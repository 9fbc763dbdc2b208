# The part that the kappa command uses: launching, turning records into an archive, and watching.
kappa_add_library(recorder EXCLUDE "^(preload|mpi|monitor)/"
  PUBLIC kappa_model PRIVATE PkgConfig::otf2 PkgConfig::libdw Threads::Threads)
# In a unity source, gcc takes a private implementation class for one that a header defines.
target_compile_options(kappa_recorder PRIVATE -Wno-subobject-linkage)

configure_file(include/kappa.h ${PROJECT_BINARY_DIR}/include/kappa.h COPYONLY)
install(FILES include/kappa.h DESTINATION include)

if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  message(STATUS "The recorder runs on x86-64 only, so `kappa record` is left out")
  return()
endif()

# A library that is loaded into the user's program brings no C++ runtime with it, and has no
# exception handlers for a cancelled thread to run into. Link-time optimisation would separate its
# top-level assembly from the code that uses it.
function(kappa_add_preloaded target name)
  add_library(${target} SHARED ${ARGN})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} INSTALL_RPATH $ORIGIN
                        VISIBILITY_INLINES_HIDDEN ON UNITY_BUILD OFF)
  target_compile_options(${target} PRIVATE -O2 -fno-exceptions -fno-rtti -fno-plt -fno-lto)
  target_link_options(${target} PRIVATE -static-libstdc++ -shared-libgcc
                      LINKER:--exclude-libs,ALL LINKER:--gc-sections LINKER:-z,now)
  add_dependencies(kappa_recorder ${target})
  install(TARGETS ${target} LIBRARY DESTINATION lib/kappa)
endfunction()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS preload/*.cpp)
file(GLOB llvm_headers /usr/lib/llvm-*/lib/clang/*/include)
find_path(KAPPA_OMPT_INCLUDE_DIR omp-tools.h PATHS ${llvm_headers})
if(NOT KAPPA_OMPT_INCLUDE_DIR)
  message(STATUS "No omp-tools.h, so OpenMP is recorded only in programs built with gcc")
  list(FILTER sources EXCLUDE REGEX "/ompt[a-z_]*\\.cpp$")
endif()
kappa_add_preloaded(kappa_preload kappa-record ${sources})
target_link_libraries(kappa_preload PRIVATE Threads::Threads ${CMAKE_DL_LIBS} rt)
set(openmp_versions ${CMAKE_CURRENT_SOURCE_DIR}/preload/openmp/openmp.map)
target_link_options(kappa_preload PRIVATE LINKER:-Bsymbolic-functions
                    LINKER:--version-script=${openmp_versions})
set_property(TARGET kappa_preload APPEND PROPERTY LINK_DEPENDS ${openmp_versions})
if(KAPPA_OMPT_INCLUDE_DIR)
  target_compile_options(kappa_preload PRIVATE -idirafter${KAPPA_OMPT_INCLUDE_DIR})
endif()

# Serves `kappa watch` from outside the recorded processes, on every host of a run.
file(GLOB sources CONFIGURE_DEPENDS monitor/*.cpp)
add_executable(kappa-monitor ${sources} preload/system.cpp)
set_target_properties(kappa-monitor PROPERTIES UNITY_BUILD OFF
                      RUNTIME_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
target_compile_options(kappa-monitor PRIVATE -O2)
target_link_options(kappa-monitor PRIVATE -static-libstdc++ -static-libgcc LINKER:--gc-sections)
add_dependencies(kappa_recorder kappa-monitor)
install(TARGETS kappa-monitor RUNTIME DESTINATION lib/kappa)

# The wrappers are not linked to MPI: they use the one that the program has loaded.
function(kappa_add_mpi_wrappers family)
  file(GLOB sources CONFIGURE_DEPENDS mpi/*.cpp)
  kappa_add_preloaded(kappa_${family} kappa-${family} ${sources})
  target_include_directories(kappa_${family} SYSTEM PRIVATE ${ARGN} ${otf2_INCLUDE_DIRS})
  target_compile_definitions(kappa_${family} PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
  target_link_libraries(kappa_${family} PRIVATE kappa_preload)
endfunction()

if(KAPPA_WITH_MPI)
  kappa_add_mpi_wrappers(mpi-abi ${CMAKE_CURRENT_SOURCE_DIR}/mpi/standard-abi)
  pkg_check_modules(openmpi QUIET ompi-c)
  pkg_check_modules(mpich QUIET mpich)
  include(CheckSymbolExists)
  set(CMAKE_REQUIRED_INCLUDES ${MPI_C_INCLUDE_DIRS})
  set(CMAKE_REQUIRED_QUIET ON)
  check_symbol_exists(OPEN_MPI mpi.h default_is_openmpi)
  check_symbol_exists(MPICH_VERSION mpi.h default_is_mpich)
  foreach(family openmpi mpich)
    if(default_is_${family})
      kappa_add_mpi_wrappers(${family} ${MPI_C_INCLUDE_DIRS})
    elseif(${family}_FOUND)
      kappa_add_mpi_wrappers(${family} ${${family}_INCLUDE_DIRS})
    endif()
  endforeach()
endif()
