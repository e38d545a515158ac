add_library(core STATIC
  binary/debug_info.cpp
  binary/elf_file.cpp
  binary/fat_binary.cpp
  binary/function_name.cpp
  binary/library.cpp
  binary/symbol_table.cpp
  binary/thread_locals.cpp
  binary/twins.cpp
  binary/unwind_copy.cpp
  binary/unwinder.cpp
  doctor/debuggers.cpp
  doctor/ptrace.cpp
  files.cpp
  fmt_library.cpp
  process/child.cpp
  process/environment.cpp
  process/event_loop.cpp
  process/guardian.cpp
  process/memory.cpp
  process/private_folder.cpp
  process/proc.cpp
  process/runtime_link.cpp
  process/signals.cpp
  python/frames.cpp
  python/installed.cpp
  python/layout.cpp
  python/line_table.cpp
  python/objects.cpp
  python/target.cpp
  stack/handoffs.cpp
  stack/merge.cpp
  stack/printer.cpp
  stack/user_code.cpp
  text.cpp
)
set_source_files_properties(fmt_library.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_link_libraries(core PUBLIC fmt_headers PRIVATE boost_process elfutils ${CMAKE_DL_LIBS})
