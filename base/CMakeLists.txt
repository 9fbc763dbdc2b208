kappa_add_library(base EXCLUDE "^distributed/mpi/"
  PUBLIC fmt::fmt absl::flat_hash_map absl::flat_hash_set absl::strings nlohmann_json::nlohmann_json
  PRIVATE TBB::tbb Threads::Threads utf8cpp)

# Linked into kappa, MPI would slow every command's start.
if(KAPPA_WITH_MPI)
  add_library(kappa-mpi MODULE distributed/mpi/mpi_transport.cpp)
  target_link_libraries(kappa-mpi PRIVATE MPI::MPI_CXX)
  set_target_properties(kappa-mpi PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS kappa-mpi LIBRARY DESTINATION lib/kappa)
endif()
