add_library(vscode STATIC
  dap/adapter.cpp
  dap/attributes.cpp
  dap/breakpoint_list.cpp
  dap/child_sessions.cpp
  dap/editor.cpp
  dap/env_file.cpp
  dap/framing.cpp
  dap/handles.cpp
  dap/program_streams.cpp
  dap/server.cpp
  dap/session_requests.cpp
  dap/stack_requests.cpp
  dap/value_requests.cpp
  diff.cpp
  document.cpp
  entries.cpp
  install.cpp
  invocation.cpp
  jsonc.cpp
  lint.cpp
  merge.cpp
  workspace.cpp
)
target_link_libraries(vscode PUBLIC gdb nlohmann_json::nlohmann_json)

add_subdirectory(extension)
