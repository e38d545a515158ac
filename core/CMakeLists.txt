add_library(core STATIC
  array/array.cpp
  array/element.cpp
  array/torch_tensor.cpp
  array/whole_array.cpp
  binary/cubin.cpp
  binary/debug_info.cpp
  binary/declarations.cpp
  binary/device_names.cpp
  binary/elf_file.cpp
  binary/fat_binary.cpp
  binary/function_name.cpp
  binary/library.cpp
  binary/module_report.cpp
  binary/symbol_table.cpp
  binary/thread_locals.cpp
  binary/twins.cpp
  binary/unwind_copy.cpp
  binary/unwinder.cpp
  build/command_build.cpp
  build/compiler_files.cpp
  build/debug_flags.cpp
  build/failure_report.cpp
  build/fingerprint.cpp
  build/incremental.cpp
  build/journal.cpp
  build/mirror.cpp
  build/object_record.cpp
  build/options.cpp
  build/project.cpp
  build/project_build.cpp
  build/rows.cpp
  build/shim.cpp
  build/shim_settings.cpp
  build/shimmed_compiler.cpp
  build/shims.cpp
  build/staged_modules.cpp
  build/starter.cpp
  build/store.cpp
  build/swap.cpp
  doctor/check_modules.cpp
  doctor/check_ptrace.cpp
  doctor/check_tools.cpp
  doctor/debuggers.cpp
  doctor/gpu.cpp
  doctor/place.cpp
  doctor/ptrace.cpp
  doctor/ptrace_facts.cpp
  evidence/attribution.cpp
  evidence/call_reader.cpp
  evidence/calls.cpp
  evidence/capture.cpp
  evidence/catcher.cpp
  evidence/core_image.cpp
  evidence/cuda_names.cpp
  evidence/evidence_folder.cpp
  evidence/gpu_core.cpp
  evidence/gpu_fault_watch.cpp
  evidence/hang_watch.cpp
  evidence/incident.cpp
  evidence/job_report.cpp
  evidence/overrides.cpp
  evidence/publisher.cpp
  evidence/rank_watch.cpp
  evidence/runtime_calls.cpp
  evidence/sanitizer.cpp
  evidence/shared_record.cpp
  evidence/timeline.cpp
  evidence/trace.cpp
  evidence/wrapped_program.cpp
  files.cpp
  fmt_library.cpp
  json.cpp
  own_files.cpp
  process/child.cpp
  process/core_file.cpp
  process/environment.cpp
  process/event_loop.cpp
  process/freeze.cpp
  process/guardian.cpp
  process/memory.cpp
  process/private_folder.cpp
  process/proc.cpp
  process/ranks.cpp
  process/runtime_link.cpp
  process/signals.cpp
  process/sockets.cpp
  process/subject.cpp
  process/supervisor.cpp
  process/terminal_loan.cpp
  python/frames.cpp
  python/installed.cpp
  python/launch.cpp
  python/layout.cpp
  python/line_table.cpp
  python/object_reader.cpp
  python/object_text.cpp
  python/objects.cpp
  python/survey.cpp
  python/target.cpp
  python/variables.cpp
  stack/agent_frames.cpp
  stack/frame_namer.cpp
  stack/handoffs.cpp
  stack/merge.cpp
  stack/printer.cpp
  stack/snapshot.cpp
  stack/stack_json.cpp
  stack/user_code.cpp
  text.cpp
)
set_source_files_properties(fmt_library.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_link_libraries(core PUBLIC fmt_headers nlohmann_json::nlohmann_json PRIVATE boost_process elfutils decompressors ${CMAKE_DL_LIBS})

# A program of its own, as it starts once for each file of a build.
add_executable(pycudadbg-shim build/shim_main.cpp)
target_link_libraries(pycudadbg-shim PRIVATE core)
target_link_options(pycudadbg-shim PRIVATE -static-libstdc++ -static-libgcc)
set_target_properties(pycudadbg-shim PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
install(TARGETS pycudadbg-shim RUNTIME DESTINATION ${PYCUDADBG_LIBRARY_DIR})

ship_file(build/build_requirements.py .)
ship_file(build/call_backend.py .)
ship_file(build/make_wheel.py .)
ship_file(python/survey.py .)
