kappa_add_test(trace-reader kappa_test_support)
kappa_add_sanitized_test(trace-reader)
