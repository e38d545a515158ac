#include "core/util/cpp_comments.hpp"

#include <algorithm>

namespace pycudadbg::core {

std::string without_comments(std::string_view text) {
    std::string code;
    while (!text.empty()) {
        const bool is_comment = text.starts_with("//") || text.starts_with("/*");
        std::size_t length = 1;
        if (is_comment) {
            length = text[1] == '/' ? text.find('\n') : std::min(text.find("*/", 2), text.size()) + 2;
        } else if (text.front() == '"' || text.starts_with("'\"'")) {
            while (length < text.size() && text[length] != text.front() && text[length] != '\n')
                length += text[length] == '\\' ? 2 : 1;
            ++length;
        }
        const std::string_view part = text.substr(0, length);
        code += is_comment ? ' ' + std::string(std::ranges::count(part, '\n'), '\n') : std::string(part);
        text.remove_prefix(part.size());
    }
    return code;
}

}  // namespace pycudadbg::core
