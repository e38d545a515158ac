#include "vscode/config/diff.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <span>
#include <vector>

#include "core/util/text.hpp"

namespace pycudadbg::vscode {
namespace {

using Lines = std::span<const std::string_view>;

struct DiffLine {
    char sign = ' ';
    std::string_view text;
};

// How many lines of each to pass over to reach the nearest place where the two agree again.
std::pair<std::size_t, std::size_t> distance_to_agreement(Lines before, Lines after) {
    constexpr std::size_t farthest = 2000;
    for (std::size_t distance = 1; distance < std::min(farthest, before.size() + after.size()); ++distance) {
        for (std::size_t removed = 0; removed <= std::min(distance, before.size()); ++removed) {
            if (distance - removed > after.size()) continue;
            // One line is not enough: JSON has many that are only a bracket.
            const auto first_two = [](Lines lines) { return lines.first(std::min<std::size_t>(lines.size(), 2)); };
            if (std::ranges::equal(first_two(before.subspan(removed)), first_two(after.subspan(distance - removed))))
                return {removed, distance - removed};
        }
    }
    return {before.size(), after.size()};
}

std::vector<DiffLine> compare(Lines before, Lines after) {
    std::vector<DiffLine> lines;
    while (!before.empty() || !after.empty()) {
        const bool is_same = !before.empty() && !after.empty() && before.front() == after.front();
        const auto [removed, added] =
            is_same ? std::pair<std::size_t, std::size_t>{1, 1} : distance_to_agreement(before, after);
        for (const auto line : before.first(removed)) lines.push_back({is_same ? ' ' : '-', line});
        for (const auto line : after.first(is_same ? 0 : added)) lines.push_back({'+', line});
        before = before.subspan(removed);
        after = after.subspan(added);
    }
    return lines;
}

}  // namespace

std::string unified_diff(std::string_view name, std::string_view before, std::string_view after) {
    constexpr std::size_t context = 3;
    const auto lines = compare(core::split(before, '\n'), core::split(after, '\n'));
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
