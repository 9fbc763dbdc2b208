find_package(CLI11 REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(kappa ${sources})
target_link_libraries(kappa PRIVATE
  kappa_pipeline kappa_recorder kappa_viewer kappa_exporters CLI11::CLI11)
target_compile_definitions(kappa PRIVATE KAPPA_VERSION="${PROJECT_VERSION}")
kappa_reduce_optimization(kappa)
# CLI11's header is slow to optimise, and runs once.
set_source_files_properties(parse_arguments.cpp PROPERTIES COMPILE_OPTIONS -O0)
if(TARGET kappa-mpi)
  add_dependencies(kappa kappa-mpi)
endif()

include(packaging.cmake)
