kappa_add_library(timeline PUBLIC kappa_analysis PRIVATE TBB::tbb)
