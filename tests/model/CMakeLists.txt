kappa_add_test(model kappa_model)
kappa_add_sanitized_test(model)
