#include "vscode/config/diff.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "core/util/line_diff.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::vscode {

std::string unified_diff(std::string_view name, std::string_view before, std::string_view after) {
    constexpr std::size_t context = 3;
    const auto lines = core::compare_lines(core::split(before, '\n'), core::split(after, '\n'));
    std::vector<bool> is_shown(lines.size());
    for (std::size_t i = 0; i < lines.size(); ++i) {
        if (lines[i].sign == ' ') continue;
        for (std::size_t near = i - std::min(i, context); near < std::min(i + context + 1, lines.size()); ++near)
            is_shown[near] = true;
    }

    std::string text = fmt::format("--- {0}\n+++ {0}\n", name);
    std::size_t old_line = 0;
    std::size_t new_line = 0;
    for (std::size_t i = 0; i < lines.size();) {
        const bool is_hunk = is_shown[i];
        const std::size_t old_start = old_line;
        const std::size_t new_start = new_line;
        std::string hunk;
        for (; i < lines.size() && is_shown[i] == is_hunk; ++i) {
            const auto [sign, line] = lines[i];
            old_line += sign == '+' ? 0 : 1;
            new_line += sign == '-' ? 0 : 1;
            if (is_hunk)
                hunk += fmt::format("{}{}\n", sign, line.substr(0, line.size() - (line.ends_with('\r') ? 1 : 0)));
        }
        if (is_hunk)
            text += fmt::format("@@ -{},{} +{},{} @@\n{}", std::min(old_start + 1, old_line), old_line - old_start,
                                new_start + 1, new_line - new_start, hunk);
    }
    return text;
}

}  // namespace pycudadbg::vscode
