file(GLOB_RECURSE _sources CONFIGURE_DEPENDS *.cpp)
list(FILTER _sources EXCLUDE REGEX "_main\\.cpp$")
add_library(core STATIC ${_sources})
set_source_files_properties(util/fmt_library.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_link_libraries(core PUBLIC fmt_headers nlohmann_json::nlohmann_json PRIVATE boost_process elfutils decompressors ${CMAKE_DL_LIBS})

# Small programs of their own: the shim starts once for each file of a build, NVRTC is the program's own library, and the
# tracer must outlive the rest.
function(add_helper name source)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE core)
  target_link_options(${name} PRIVATE -static-libstdc++ -static-libgcc)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
  install(TARGETS ${name} RUNTIME DESTINATION ${PYCUDADBG_LIBRARY_DIR})
endfunction()

add_helper(pycudadbg-shim build/shim_main.cpp)
add_helper(pycudadbg-nvrtc jit/nvrtc_main.cpp)
add_helper(tracer ptrace/tracer_main.cpp)

ship_file(build/build_requirements.py .)
ship_file(build/call_backend.py .)
ship_file(build/make_wheel.py .)
ship_file(python/survey.py .)
file(GLOB _replayer CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} replay/pycudadbg_replayer/*.py)
foreach(_file ${_replayer})
  ship_file(${_file} pycudadbg_replayer)
endforeach()
