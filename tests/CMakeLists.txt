find_package(doctest REQUIRED)

add_library(kappa_test_main OBJECT test_main.cpp)
target_link_libraries(kappa_test_main PUBLIC doctest::doctest fmt::fmt)
target_compile_definitions(kappa_test_main PUBLIC
  KAPPA_SOURCE_DIR="${PROJECT_SOURCE_DIR}" KAPPA_BINARY_DIR="${PROJECT_BINARY_DIR}")

# kappa_add_test(NAME LIBRARY...) makes one doctest program of the calling directory's *.cpp files.
function(kappa_add_test name)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_executable(test-${name} ${sources})
  target_link_libraries(test-${name} PRIVATE kappa_test_main ${ARGN})
  target_compile_options(test-${name} PRIVATE -O0)
  set_target_properties(test-${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  add_test(NAME ${name} COMMAND test-${name})
endfunction()

include(sanitizers.cmake)
# clang-tidy looks for its settings above the unity sources.
configure_file(.clang-tidy .clang-tidy COPYONLY)

add_subdirectory(support)
file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
list(REMOVE_ITEM suites ${CMAKE_CURRENT_SOURCE_DIR}/support/CMakeLists.txt)
foreach(suite ${suites})
  cmake_path(GET suite PARENT_PATH directory)
  add_subdirectory(${directory})
endforeach()
