kappa_add_library(reports PUBLIC kappa_recommender)
kappa_reduce_optimization(kappa_reports)
target_compile_definitions(kappa_reports PRIVATE KAPPA_VERSION="${PROJECT_VERSION}")

configure_file(formats/report.schema.json ${PROJECT_BINARY_DIR}/share/kappa/report.schema.json COPYONLY)
install(FILES formats/report.schema.json DESTINATION share/kappa)
