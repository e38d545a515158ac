# Libraries are linked in where the system has their archives, so that one binary runs on machines that have none of them.

macro(require_package name debian_package)
  find_package(${name} ${ARGN} CONFIG QUIET)
  if(NOT ${name}_FOUND)
    list(APPEND _missing_packages ${debian_package})
  endif()
endmacro()

# An interface target for a library, followed by those of its dependencies that this system has.
macro(require_library target debian_package name)
  if(NOT TARGET ${target})
    add_library(${target} INTERFACE)
  endif()
  foreach(_library ${name} ${ARGN})
    find_library(${_library}_ARCHIVE NAMES lib${_library}.a ${_library})
    if(${_library}_ARCHIVE)
      target_link_libraries(${target} INTERFACE ${${_library}_ARCHIVE})
    endif()
  endforeach()
  if(NOT ${name}_ARCHIVE)
    list(APPEND _missing_packages ${debian_package})
  endif()
endmacro()

# Debian 12's default Boost is too old.
cmake_host_system_information(RESULT _release QUERY DISTRIB_VERSION_CODENAME)
if(_release STREQUAL bookworm)
  require_package(Boost libboost1.81-dev 1.81)
else()
  require_package(Boost libboost-dev 1.81)
endif()
require_package(CLI11 libcli11-dev)
require_package(fmt libfmt-dev)
require_package(nlohmann_json nlohmann-json3-dev)
require_library(elfutils libdw-dev dw elf z zstd)
require_library(elfutils liblzma-dev lzma)
require_library(elfutils libbz2-dev bz2)
require_library(decompressors liblz4-dev lz4)
require_library(decompressors libzstd-dev zstd)
require_library(editline libedit-dev edit tinfo bsd md)
if(PYCUDADBG_TESTS)
  require_package(GTest libgmock-dev)
endif()
find_package(Threads REQUIRED)

if(_missing_packages)
  list(JOIN _missing_packages " " _names)
  message(FATAL_ERROR "Some libraries were not found. On Debian or Ubuntu, this installs them:\n"
                      "  sudo apt-get install ${_names}\n")
endif()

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
