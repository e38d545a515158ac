# The toolchain of scripts/wheel: conda-forge's compiler and libraries for glibc 2.28, and nothing of this system's.

set(_prefix $ENV{PYCUDADBG_TOOLS}/manylinux)
set(CMAKE_CXX_COMPILER ${_prefix}/bin/x86_64-conda-linux-gnu-g++)
set(CMAKE_FIND_ROOT_PATH ${_prefix})
set(CMAKE_PREFIX_PATH ${_prefix})
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)

set(PYCUDADBG_NOTICES ${_prefix}/notices)
# conda-forge has no archives of these, so they are installed beside the program.
set(PYCUDADBG_BUNDLED ${_prefix}/lib/libedit.so.0 ${_prefix}/lib/libncurses.so.6 ${_prefix}/lib/libtinfo.so.6)
