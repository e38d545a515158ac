function(add_runtime_library name)
  add_library(${name} MODULE ${ARGN} support/freestanding.cpp)
  target_compile_options(${name} PRIVATE
    -O2 -fno-exceptions -fno-rtti -fno-stack-protector -fno-sanitize=all -fvisibility=hidden)
  target_link_options(${name} PRIVATE -nostdlib -fno-sanitize=all LINKER:--no-undefined LINKER:-z,now)
  install(TARGETS ${name} LIBRARY DESTINATION ${PYCUDADBG_LIBRARY_DIR})
endfunction()

function(add_freestanding name)
  add_runtime_library(${name} ${ARGN} support/string_functions.cpp)
  target_compile_options(${name} PRIVATE -fno-builtin)
endfunction()

add_freestanding(pycudadbg-runtime preload/startup_hook.cpp agent/agent.cpp agent/joining.cpp agent/latch.cpp
  agent/stack_depth.cpp agent/tracer.cpp support/channel.cpp support/python_hooks.cpp support/sanitizer_order.cpp)
add_freestanding(pycudadbg-audit preload/loader_watch.cpp preload/library_redirect.cpp preload/reserved_place.cpp
  support/channel.cpp preload/static_tls.cpp)
add_freestanding(pycudadbg-compiler preload/compiler_hook.cpp preload/static_tls.cpp)

# These stand in for functions of libc, and so link to it.
function(add_interposer name)
  add_runtime_library(${name} ${ARGN})
  # RTLD_NEXT goes by the return address.
  target_compile_options(${name} PRIVATE -fno-optimize-sibling-calls -ftls-model=initial-exec)
  target_link_libraries(${name} PRIVATE c ${CMAKE_DL_LIBS} pthread)
endfunction()

add_interposer(pycudadbg-ptrace debugger/ptrace_proxy.cpp)
add_interposer(pycudadbg-crash support/channel.cpp preload/crash_handler.cpp preload/fault_mask.cpp
  support/python_hooks.cpp support/sanitizer_order.cpp)
add_interposer(pycudadbg-cuda
  cuda/allocations.cpp cuda/capture_sites.cpp cuda/graph_log.cpp cuda/graph_shape.cpp cuda/contexts.cpp cuda/grid_counter.cpp cuda/marks.cpp cuda/parameters.cpp
  cuda/torch_blocks.cpp cuda/callers.cpp cuda/captures.cpp cuda/chosen_launch.cpp cuda/connection.cpp cuda/debugged_launch.cpp cuda/entry_points.cpp
  cuda/fault_wait.cpp cuda/graphs.cpp cuda/hidden_faults.cpp cuda/intern_pool.cpp cuda/interception.cpp
  cuda/kernel_copies.cpp cuda/kernel_names.cpp cuda/kernel_verdicts.cpp cuda/launch_queue.cpp cuda/launches.cpp
  cuda/lingering_launches.cpp cuda/nvrtc_watch.cpp cuda/overrides.cpp cuda/python_stack.cpp cuda/roles.cpp cuda/work_log.cpp
  checks/checked_launches.cpp checks/checked_operation.cpp checks/cpu_scan.cpp checks/gpu_scanner.cpp checks/log_writer.cpp
  checks/operators.cpp checks/recordings.cpp checks/regions.cpp checks/scan_compiler.cpp checks/scopes.cpp checks/tensor.cpp
  checks/torch_call.cpp checks/torch_objects.cpp checks/torch_observer.cpp
  support/channel.cpp support/sanitizer_order.cpp)
# Each call passes through most of its files.
target_compile_options(pycudadbg-cuda PRIVATE -flto -fno-plt)
target_link_options(pycudadbg-cuda PRIVATE -flto -O2)
set_source_files_properties(cuda/entry_points.cpp PROPERTIES COMPILE_OPTIONS -fno-lto)

# By it, `attach` knows the runtime that an earlier one has left in a process.
target_link_options(pycudadbg-runtime PRIVATE LINKER:--build-id)

# These bind their own references to Python if it comes late, so those must stay writable.
foreach(_library pycudadbg-runtime pycudadbg-crash pycudadbg-cuda)
  target_sources(${_library} PRIVATE support/late_python.cpp)
  target_link_options(${_library} PRIVATE LINKER:-z,norelro)
endforeach()

# As string literals, so that the program has no file of ours to find.
foreach(_script import_redirect last_words)
  file(READ preload/${_script}.py _source)
  file(CONFIGURE OUTPUT ${_script}.inc CONTENT "R\"python(@_source@)python\"\n" @ONLY)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS preload/${_script}.py)
endforeach()
set(_sources "")
file(GLOB_RECURSE _files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/agent agent/*.py)
foreach(_file ${_files})
  file(READ agent/${_file} _source)
  string(REGEX REPLACE "\\.py$" "" _module ${_file})
  string(REPLACE "/" "." _module ${_module})
  string(APPEND _sources "{\"${_module}\", R\"python(${_source})python\"},\n")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS agent/${_file})
endforeach()
file(CONFIGURE OUTPUT agent_sources.inc CONTENT "@_sources@" @ONLY)
set(_names "")
set(_texts "")
foreach(_file checks/scan_kernel.cu checks/scanner.hpp checks/scan_job.hpp shared/scan.hpp)
  file(READ ${_file} _source)
  string(APPEND _names "\"runtime/${_file}\", ")
  string(APPEND _texts "R\"cuda(${_source})cuda\",\n")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${_file})
endforeach()
file(CONFIGURE OUTPUT scan_sources.inc @ONLY
  CONTENT "constexpr std::array scan_names = {@_names@};\nconstexpr std::array scan_texts = {@_texts@};\n")
foreach(_library pycudadbg-runtime pycudadbg-crash pycudadbg-cuda)
  target_include_directories(${_library} PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
endforeach()
