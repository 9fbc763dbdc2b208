pkg_check_modules(tomlplusplus REQUIRED IMPORTED_TARGET GLOBAL tomlplusplus)
pkg_check_modules(muparser REQUIRED IMPORTED_TARGET GLOBAL muparser)

kappa_add_library(pattern_rules PUBLIC kappa_analysis PkgConfig::tomlplusplus
                  PRIVATE PkgConfig::muparser)

file(GLOB rulesets CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/rulesets/*.toml)
foreach(ruleset ${rulesets})
  cmake_path(GET ruleset FILENAME name)
  configure_file(${ruleset} ${PROJECT_BINARY_DIR}/share/kappa/rulesets/${name} COPYONLY)
endforeach()
install(FILES ${rulesets} DESTINATION share/kappa/rulesets)
