#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace pycudadbg::core {

std::string_view trim(std::string_view text);
std::vector<std::string_view> split(std::string_view text, char separator);

// The first word and the trimmed rest.
std::pair<std::string_view, std::string_view> split_word(std::string_view text);

inline bool contains(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

bool contains_any(std::string_view text, std::span<const std::string_view> parts);
bool starts_with_any(std::string_view text, std::span<const std::string_view> prefixes);
std::string replace_all(std::string text, std::string_view from, std::string_view to);

// Of texts or of numbers.
template <class Range>
std::string join(const Range& items, std::string_view separator) {
    std::string text;
    std::string_view gap;
    for (const auto& item : items) {
        text += std::exchange(gap, separator);
        if constexpr (std::is_convertible_v<decltype(item), std::string_view>) {
            text += item;
        } else {
            text += std::to_string(static_cast<long>(item));
        }
    }
    return text;
}

// The whole text must be the number. In base 16 it may start with 0x.
template <class Integer>
std::optional<Integer> parse_number(std::string_view text, int base = 10) {
    if (base == 16 && text.starts_with("0x")) text.remove_prefix(2);
    Integer value{};
    const auto [end, problem] = std::from_chars(text.data(), text.data() + text.size(), value, base);
    if (problem != std::errc{} || end != text.data() + text.size()) return std::nullopt;
    return value;
}

// "4,096"
std::string with_commas(std::uint64_t number);
// "14th"
std::string ordinal(std::uint64_t number);

// "a, b, c and 4 more"
std::string first_few(const std::vector<std::string>& names);

// The word that follows `marker`, without a comma after it. Empty if there is none.
std::string word_after(std::string_view text, std::string_view marker);

// Without a last UTF-8 character that is cut off.
std::string_view whole_characters(std::string_view bytes);

std::string_view without_byte_order_mark(std::string_view text);

// Drops the escape sequences that colour a compiler's messages.
std::string without_colours(std::string_view text);

// Undoes C escapes.
std::string c_unescape(std::string_view text);

// As one word for a POSIX shell, with quotes only if it needs them.
std::string shell_quote(std::string_view word);

// One line that is safe for a terminal: control characters and invalid UTF-8 become escapes.
std::string printable(std::string_view text);

// The candidate with the fewest edits from `wanted`, if it is close enough to be a slip.
std::optional<std::string> nearest(std::string_view wanted, std::span<const std::string> candidates);

}  // namespace pycudadbg::core
