#pragma once

#include <span>
#include <string_view>
#include <vector>

namespace pycudadbg::core {

using TextLines = std::span<const std::string_view>;

struct DiffLine {
    char sign = ' ';  // Or - or +, as in a patch.
    std::string_view text;
};

std::vector<DiffLine> compare_lines(TextLines before, TextLines after);

// Where a line is after an edit, counted from 1. For one that was changed or deleted, it is what has taken its place.
int line_after_edit(TextLines before, TextLines after, int line);

}  // namespace pycudadbg::core
