if(NOT KAPPA_WITH_MPI OR NOT KAPPA_WITH_CLANG)
  return()
endif()

# The study in DIRECTORY must have a finding at the last line that holds CULPRIT, and its change must
# add a line that holds ADDED.
function(kappa_add_study directory culprit added)
  cmake_path(GET directory FILENAME name)
  add_test(NAME study-${name}
           COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/study_test.sh ${PROJECT_BINARY_DIR}
                   ${PROJECT_SOURCE_DIR}/${directory} ${culprit} ${added})
  set_tests_properties(study-${name} PROPERTIES TIMEOUT 300 RUN_SERIAL ON)
endfunction()

kappa_add_study(case-studies/sweep "MPI_Recv(d->face_y" "block_planes =")
kappa_add_study(case-studies/jacobi "MPI_Waitall(4, oxygen_halo" "MPI_Waitall(4, ")
kappa_add_study(case-studies/master-worker "MPI_Recv(&job" "MPI_Isend(&next")
kappa_add_study(case-studies/cg "MPI_Allreduce(&sum" "products, CHARGES")
kappa_add_study(case-studies/tasks "omp taskwait" "return integrate(")

kappa_add_study(benchmarks/pairs/imbalance "MPI_Allreduce(" "block % 2")
kappa_add_study(benchmarks/pairs/send-moved "MPI_Recv(&limit" "limit")
kappa_add_study(benchmarks/pairs/off-path "MPI_Recv(&limit" "limit")
kappa_add_study(benchmarks/pairs/fewer-workers "MPI_Recv(&job, 1, MPI_INT, 0," "ranks in place of 7")

add_test(NAME study-affinity
         COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/affinity_test.sh ${PROJECT_BINARY_DIR})
