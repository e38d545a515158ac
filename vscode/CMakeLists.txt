file(GLOB_RECURSE _sources CONFIGURE_DEPENDS *.cpp)
add_library(vscode STATIC ${_sources})
target_link_libraries(vscode PUBLIC gdb nlohmann_json::nlohmann_json)

add_subdirectory(extension)
