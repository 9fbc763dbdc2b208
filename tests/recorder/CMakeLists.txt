if(NOT TARGET kappa_preload)
  return()
endif()
kappa_add_test(recorder kappa_recorder)
target_sources(test-recorder PRIVATE ${PROJECT_SOURCE_DIR}/recorder/preload/frame_rule.cpp)

# Each builds real programs, and records them from a shell.
if(TARGET kappa_openmpi AND KAPPA_WITH_CLANG)
  foreach(suite mpi mpi4 mpi_loading threads endings openmp waits process attribution unwind watch)
    add_test(NAME record-${suite}
             COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/${suite}_test.sh ${PROJECT_BINARY_DIR})
  endforeach()
  # Its ranks spin, so they need both cores.
  set_tests_properties(record-waits PROPERTIES RUN_SERIAL ON)
endif()
