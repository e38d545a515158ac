cmake_minimum_required(VERSION 3.22)
project(pycudadbg VERSION 0.1.0 LANGUAGES CXX)

option(PYCUDADBG_TESTS "Build the unit tests" OFF)
option(PYCUDADBG_SANITIZE "Build with AddressSanitizer and UBSan, and build the fuzzers; it needs clang" OFF)
option(PYCUDADBG_WERROR "Treat warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_options(-Wall -Wextra -Wshadow $<$<BOOL:${PYCUDADBG_WERROR}>:-Werror>)
include_directories(${PROJECT_SOURCE_DIR})
if(PYCUDADBG_SANITIZE)
  set(CMAKE_CXX_FLAGS_RELEASE "-O1 -gline-tables-only -D_GLIBCXX_ASSERTIONS")
  add_compile_options(-fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
  # Most of the time would go on instrumenting the same templates again for each file.
  set(CMAKE_UNITY_BUILD ON)
  set(CMAKE_UNITY_BUILD_BATCH_SIZE 32)
endif()

# The program finds its files relative to itself, so the build tree is laid out as an installation is.
set(PYCUDADBG_LIBRARY_DIR lib/pycudadbg)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${PYCUDADBG_LIBRARY_DIR})

# Puts a file that the program reads where core::own_file finds it, in the build tree and when installed.
function(ship_file file folder)
  get_filename_component(_name ${file} NAME)
  configure_file(${file} ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/${folder}/${_name} COPYONLY)
  install(FILES ${file} DESTINATION ${PYCUDADBG_LIBRARY_DIR}/${folder})
endfunction()

include(cmake/Dependencies.cmake)
include(cmake/Licences.cmake)

add_custom_target(check-includes
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -P ${PROJECT_SOURCE_DIR}/cmake/CheckIncludes.cmake
  COMMENT "Checking the direction of includes")

add_subdirectory(runtime)
add_subdirectory(core)
add_subdirectory(gdb)
add_subdirectory(vscode)
add_subdirectory(cli)
add_subdirectory(templates)
if(PYCUDADBG_TESTS)
  add_subdirectory(tests/unit)
endif()
if(PYCUDADBG_SANITIZE)
  add_subdirectory(tests/fuzz)
endif()
