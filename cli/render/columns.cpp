#include "cli/render/columns.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace pycudadbg::cli {

std::string in_columns(const Rows& rows, std::string_view alignments, const core::TextStyle& style) {
    std::vector<std::size_t> widths(alignments.size());
    for (const auto& row : rows) {
        for (std::size_t i = 0; i < row.size(); ++i) widths.at(i) = std::max(widths.at(i), row[i].size());
    }
    std::string text;
    for (const auto& row : rows) {
        std::string line;
        for (std::size_t i = 0; i < row.size(); ++i)
            line += alignments[i] == '>' ? fmt::format("{:>{}}  ", row[i], widths[i])
                                         : fmt::format("{:{}}  ", row[i], widths[i]);
        line.erase(line.find_last_not_of(' ') + 1);
        text += (text.empty() ? style.paint(core::TextStyle::Ink::bold, line) : line) + '\n';
    }
    return text;
}

}  // namespace pycudadbg::cli
