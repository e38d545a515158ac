# A .vsix is a zip, so packing it needs no npm.
set(_staging ${CMAKE_CURRENT_BINARY_DIR}/vsix)
set(_files extension.vsixmanifest extension/package.json extension/extension.js extension/LICENSE.txt)
configure_file(extension.vsixmanifest ${_staging}/extension.vsixmanifest @ONLY)
configure_file(package.json ${_staging}/extension/package.json @ONLY)
configure_file(extension.js ${_staging}/extension/extension.js COPYONLY)
configure_file(${PROJECT_SOURCE_DIR}/LICENSE ${_staging}/extension/LICENSE.txt COPYONLY)

set(_package ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/pycudadbg.vsix)
list(TRANSFORM _files PREPEND ${_staging}/ OUTPUT_VARIABLE _inputs)
add_custom_command(OUTPUT ${_package}
  COMMAND ${CMAKE_COMMAND} -E tar cf ${_package} --format=zip ${_files}
  WORKING_DIRECTORY ${_staging}
  DEPENDS ${_inputs})
add_custom_target(pycudadbg-vsix ALL DEPENDS ${_package})
install(FILES ${_package} DESTINATION ${PYCUDADBG_LIBRARY_DIR})
