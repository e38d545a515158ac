function(add_runtime_library name source)
  add_library(${name} MODULE ${source} channel.cpp)
  target_compile_options(${name} PRIVATE
    -O2 -fno-builtin -fno-exceptions -fno-rtti -fno-stack-protector -fno-sanitize=all -fvisibility=hidden)
  target_link_options(${name} PRIVATE -nostdlib -fno-sanitize=all LINKER:--no-undefined LINKER:-z,now)
  install(TARGETS ${name} LIBRARY DESTINATION ${PYCUDADBG_LIBRARY_DIR})
endfunction()

add_runtime_library(pycudadbg-runtime startup_hook.cpp)
add_runtime_library(pycudadbg-audit loader_watch.cpp)
