// Which libraries a command may be about, as far as can be told without the debugger.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "core/binary/library.hpp"

namespace pycudadbg::gdb {

// The names that are not members, and the addresses.
std::vector<std::string_view> words_in(std::string_view text);
// What follows the name of one of the debugger's commands.
std::string_view arguments_of(std::string_view command);
// Whether it takes a pattern, lists everything or follows types, or can run or define a command that does.
bool may_search_all_symbols(std::string_view command);
// False only if the library has none of these names and addresses.
bool may_be_about(const core::Library& library, std::span<const std::string_view> words);

}  // namespace pycudadbg::gdb
