#include "core/build/line_marks.hpp"

#include <fmt/core.h>

#include "core/build/project.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::core {

std::string quoted_for_compiler(const Path& file) {
    const std::string escaped = replace_all(replace_all(file, "\\", "\\\\"), "\"", "\\\"");
    return '"' + replace_all(escaped, "\n", "\\n") + '"';
}

std::string with_line_mark(const Path& original, std::string_view content) {
    return fmt::format("#line 1 {}\n{}", quoted_for_compiler(original), without_byte_order_mark(content));
}

bool stands_for(const Path& copy, const Path& original) {
    const auto content = copy != original && is_compiled_source(copy) ? read_file(original) : std::nullopt;
    if (!content || may_be_output(original, *content)) return false;
    const auto copied = read_file(copy);
    return copied == content || copied == with_line_mark(original, *content);
}

}  // namespace pycudadbg::core
