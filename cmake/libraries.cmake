# kappa_add_library(NAME [EXCLUDE REGEX] [PUBLIC LIBRARY...] [PRIVATE LIBRARY...])
# Defines the static library kappa_NAME from the *.cpp files in and below the calling directory,
# without those whose relative path matches REGEX.
function(kappa_add_library name)
  cmake_parse_arguments(PARSE_ARGV 1 argument "" EXCLUDE "PUBLIC;PRIVATE")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
  if(argument_EXCLUDE)
    list(FILTER sources EXCLUDE REGEX ${argument_EXCLUDE})
  endif()
  add_library(kappa_${name} STATIC ${sources})
  target_link_libraries(kappa_${name} PUBLIC ${argument_PUBLIC} PRIVATE ${argument_PRIVATE})
endfunction()

# For a target with no hot loop: -O1 compiles in about two thirds of the time.
function(kappa_reduce_optimization target)
  target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-O1>)
endfunction()

# Appends to the list `result` the top-level directories of `target` and of the project's libraries
# that are reachable from it through `property` and then through public dependencies.
function(kappa_collect_directories target property result)
  get_target_property(directory ${target} SOURCE_DIR)
  cmake_path(RELATIVE_PATH directory BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
  list(APPEND ${result} ${directory})
  get_property(libraries TARGET ${target} PROPERTY ${property})
  list(FILTER libraries INCLUDE REGEX "^kappa_")
  foreach(library ${libraries})
    kappa_collect_directories(${library} INTERFACE_LINK_LIBRARIES ${result})
  endforeach()
  list(REMOVE_DUPLICATES ${result})
  return(PROPAGATE ${result})
endfunction()

# Writes a line "DIRECTORY DEPENDENCY" for each directory that the given library directories may
# include, for scripts/check-includes. A library may depend only on those before it in the list.
function(kappa_write_allowed_includes)
  foreach(directory ${ARGN})
    list(APPEND earlier_directories ${directory})
    string(REPLACE - _ target kappa_${directory})
    if(directory STREQUAL cli)
      set(target kappa)
    endif()
    set(dependencies "")
    kappa_collect_directories(${target} LINK_LIBRARIES dependencies)
    foreach(dependency ${dependencies})
      if(NOT dependency IN_LIST earlier_directories)
        message(FATAL_ERROR "${directory}/ links to ${dependency}/, which comes after it")
      endif()
      string(APPEND pairs "${directory} ${dependency}\n")
    endforeach()
  endforeach()
  file(WRITE ${PROJECT_BINARY_DIR}/allowed_includes.txt ${pairs})
endfunction()
