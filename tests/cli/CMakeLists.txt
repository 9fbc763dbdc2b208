# Each runs the built program from a shell, as users and their CI jobs do.
set(suites gates shipping user_files)
if(KAPPA_WITH_CLANG)
  list(APPEND suites commands)  # expects the lines of calls
endif()
foreach(suite ${suites})
  add_test(NAME ${suite}
           COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/${suite}_test.sh ${PROJECT_BINARY_DIR})
endforeach()
if(TARGET kappa-mpi AND TARGET kappa_web AND KAPPA_WITH_CLANG)
  add_test(NAME processes
           COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/processes_test.sh ${PROJECT_BINARY_DIR})
endif()
