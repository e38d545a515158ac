function(add_runtime_library name)
  add_library(${name} MODULE ${ARGN} freestanding.cpp)
  target_compile_options(${name} PRIVATE
    -O2 -fno-builtin -fno-exceptions -fno-rtti -fno-stack-protector -fno-sanitize=all -fvisibility=hidden)
  target_link_options(${name} PRIVATE -nostdlib -fno-sanitize=all LINKER:--no-undefined LINKER:-z,now)
  install(TARGETS ${name} LIBRARY DESTINATION ${PYCUDADBG_LIBRARY_DIR})
endfunction()

add_runtime_library(pycudadbg-runtime startup_hook.cpp agent.cpp agent_tracer.cpp channel.cpp)
add_runtime_library(pycudadbg-audit loader_watch.cpp library_swap.cpp channel.cpp)
add_runtime_library(pycudadbg-compiler compiler_hook.cpp)

# As string literals, so that the program has no file of ours to find.
file(READ import_swap.py _source)
file(CONFIGURE OUTPUT import_swap.inc CONTENT "R\"python(@_source@)python\"\n" @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS import_swap.py)
set(_sources "")
foreach(_module __init__ breakpoints control hooks inspection launcher monitoring reprs step tracing)
  file(READ agent/${_module}.py _source)
  string(APPEND _sources "{\"${_module}\", R\"python(${_source})python\"},\n")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS agent/${_module}.py)
endforeach()
file(CONFIGURE OUTPUT agent_sources.inc CONTENT "@_sources@" @ONLY)
target_include_directories(pycudadbg-runtime PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
