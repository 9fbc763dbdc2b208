# `cmake --install build --prefix DIR`, and `cpack` for a Debian package.

set(manual_page ${PROJECT_BINARY_DIR}/share/man/man1/kappa.1)
set(completion ${PROJECT_BINARY_DIR}/share/bash-completion/completions/kappa)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/man/man1
                    ${PROJECT_BINARY_DIR}/share/bash-completion/completions)
add_custom_command(TARGET kappa POST_BUILD
  COMMAND kappa manual -o ${manual_page}
  COMMAND kappa completion -o ${completion}
  BYPRODUCTS ${manual_page} ${completion}
  VERBATIM)

# A site's own OTF2, MPI and Clang are found later without LD_LIBRARY_PATH.
set_target_properties(kappa PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS kappa RUNTIME DESTINATION bin)
install(FILES ${manual_page} DESTINATION share/man/man1)
install(FILES ${completion} DESTINATION share/bash-completion/completions)
install(FILES ../README.md ../CHANGELOG.md DESTINATION share/doc/kappa)
install(FILES ../LICENSE DESTINATION share/doc/kappa RENAME copyright)
install(DIRECTORY ../docs DESTINATION share/doc/kappa)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The Kappa project" CACHE STRING "The package's maintainer")
set(CPACK_PACKAGE_DESCRIPTION
    "Kappa reads an OTF2 trace, ranks its inefficiencies by lost time, finds their
source lines, and says what to change and how much that will gain.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
if(KAPPA_WITH_CLANG)
  # The headers that a user's sources are parsed with.
  set(CPACK_DEBIAN_PACKAGE_DEPENDS libclang-common-22-dev)
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "g++, libopenmpi-dev, libomp-14-dev")
endif()
set(CPACK_OUTPUT_CONFIG_FILE ${PROJECT_BINARY_DIR}/CPackConfig.cmake)
include(CPack)
