# esbuild is one native program, and D3 comes from the system: this needs neither Node nor a network.
find_program(KAPPA_ESBUILD esbuild)
find_path(KAPPA_D3_DIR d3-zoom/package.json PATHS /usr/share/nodejs /usr/lib/node_modules
          DOC "The directory that holds d3-scale, d3-selection and d3-zoom")
if(NOT KAPPA_ESBUILD OR NOT KAPPA_D3_DIR)
  message(WARNING "Without esbuild and D3, this build has no `kappa view` and no `--format html`.")
  return()
endif()

set(output_directory ${PROJECT_BINARY_DIR}/share/kappa)
file(GLOB scripts CONFIGURE_DEPENDS *.ts)
add_custom_command(
  OUTPUT ${output_directory}/viewer.js
  COMMAND ${CMAKE_COMMAND} -E env NODE_PATH=${KAPPA_D3_DIR}
          ${KAPPA_ESBUILD} ${CMAKE_CURRENT_SOURCE_DIR}/main.ts --bundle --minify --target=es2020
          --log-level=warning --outfile=${output_directory}/viewer.js
          "--banner:js=/* Holds parts of D3, copyright Mike Bostock, under the BSD 3-Clause and ISC licences. */"
  DEPENDS ${scripts}
  VERBATIM)
add_custom_target(kappa_web DEPENDS ${output_directory}/viewer.js)
add_dependencies(kappa_viewer kappa_web)
configure_file(viewer.css ${output_directory}/viewer.css COPYONLY)
install(FILES ${output_directory}/viewer.js viewer.css DESTINATION share/kappa)
