kappa_add_library(analysis PUBLIC kappa_model)
# The two sweeps run on one core each, and gain most from inlining and vectorising.
set_source_files_properties(what-if/what_if.cpp root-causes/root_causes.cpp PROPERTIES
  COMPILE_OPTIONS "$<$<CONFIG:Release>:-O3>")
