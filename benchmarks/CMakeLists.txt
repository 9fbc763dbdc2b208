add_executable(kappa-generate generate.cpp simulated_run.cpp shapes.cpp hard_shapes.cpp thread_shapes.cpp)
target_link_libraries(kappa-generate PRIVATE kappa_archive_writer fmt::fmt)

add_executable(kappa-bare-read bare_read.cpp)
target_link_libraries(kappa-bare-read PRIVATE PkgConfig::otf2)
