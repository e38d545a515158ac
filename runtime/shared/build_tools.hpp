// The programs that a build runs and the shim stands in for.
#pragma once

#include <array>
#include <string_view>

namespace pycudadbg::build_tools {

// Names the folder that holds the shim and its settings.
inline constexpr const char* folder_variable = "PYCUDADBG_SHIM";
// Set for the tools that the shim runs.
inline constexpr const char* compiling_variable = "PYCUDADBG_COMPILING";
inline constexpr const char* hook_name = "libpycudadbg-compiler.so";
inline constexpr const char* shim_name = "pycudadbg-shim";

// `gcc` stands for every compiler that takes its options.
enum class Tool { none, gcc, nvcc, ccache, linker, strip, objcopy };

// From a path such as /usr/bin/x86_64-linux-gnu-g++-12.
constexpr Tool tool_named(std::string_view path) {
    struct Name {
        std::string_view name;
        Tool tool;
    };
    constexpr auto names = std::to_array<Name>({
        {"cc", Tool::gcc},
        {"c++", Tool::gcc},
        {"gcc", Tool::gcc},
        {"g++", Tool::gcc},
        {"clang", Tool::gcc},
        {"clang++", Tool::gcc},
        {"nvcc", Tool::nvcc},
        {"ccache", Tool::ccache},
        {"ld", Tool::linker},
        {"ld.bfd", Tool::linker},
        {"ld.gold", Tool::linker},
        {"ld.lld", Tool::linker},
        {"lld", Tool::linker},
        {"ld.mold", Tool::linker},
        {"mold", Tool::linker},
        {"strip", Tool::strip},
        {"objcopy", Tool::objcopy},
    });

    std::size_t version = path.size();
    while (version > 0 && (path[version - 1] == '.' || (path[version - 1] >= '0' && path[version - 1] <= '9')))
        --version;
    if (version > 0 && path[version - 1] == '-') path.remove_suffix(path.size() - version + 1);

    std::size_t start = path.size();
    while (start > 0 && path[start - 1] != '/' && path[start - 1] != '-') --start;
    path.remove_prefix(start);
    for (const Name& each : names) {
        if (each.name == path) return each.tool;
    }
    return Tool::none;
}

}  // namespace pycudadbg::build_tools
