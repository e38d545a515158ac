add_library(gdb STATIC
  bindings.cpp
  breakpoint_commands.cpp
  breakpoints.cpp
  commands.cpp
  containers.cpp
  cuda.cpp
  debugger.cpp
  exchange_log.cpp
  focus.cpp
  inspection_commands.cpp
  interrupter.cpp
  job.cpp
  mi.cpp
  native_frames.cpp
  never_hit.cpp
  session.cpp
  stacks.cpp
  stand_ins.cpp
  stepper.cpp
  symbols.cpp
  thread_locals.cpp
  threads.cpp
  values.cpp
  watchdog.cpp
)
target_link_libraries(gdb PUBLIC core)
