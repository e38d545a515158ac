// The text in which gdb prints C and C++ values.
#pragma once

#include <string_view>
#include <utility>
#include <vector>

#include "core/util/ids.hpp"

namespace pycudadbg::gdb {

// The value alone, without the type or address that gdb shows before a pointer or reference.
std::string_view bare_value(std::string_view shown);

// Where the first of these letters is that is in no quotes, or npos.
std::size_t find_unquoted(std::string_view text, std::string_view letters, std::size_t from = 0);

// Where the brace at `open` is closed, or npos.
std::size_t closing_brace(std::string_view text, std::size_t open);

// The top-level parts of "{a = 1, b = {2, 3}}".
std::vector<std::string_view> members_of(std::string_view group);

// "a" and "1" for "a = 1". An element of an array has no name.
std::pair<std::string_view, std::string_view> split_member(std::string_view member);

// The pointer that the text starts with, or null.
core::Address leading_address(std::string_view text);

}  // namespace pycudadbg::gdb
