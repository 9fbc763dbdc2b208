kappa_add_test(base kappa_model)
kappa_add_sanitized_test(base)
