#include "core/python/line_table.hpp"

#include <limits>

namespace pycudadbg::core {
namespace {

int checked_line(std::int64_t line) {
    return line > 0 && line <= std::numeric_limits<int>::max() ? static_cast<int>(line) : 0;
}

// Python 3.10: pairs of a bytecode length and a signed line delta.
int line_from_pairs(std::string_view table, std::int64_t line, std::int64_t instruction) {
    constexpr int no_line = -128;
    for (std::int64_t end = 0; table.size() >= 2; table.remove_prefix(2)) {
        const int delta = static_cast<signed char>(table[1]);  // NOLINT(bugprone-signed-char-misuse)
        end += static_cast<unsigned char>(table[0]);
        if (delta != no_line) line += delta;
        if (instruction < end / 2) return delta == no_line ? 0 : checked_line(line);
    }
    return 0;
}

// Six bits a byte, lowest first; bit 6 says that more follow, and bit 0 of the result is the sign.
std::int64_t signed_varint(std::string_view bytes) {
    std::uint64_t value = 0;
    unsigned shift = 0;
    for (const char byte : bytes.substr(0, 6)) {
        value |= static_cast<std::uint64_t>(byte & 0x3f) << shift;
        shift += 6;
        if ((byte & 0x40) == 0) break;
    }
    const auto magnitude = static_cast<std::int64_t>(value >> 1U);
    return (value & 1U) != 0 ? -magnitude : magnitude;
}

// Python 3.11 and later: only the first byte of an entry has its top bit set.
int line_from_entries(std::string_view table, std::int64_t line, std::int64_t instruction) {
    enum Kind { one_line = 10, no_columns = 13, long_form = 14, no_location = 15 };
    std::int64_t end = 0;
    for (std::size_t at = 0; at < table.size(); ++at) {
        if ((table[at] & 0x80) == 0) continue;
        const int kind = (table[at] >> 3) & 0xf;
        end += (table[at] & 0x7) + 1;
        if (kind == no_columns || kind == long_form) line += signed_varint(table.substr(at + 1));
        if (kind >= one_line && kind < no_columns) line += kind - one_line;
        if (instruction < end) return kind == no_location ? 0 : checked_line(line);
    }
    return 0;
}

}  // namespace

int python_line(PythonLayout::Lines format, std::string_view table, int first_line, std::int64_t instruction) {
    if (instruction < 0) return first_line;
    return format == PythonLayout::Lines::byte_pairs ? line_from_pairs(table, first_line, instruction)
                                                     : line_from_entries(table, first_line, instruction);
}

}  // namespace pycudadbg::core
