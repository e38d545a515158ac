// Fits an answer into what a reader will take in.
#pragma once

#include <span>

#include "cli/background/protocol.hpp"

namespace pycudadbg::cli {

// The text for each command has fewer bytes than this.
inline constexpr std::size_t longest_answer = 6000;

struct Rendering {
    std::string text;
    std::string records;     // Of these, only the program's output is ever cut.
    std::string whole_text;  // The notes in `text` name its pages.

    [[nodiscard]] bool was_cut() const { return text != whole_text; }
};

Rendering render_answer(std::span<const Part> parts, bool may_cut);

// Each leaves room for a last line that names it.
std::vector<std::string_view> pages_of(std::string_view whole_text);

}  // namespace pycudadbg::cli
