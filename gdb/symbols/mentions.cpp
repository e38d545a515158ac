#include "gdb/symbols/mentions.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "core/util/expression.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::gdb {
namespace {

constexpr auto sweeping_commands = std::to_array<std::string_view>(
    {"alias", "eval", "maintenance", "mt", "ptype", "python", "rbreak", "source", "whatis"});
constexpr auto sweeping_topics =
    std::to_array<std::string_view>({"files", "functions", "sources", "symbol", "target", "types", "variables"});
// Short names are in .debug_info itself, and those of split debug info are in the last two.
constexpr auto sections_with_names =
    std::to_array<std::string_view>({".strtab", ".dynstr", ".debug_str", ".debug_line_str", ".debug_line",
                                     ".debug_info", ".debug_gnu_pubnames", ".debug_gnu_pubtypes"});

bool abbreviates_one_of(std::string_view word, std::span<const std::string_view> names) {
    return word.size() >= 2 &&
           std::ranges::any_of(names, [&](std::string_view name) { return name.starts_with(word); });
}

bool is_info(std::string_view word) { return word == "i" || word == "inf" || word == "info"; }

bool has_name(const core::ElfFile& file, std::string_view name) {
    return std::ranges::any_of(sections_with_names, [&](std::string_view section) {
        const std::string_view bytes = file.section(section).bytes;
        return !bytes.empty() && memmem(bytes.data(), bytes.size(), name.data(), name.size()) != nullptr;
    });
}

}  // namespace

std::vector<std::string_view> words_in(std::string_view text) {
    std::vector<std::string_view> words;
    std::string_view previous;
    for (const std::string_view token : core::tokens_of(text)) {
        const bool is_member = previous == "." || previous == "->";
        if ((core::is_name(token) && !is_member) || token.starts_with("0x")) words.push_back(token);
        if (token.starts_with('\'') && token.size() > 3) {  // As in 'kernel.cu'::count.
            std::ranges::copy(words_in(token.substr(1, token.size() - 2)), std::back_inserter(words));
        }
        if (token != " ") previous = token;
    }
    return words;
}

std::string_view arguments_of(std::string_view command) {
    const auto [name, rest] = core::split_word(command);
    return is_info(name) || name == "set" || name == "show" ? core::split_word(rest).second : rest;
}

// Any word counts, as in `thread apply all info functions`.
bool may_search_all_symbols(std::string_view command) {
    const auto words = words_in(command);
    const auto is_sweeping_info = [](std::string_view first, std::string_view second) {
        return is_info(first) && abbreviates_one_of(second, sweeping_topics);
    };
    return std::ranges::any_of(words,
                               [](std::string_view word) { return abbreviates_one_of(word, sweeping_commands); }) ||
           std::ranges::adjacent_find(words, is_sweeping_info) != words.end();
}

bool may_be_about(const core::Library& library, std::span<const std::string_view> words) {
    // What dwz has moved elsewhere is not searched.
    if (library.debug_info() != nullptr && library.debug_info()->supplement()) return true;
    return std::ranges::any_of(words, [&](std::string_view word) {
        if (core::is_name(word)) return has_name(library.symbol_file(), word.substr(word.rfind(':') + 1));
        const auto segments = library.file().load_segments();
        const std::uint64_t address = core::parse_number<std::uint64_t>(word, 16).value_or(0) - library.load_bias();
        return std::ranges::any_of(segments,
                                   [&](const auto& segment) { return address - segment.p_vaddr < segment.p_memsz; });
    });
}

}  // namespace pycudadbg::gdb
