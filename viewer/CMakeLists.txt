pkg_check_modules(httplib REQUIRED IMPORTED_TARGET cpp-httplib)

kappa_add_library(viewer PUBLIC kappa_reports kappa_timeline PRIVATE PkgConfig::httplib)
# httplib's header is slow to optimise, and its code is in the shared library.
set_source_files_properties(page_server.cpp PROPERTIES COMPILE_OPTIONS -O0)

add_subdirectory(web)
