# These run in Node, with the packages of package.json, which scripts/test installs.
# They expect the lines of calls, and patches.
if(NOT KAPPA_WITH_CLANG)
  return()
endif()
find_program(KAPPA_NODE node)
if(NOT KAPPA_NODE OR NOT TARGET kappa_web OR NOT EXISTS ${PROJECT_SOURCE_DIR}/node_modules)
  message(WARNING "Without Node, `npm ci`, esbuild and D3, the browser tests are left out.")
  return()
endif()

foreach(suite pages formats)
  add_test(NAME ${suite} COMMAND ${KAPPA_NODE} tests/viewer/${suite}.test.ts
           WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${suite} PROPERTIES ENVIRONMENT KAPPA=$<TARGET_FILE:kappa>)
endforeach()
