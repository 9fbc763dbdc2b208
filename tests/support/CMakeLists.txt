add_library(kappa_archive_writer STATIC archive_writer.cpp)
target_link_libraries(kappa_archive_writer PUBLIC PkgConfig::otf2)

kappa_add_library(test_support EXCLUDE "^archive_writer"
  PUBLIC kappa_archive_writer kappa_analysis kappa_trace_reader doctest::doctest)
target_compile_options(kappa_test_support PRIVATE -O0)
