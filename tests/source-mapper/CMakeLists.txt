kappa_add_test(source-mapper kappa_source_mapper kappa_test_support)
target_compile_definitions(test-source-mapper PRIVATE KAPPA_WITH_CLANG=$<BOOL:${KAPPA_WITH_CLANG}>)
kappa_add_sanitized_test(source-mapper)

if(KAPPA_WITH_CLANG AND KAPPA_WITH_MPI)
  foreach(suite compile_commands unknown_flags build_capture other_programs)
    add_test(NAME ${suite}
             COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/${suite}_test.sh ${PROJECT_BINARY_DIR})
    set_tests_properties(${suite} PROPERTIES SKIP_RETURN_CODE 77)
  endforeach()
endif()
