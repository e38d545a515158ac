file(GLOB _sources CONFIGURE_DEPENDS */*.cpp)
add_library(cli STATIC ${_sources})
target_link_libraries(cli PUBLIC vscode PRIVATE CLI11::CLI11 editline)
target_compile_definitions(cli PRIVATE PYCUDADBG_VERSION="${PROJECT_VERSION}")

add_executable(pycudadbg main.cpp)
target_link_libraries(pycudadbg PRIVATE cli)
target_link_options(pycudadbg PRIVATE -static-libstdc++ -static-libgcc)
add_dependencies(pycudadbg pycudadbg-runtime pycudadbg-audit pycudadbg-compiler pycudadbg-crash pycudadbg-cuda
  pycudadbg-ptrace pycudadbg-shim pycudadbg-nvrtc tracer pycudadbg-vsix check-includes)
install(TARGETS pycudadbg RUNTIME DESTINATION bin)

foreach(library ${PYCUDADBG_BUNDLED})
  cmake_path(GET library FILENAME _name)
  file(REAL_PATH ${library} _file)
  install(PROGRAMS ${_file} DESTINATION ${PYCUDADBG_LIBRARY_DIR} RENAME ${_name})
  set_target_properties(pycudadbg PROPERTIES INSTALL_RPATH $ORIGIN/../${PYCUDADBG_LIBRARY_DIR})
endforeach()
