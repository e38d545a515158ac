#include "core/util/line_diff.hpp"

#include <algorithm>
#include <tuple>

#include "core/util/text.hpp"

namespace pycudadbg::core {
namespace {

// How many lines of each to pass over to reach the nearest place where the two agree again.
std::pair<std::size_t, std::size_t> distance_to_agreement(TextLines before, TextLines after) {
    constexpr std::size_t farthest = 2000;
    for (std::size_t distance = 1; distance < std::min(farthest, before.size() + after.size()); ++distance) {
        for (std::size_t removed = 0; removed <= std::min(distance, before.size()); ++removed) {
            if (distance - removed > after.size()) continue;
            // One line is not enough: code and JSON have many that are only a bracket.
            const auto first_two = [](TextLines lines) { return lines.first(std::min<std::size_t>(lines.size(), 2)); };
            if (std::ranges::equal(first_two(before.subspan(removed)), first_two(after.subspan(distance - removed))))
                return {removed, distance - removed};
        }
    }
    return {before.size(), after.size()};
}

}  // namespace

std::vector<DiffLine> compare_lines(TextLines before, TextLines after) {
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

int line_after_edit(TextLines before, TextLines after, int line) {
    if (line > std::ssize(before)) return line;
    const auto diff = compare_lines(before, after);
    auto wanted = diff.begin();
    for (int old_line = 0; (old_line += wanted->sign == '+' ? 0 : 1) < line;) ++wanted;
    const auto is_in_new = [](const DiffLine& each) { return each.sign != '-'; };
    const auto number_of = [&](auto at) { return static_cast<int>(std::count_if(diff.begin(), at, is_in_new)) + 1; };
    if (wanted->sign == ' ') return number_of(wanted);

    // Of the lines that have replaced it, the one that is most like it, and of those the nearest.
    const auto added = std::find_if(wanted, diff.end(), is_in_new);
    const auto end = std::find_if(added, diff.end(), [](const DiffLine& each) { return each.sign != '+'; });
    const auto removed_before =
        std::find_if(std::reverse_iterator(wanted), diff.rend(), is_in_new) - std::reverse_iterator(wanted);
    const auto likeness = [&](const DiffLine& each) {
        const std::string_view old_text = trim(wanted->text);
        const std::string_view text = trim(each.text);
        return std::tuple(text == old_text, std::ranges::mismatch(old_text, text).in1 - old_text.begin(),
                          -std::abs(&each - &*added - removed_before));
    };
    return std::min(number_of(std::ranges::max_element(added, end, {}, likeness)),
                    std::max(1, static_cast<int>(after.size())));
}

}  // namespace pycudadbg::core
