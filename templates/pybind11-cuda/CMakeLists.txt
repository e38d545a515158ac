cmake_minimum_required(VERSION 3.22)
project(scaling LANGUAGES CXX)

include(CheckLanguage)
check_language(CUDA)
include(CMakeDependentOption)
cmake_dependent_option(WITH_CUDA "Build the kernel" ON CMAKE_CUDA_COMPILER OFF)
if(WITH_CUDA)
  if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
    set(CMAKE_CUDA_ARCHITECTURES native)
  endif()
  enable_language(CUDA)
endif()

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m pybind11 --cmakedir
                OUTPUT_VARIABLE pybind11_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
find_package(pybind11 CONFIG REQUIRED)

pybind11_add_module(scaling module.cpp)
target_compile_features(scaling PRIVATE cxx_std_17)
# Beside example.py, which can then import it.
set_target_properties(scaling PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_SOURCE_DIR})

if(WITH_CUDA)
  target_sources(scaling PRIVATE scale.cu)
  target_compile_definitions(scaling PRIVATE WITH_CUDA)
  # A Debug build has -g alone, which covers only host code.
  target_compile_options(scaling PRIVATE $<$<AND:$<CONFIG:Debug>,$<COMPILE_LANGUAGE:CUDA>>:-G>)
endif()
