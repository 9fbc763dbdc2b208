# Builds of the project's libraries and tests with the address and undefined-behaviour sanitizers.
# They go to sanitized/ in the build tree, where a test finds the sanitized Clang module.
set(sanitizer_options -fsanitize=address,undefined -fno-sanitize-recover=all)
set(sanitized_directory ${PROJECT_BINARY_DIR}/sanitized)

# Links `copy` to the libraries of `target`, with a sanitized copy in place of each product library.
# A library of test code stays unsanitized, and only its dependencies are replaced.
function(kappa_link_sanitized copy target)
  get_property(libraries TARGET ${target} PROPERTY LINK_LIBRARIES)
  list(FILTER libraries EXCLUDE REGEX "^::@")
  foreach(library ${libraries})
    if(NOT library MATCHES "^kappa_")
      target_link_libraries(${copy} PUBLIC ${library})
      continue()
    endif()
    get_target_property(directory ${library} SOURCE_DIR)
    cmake_path(IS_PREFIX CMAKE_CURRENT_FUNCTION_LIST_DIR ${directory} is_test_library)
    if(is_test_library)
      target_sources(${copy} PRIVATE $<TARGET_OBJECTS:${library}>)
      kappa_link_sanitized(${copy} ${library})
    else()
      kappa_add_sanitized_library(${library})
      target_link_libraries(${copy} PUBLIC ${library}-sanitized)
    endif()
  endforeach()
endfunction()

# Defines TARGET-sanitized, once, from the sources and settings of the library TARGET.
function(kappa_add_sanitized_library target)
  set(copy ${target}-sanitized)
  if(TARGET ${copy})
    return()
  endif()
  get_target_property(type ${target} TYPE)
  string(REPLACE _LIBRARY "" type ${type})
  add_library(${copy} ${type} EXCLUDE_FROM_ALL)
  get_target_property(directory ${target} SOURCE_DIR)
  get_target_property(sources ${target} SOURCES)
  foreach(source ${sources})
    cmake_path(ABSOLUTE_PATH source BASE_DIRECTORY ${directory})
    target_sources(${copy} PRIVATE ${source})
  endforeach()
  foreach(property COMPILE_DEFINITIONS COMPILE_OPTIONS INCLUDE_DIRECTORIES UNITY_BUILD_BATCH_SIZE)
    get_property(value TARGET ${target} PROPERTY ${property})
    set_property(TARGET ${copy} PROPERTY ${property} ${value})
  endforeach()
  # The unsanitized build reports the warnings.
  target_compile_options(${copy} PRIVATE -O0 -g1 -w ${sanitizer_options})
  set_target_properties(${copy} PROPERTIES OUTPUT_NAME ${target} EXPORT_COMPILE_COMMANDS OFF
    ARCHIVE_OUTPUT_DIRECTORY ${sanitized_directory}/lib
    LIBRARY_OUTPUT_DIRECTORY ${sanitized_directory}/lib/kappa)
  kappa_link_sanitized(${copy} ${target})
  if(target STREQUAL kappa_source_mapper AND TARGET kappa-clang)
    kappa_add_sanitized_library(kappa-clang)
    add_dependencies(${copy} kappa-clang-sanitized)
  endif()
endfunction()

# kappa_add_sanitized_test(NAME [ARGUMENT]...) links the objects of test-NAME to sanitized libraries,
# and runs the result with the given arguments as the test NAME-sanitized.
function(kappa_add_sanitized_test name)
  if(NOT KAPPA_SANITIZED_TESTS)
    return()
  endif()
  set(copy test-${name}-sanitized)
  add_executable(${copy} $<TARGET_OBJECTS:test-${name}>)
  add_dependencies(${copy} test-${name})
  kappa_link_sanitized(${copy} test-${name})
  target_link_options(${copy} PRIVATE ${sanitizer_options})
  set_target_properties(${copy} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${sanitized_directory}/tests)
  add_test(NAME ${name}-sanitized COMMAND ${copy} ${ARGN})
  # libotf2 leaks its allocations on a damaged file.
  set(options detect_leaks=0:allocator_may_return_null=1)
  if(name MATCHES "^(source-mapper|recommender)$")
    # LLVM's inline allocators poison memory that its unsanitized library then hands out.
    string(APPEND options :allow_user_poisoning=0)
  endif()
  set_tests_properties(${name}-sanitized PROPERTIES TIMEOUT 900 ENVIRONMENT ASAN_OPTIONS=${options})
endfunction()
