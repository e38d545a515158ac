add_library(vscode STATIC
  diff.cpp
  document.cpp
  entries.cpp
  invocation.cpp
  jsonc.cpp
  lint.cpp
  merge.cpp
  workspace.cpp
)
target_link_libraries(vscode PUBLIC gdb nlohmann_json::nlohmann_json)
