file(GLOB_RECURSE _sources CONFIGURE_DEPENDS *.cpp)
list(FILTER _sources EXCLUDE REGEX "/shim_main\\.cpp$")
add_library(core STATIC ${_sources})
set_source_files_properties(util/fmt_library.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_link_libraries(core PUBLIC fmt_headers nlohmann_json::nlohmann_json PRIVATE boost_process elfutils decompressors ${CMAKE_DL_LIBS})

# A program of its own, as it starts once for each file of a build.
add_executable(pycudadbg-shim build/shim_main.cpp)
target_link_libraries(pycudadbg-shim PRIVATE core)
target_link_options(pycudadbg-shim PRIVATE -static-libstdc++ -static-libgcc)
set_target_properties(pycudadbg-shim PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
install(TARGETS pycudadbg-shim RUNTIME DESTINATION ${PYCUDADBG_LIBRARY_DIR})

ship_file(build/build_requirements.py .)
ship_file(build/call_backend.py .)
ship_file(build/make_wheel.py .)
ship_file(python/survey.py .)
