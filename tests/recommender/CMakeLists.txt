if(NOT KAPPA_WITH_CLANG OR NOT KAPPA_WITH_MPI)
  return()
endif()

kappa_add_test(recommender kappa_recommender)
file(GLOB generator_sources CONFIGURE_DEPENDS random/*.cpp)
target_sources(test-recommender PRIVATE ${generator_sources})
target_compile_definitions(test-recommender PRIVATE KAPPA_MPICC="${MPI_C_COMPILER}"
  KAPPA_MPICXX="${MPI_CXX_COMPILER}" KAPPA_MPIRUN="${MPIEXEC_EXECUTABLE}")
add_dependencies(test-recommender kappa)

kappa_add_sanitized_test(recommender "--test-case-exclude=the driver of*")
if(KAPPA_SANITIZED_TESTS)
  set_property(TEST recommender-sanitized APPEND PROPERTY ENVIRONMENT KAPPA_PROGRAMS=12)
endif()

if(TARGET kappa_preload)
  file(GLOB cases CONFIGURE_DEPENDS cases/*.c cases/*.cpp)
  foreach(case ${cases})
    cmake_path(GET case STEM name)
    add_test(NAME patch-case-${name}
             COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/cases_test.sh ${PROJECT_BINARY_DIR} ${case})
  endforeach()
endif()
