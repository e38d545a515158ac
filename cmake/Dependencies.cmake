# Everything but glibc is linked in, so that one binary runs on machines that have none of it.

set(_remedy "Run scripts/setup, or install the packages that it lists.")

function(require_package name)
  find_package(${name} ${ARGN} CONFIG QUIET)
  if(NOT ${name}_FOUND)
    message(FATAL_ERROR "${name} ${ARGN} was not found. ${_remedy}")
  endif()
  set(${name}_VERSION ${${name}_VERSION} PARENT_SCOPE)
endfunction()

# An interface target for a library's archive, followed by those of its dependencies that this system has.
function(require_archive target name)
  add_library(${target} INTERFACE)
  foreach(library ${name} ${ARGN})
    find_library(${library}_ARCHIVE lib${library}.a)
    if(${library}_ARCHIVE)
      target_link_libraries(${target} INTERFACE ${${library}_ARCHIVE})
    elseif(library STREQUAL name)
      message(FATAL_ERROR "lib${name}.a was not found. ${_remedy}")
    endif()
  endforeach()
endfunction()

require_package(Boost 1.81)
require_package(CLI11)
require_package(fmt)
require_package(nlohmann_json)
require_archive(elfutils dw elf z zstd lzma bz2)
require_archive(decompressors lz4 zstd)
require_archive(editline edit tinfo bsd md)
find_package(Threads REQUIRED)

add_library(fmt_headers INTERFACE)
target_include_directories(fmt_headers SYSTEM INTERFACE
  $<TARGET_PROPERTY:fmt::fmt-header-only,INTERFACE_INCLUDE_DIRECTORIES>)

add_library(boost_process INTERFACE)
target_link_libraries(boost_process INTERFACE Boost::headers Threads::Threads)
# pidfd_open is missing from older kernels and from sandboxes.
target_compile_definitions(boost_process INTERFACE
  BOOST_PROCESS_V2_DISABLE_PIDFD_OPEN BOOST_PROCESS_USE_STD_FS)
if(Boost_VERSION VERSION_GREATER_EQUAL 1.86)
  set(Boost_USE_STATIC_LIBS ON)
  find_package(Boost CONFIG REQUIRED COMPONENTS process)
  target_link_libraries(boost_process INTERFACE Boost::process)
endif()
