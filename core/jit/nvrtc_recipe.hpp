#pragma once

#include <span>
#include <string>
#include <vector>

namespace pycudadbg::core {

// What NVRTC was given for one module. As fields, each has its letter in front.
struct NvrtcRecipe {
    std::string source{};                     // S
    std::vector<std::string> header_names{};  // N
    std::vector<std::string> headers{};       // H
    std::vector<std::string> instances{};     // E: of templates.
    std::vector<std::string> options{};       // O

    void add(std::span<const std::string> fields);
    [[nodiscard]] std::vector<std::string> fields() const;

    // With the options of a debug build for that GPU, as 90 for sm_90.
    [[nodiscard]] NvrtcRecipe for_debugging(int gpu) const;
};

}  // namespace pycudadbg::core
