kappa_add_library(trace_reader PUBLIC kappa_model PRIVATE PkgConfig::otf2)
# One source, so that the trackers inline into libotf2's callbacks.
set_target_properties(kappa_trace_reader PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
