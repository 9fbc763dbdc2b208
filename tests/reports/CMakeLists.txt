kappa_add_test(reports kappa_reports)
