file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(kappa_recommender STATIC ${sources})
target_link_libraries(kappa_recommender PUBLIC kappa_source_mapper)
target_link_libraries(kappa_recommender PRIVATE utf8cpp)
target_compile_options(kappa_recommender PRIVATE -O1)  # its time goes to parsing
kappa_precompile(kappa_recommender ${trace_headers})
