kappa_add_library(model PUBLIC kappa_base)
