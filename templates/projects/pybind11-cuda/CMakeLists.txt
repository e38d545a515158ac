cmake_minimum_required(VERSION 3.24)
project(scaling LANGUAGES CXX)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)

pybind11_add_module(scaling module.cpp)
target_compile_features(scaling PRIVATE cxx_std_17)
install(TARGETS scaling LIBRARY DESTINATION .)

# With no nvcc, the module has only its CPU path.
include(CheckLanguage)
check_language(CUDA)
if(CMAKE_CUDA_COMPILER)
  if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS} AND EXISTS /dev/nvidiactl)
    set(CMAKE_CUDA_ARCHITECTURES native)
  endif()
  enable_language(CUDA)
  target_sources(scaling PRIVATE scale.cu)
  set_target_properties(scaling PROPERTIES CUDA_ARCHITECTURES "${CMAKE_CUDA_ARCHITECTURES}")
  target_compile_definitions(scaling PRIVATE WITH_CUDA)
endif()
