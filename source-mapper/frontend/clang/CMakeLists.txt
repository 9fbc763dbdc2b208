# Clang costs 25 ms and 66 MB to load, so it lives in a module that is opened on first need.
find_package(Clang 22.1 CONFIG REQUIRED GLOBAL HINTS /usr/lib/llvm-22)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(kappa-clang MODULE ${sources})
target_include_directories(kappa-clang SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS} ${CLANG_INCLUDE_DIRS})
target_link_libraries(kappa-clang PRIVATE kappa_source_ir clang-cpp LLVM)
target_compile_definitions(kappa-clang PRIVATE
  KAPPA_CLANG_RESOURCE_DIR="${LLVM_LIBRARY_DIR}/clang/${LLVM_VERSION_MAJOR}")
kappa_reduce_optimization(kappa-clang)
# gcc finds false null pointers in Clang's inlined headers.
target_compile_options(kappa-clang PRIVATE -Wno-nonnull)
set_target_properties(kappa-clang PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON UNITY_BUILD_BATCH_SIZE 0)
install(TARGETS kappa-clang LIBRARY DESTINATION lib/kappa)
