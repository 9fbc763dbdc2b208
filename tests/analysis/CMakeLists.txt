kappa_add_test(core kappa_trace_sketch kappa_replay)
target_precompile_headers(test-core PRIVATE <random> ${trace_headers})
set_tests_properties(core PROPERTIES TIMEOUT 900)
kappa_add_sanitized_test(core)
