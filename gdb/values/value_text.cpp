#include "gdb/values/value_text.hpp"

#include <algorithm>

#include "core/util/text.hpp"

namespace pycudadbg::gdb {
namespace {

constexpr auto npos = std::string_view::npos;

// As in "std::vector of length 1, capacity 4 = {7}", and unlike a field of that name.
bool is_capacity(std::string_view text) {
    return text.starts_with(", capacity ") && !text.starts_with(", capacity = ");
}

}  // namespace

std::string_view bare_value(std::string_view shown) {
    if (shown.starts_with('(')) {
        int depth = 0;
        const auto* end = std::ranges::find_if(shown, [&](char letter) {
            depth += (letter == '(' ? 1 : 0) - (letter == ')' ? 1 : 0);
            return depth == 0;
        });
        const std::string_view rest = end == shown.end() ? "" : core::trim({end + 1, shown.end()});
        if (rest.starts_with("0x") || rest.starts_with('@')) shown = rest;
    }
    if (const auto colon = shown.find(": "); shown.starts_with("@0x") && colon != npos) shown.remove_prefix(colon + 2);
    return shown;
}

std::size_t find_unquoted(std::string_view text, std::string_view letters, std::size_t from) {
    char quote = 0;
    for (std::size_t at = from; at < text.size(); ++at) {
        const char letter = text[at];
        if (quote != 0) {
            if (letter == '\\') ++at;
            if (letter == quote) quote = 0;
        } else if (letter == '"' || letter == '\'') {
            quote = letter;
        } else if (letters.find(letter) != npos) {
            return at;
        }
    }
    return npos;
}

std::size_t closing_brace(std::string_view text, std::size_t open) {
    int depth = 0;
    for (std::size_t at = open; (at = find_unquoted(text, "{}", at)) != npos; ++at) {
        depth += text[at] == '{' ? 1 : -1;
        if (depth == 0) return at;
    }
    return npos;
}

std::vector<std::string_view> members_of(std::string_view group) {
    const std::string_view inside = group.substr(1, group.size() - 2);
    std::vector<std::string_view> members;
    std::size_t start = 0;
    int depth = 0;
    for (std::size_t at = 0; (at = find_unquoted(inside, "{<(,)>}", at)) != npos; ++at) {
        if (inside[at] != ',') {
            depth += core::contains("{<(", inside.substr(at, 1)) ? 1 : -1;
        } else if (depth == 0 && !is_capacity(inside.substr(at))) {
            members.push_back(core::trim(inside.substr(start, at - start)));
            start = at + 1;
        }
    }
    members.push_back(core::trim(inside.substr(start)));
    return members;
}

std::pair<std::string_view, std::string_view> split_member(std::string_view member) {
    const auto equals =
        member.starts_with('{') || member.starts_with('"') || member.starts_with("std::") ? npos : member.find(" = ");
    if (equals == npos) return {"", member};
    return {member.substr(0, equals), member.substr(equals + 3)};
}

core::Address leading_address(std::string_view text) {
    const auto word = text.substr(0, text.find_first_of(" ,}:"));
    return {word.starts_with("0x") ? core::parse_number<std::uint64_t>(word, 16).value_or(0) : 0};
}

}  // namespace pycudadbg::gdb
