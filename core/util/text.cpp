#include "core/util/text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <numeric>

namespace pycudadbg::core {
namespace {

constexpr std::string_view spaces = " \t\r\n";

// The length of the printable character that starts `text`, or 0.
std::size_t printable_length(std::string_view text) {
    const auto lead = static_cast<unsigned char>(text.front());
    if (lead < 0x80) return (lead >= 0x20 && lead != 0x7f) || lead == '\t' ? 1 : 0;
    if (lead < 0xc2 || lead > 0xf4) return 0;

    const std::size_t length = 2 + (lead >= 0xe0 ? 1 : 0) + (lead >= 0xf0 ? 1 : 0);
    if (text.size() < length) return 0;
    char32_t point = lead & (0xffU >> (length + 1));
    for (const char next : text.substr(1, length - 1)) {
        if ((next & 0xc0) != 0x80) return 0;
        point = point << 6U | (next & 0x3f);
    }
    const bool overlong = (length == 3 && point < 0x800) || (length == 4 && point < 0x10000);
    const bool is_control = point < 0xa0;
    const bool is_surrogate = point >= 0xd800 && point < 0xe000;
    return overlong || is_control || is_surrogate || point > 0x10ffff ? 0 : length;
}

std::size_t edit_distance(std::string_view from, std::string_view to) {
    std::vector<std::size_t> row(to.size() + 1);
    std::iota(row.begin(), row.end(), 0);
    for (const char letter : from) {
        std::size_t diagonal = row[0]++;
        for (std::size_t i = 0; i < to.size(); ++i) {
            const std::size_t replaced = diagonal + (letter == to[i] ? 0 : 1);
            diagonal = std::exchange(row[i + 1], std::min({replaced, row[i] + 1, row[i + 1] + 1}));
        }
    }
    return row.back();
}

}  // namespace

std::string_view trim(std::string_view text) {
    const auto first = text.find_first_not_of(spaces);
    if (first == std::string_view::npos) return {};
    return text.substr(first, text.find_last_not_of(spaces) - first + 1);
}

std::vector<std::string_view> split(std::string_view text, char separator) {
    std::vector<std::string_view> parts;
    while (!text.empty()) {
        const auto end = std::min(text.find(separator), text.size());
        parts.push_back(text.substr(0, end));
        text.remove_prefix(std::min(end + 1, text.size()));
    }
    return parts;
}

std::pair<std::string_view, std::string_view> split_word(std::string_view text) {
    text = trim(text);
    const auto end = std::min(text.find_first_of(spaces), text.size());
    return {text.substr(0, end), trim(text.substr(end))};
}

bool contains_any(std::string_view text, std::span<const std::string_view> parts) {
    return std::ranges::any_of(parts, [&](std::string_view part) { return contains(text, part); });
}

bool starts_with_any(std::string_view text, std::span<const std::string_view> prefixes) {
    return std::ranges::any_of(prefixes, [&](std::string_view prefix) { return text.starts_with(prefix); });
}

std::string replace_all(std::string text, std::string_view from, std::string_view to) {
    for (auto at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size())) {
        text.replace(at, from.size(), to);
    }
    return text;
}

std::string with_commas(std::uint64_t number) {
    return number < 1000 ? std::to_string(number) : fmt::format("{},{:03}", with_commas(number / 1000), number % 1000);
}

std::string ordinal(std::uint64_t number) {
    constexpr std::array endings = {"th", "st", "nd", "rd"};
    const bool is_regular = number % 10 >= endings.size() || number % 100 / 10 == 1;
    return with_commas(number) + endings[is_regular ? 0 : number % 10];
}

std::string first_few(const std::vector<std::string>& names) {
    constexpr std::size_t few = 3;
    if (names.size() <= few) return join(names, ", ");
    return fmt::format("{} and {} more", join(std::span(names).first(few), ", "), names.size() - few);
}

std::string word_after(std::string_view text, std::string_view marker) {
    const auto at = text.find(marker);
    const auto word = at == std::string_view::npos ? "" : split_word(text.substr(at + marker.size())).first;
    return std::string(word.substr(0, word.find(',')));
}

std::string_view whole_characters(std::string_view bytes) {
    for (std::size_t back = 1; back <= std::min<std::size_t>(3, bytes.size()); ++back) {
        const auto byte = static_cast<unsigned char>(bytes[bytes.size() - back]);
        if (byte < 0x80) break;
        if (byte < 0xc0) continue;
        return static_cast<std::size_t>(std::countl_one(byte)) > back ? bytes.substr(0, bytes.size() - back) : bytes;
    }
    return bytes;
}

std::string_view without_byte_order_mark(std::string_view text) {
    constexpr std::string_view mark = "\xef\xbb\xbf";
    return text.substr(text.starts_with(mark) ? mark.size() : 0);
}

std::string without_colours(std::string_view text) {
    std::string plain;
    for (auto start = text.find("\x1b["); start != std::string_view::npos; start = text.find("\x1b[")) {
        plain += text.substr(0, start);
        text.remove_prefix(std::min(text.find_first_not_of("0123456789;", start + 2), text.size() - 1) + 1);
    }
    return plain += text;
}

std::string shell_quote(std::string_view word) {
    const auto is_safe = [](char letter) {
        return std::isalnum(static_cast<unsigned char>(letter)) != 0 || contains("/._+-=:,@%", {&letter, 1});
    };
    if (!word.empty() && std::ranges::all_of(word, is_safe)) return std::string(word);
    return '\'' + replace_all(std::string(word), "'", R"('\'')") + '\'';
}

std::string printable(std::string_view text) {
    std::string result;
    while (!text.empty()) {
        const std::size_t length = printable_length(text);
        if (length > 0) {
            result += text.substr(0, length);
        } else if (text.front() == '\n') {
            result += "\\n";
        } else {
            result += fmt::format("\\x{:02x}", static_cast<unsigned char>(text.front()));
        }
        text.remove_prefix(std::max<std::size_t>(length, 1));
    }
    return result;
}

std::optional<std::string> nearest(std::string_view wanted, std::span<const std::string> candidates) {
    std::optional<std::string> best;
    std::size_t best_distance = std::max<std::size_t>(2, wanted.size() / 3) + 1;
    for (const auto& candidate : candidates) {
        if (const auto distance = edit_distance(wanted, candidate); distance < best_distance) {
            best = candidate;
            best_distance = distance;
        }
    }
    return best;
}

std::string c_unescape(std::string_view text) {
    constexpr std::string_view letters = "abefnrtv";
    constexpr std::string_view controls = "\a\b\x1b\f\n\r\t\v";
    std::string plain;
    plain.reserve(text.size());
    for (std::size_t at = 0; at < text.size(); ++at) {
        if (text[at] != '\\' || at + 1 == text.size()) {
            plain += text[at];
            continue;
        }
        const auto escape = text.substr(++at, 3);
        const auto octal = escape.substr(0, escape.find_first_not_of("01234567"));
        if (!octal.empty()) {
            plain += static_cast<char>(parse_number<int>(octal, 8).value_or(0));
            at += octal.size() - 1;
        } else {
            const auto known = letters.find(escape.front());
            plain += known == std::string_view::npos ? escape.front() : controls[known];
        }
    }
    return plain;
}

}  // namespace pycudadbg::core
