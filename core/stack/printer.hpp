#pragma once

#include <optional>
#include <span>
#include <string>

#include "core/stack/stack.hpp"

namespace pycudadbg::core {

struct TextStyle {
    bool colour = false;
    Path folder{};  // Paths under it are shortened.

    enum class Ink { bold = 1, dim = 2, red = 31, green = 32, yellow = 33, blue = 34, cyan = 36 };

    [[nodiscard]] std::string paint(Ink ink, std::string_view text) const;
    [[nodiscard]] std::string path(const Path& file) const;
};

// "scale at src/scale.cu:21"
std::string describe(const Frame& frame, const TextStyle& style);

// "model.py:40": the innermost line that is the user's, or else the innermost. Empty if it has none.
std::string users_line(const Stack& stack, const TextStyle& style);

// "31 glue frames (libtorch_cpu, python3.12)"
std::string describe_glue(std::span<const Frame> frames);

// Each gives whole lines that are safe for a terminal.
std::string format_frame(const Frame& frame, std::size_t number, const TextStyle& style);
std::string format_stack(const Stack& stack, std::optional<std::size_t> selected, bool with_glue,
                         const TextStyle& style);

}  // namespace pycudadbg::core
