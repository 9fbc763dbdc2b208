# The IR, which the parser module builds and the mapper reads.
file(GLOB sources CONFIGURE_DEPENDS ir/*.cpp)
add_library(kappa_source_ir STATIC ${sources})
target_link_libraries(kappa_source_ir PUBLIC kappa_model)

kappa_add_library(source_mapper EXCLUDE "^(ir|frontend/clang)/"
  PUBLIC kappa_source_ir kappa_analysis
  PRIVATE PkgConfig::libdw ${CMAKE_DL_LIBS})
string(JOIN ":" mpi_includes ${MPI_C_INCLUDE_DIRS})
find_file(KAPPA_OMP_HEADER omp.h HINTS ${CMAKE_C_IMPLICIT_INCLUDE_DIRECTORIES})
execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=crtbegin.o
                OUTPUT_VARIABLE start_file OUTPUT_STRIP_TRAILING_WHITESPACE)
cmake_path(NORMAL_PATH start_file)
cmake_path(GET start_file PARENT_PATH gcc_directory)
target_compile_definitions(kappa_source_mapper PRIVATE KAPPA_WITH_CLANG=$<BOOL:${KAPPA_WITH_CLANG}>
  KAPPA_MPI_INCLUDES="${mpi_includes}" KAPPA_OMP_HEADER="${KAPPA_OMP_HEADER}"
  KAPPA_GCC_DIRECTORY="${gcc_directory}" KAPPA_ARCHITECTURE="${CMAKE_LIBRARY_ARCHITECTURE}")

# `--build` preloads this into the processes of the user's build.
add_library(kappa-build-log MODULE frontend/builds/capture/log_process.c)
target_compile_options(kappa-build-log PRIVATE -fno-sanitize=all)
target_link_options(kappa-build-log PRIVATE -fno-sanitize=all)
add_dependencies(kappa_source_mapper kappa-build-log)
install(TARGETS kappa-build-log LIBRARY DESTINATION lib/kappa)

if(KAPPA_WITH_CLANG)
  add_subdirectory(frontend/clang)
  add_dependencies(kappa_source_mapper kappa-clang)
endif()
