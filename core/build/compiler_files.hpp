// Two small formats that compilers read and write.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/util/files.hpp"

namespace pycudadbg::core {

using Words = std::vector<std::string>;

// Cuts at each of `separators` that is not quoted or escaped. The pieces keep their quotes.
std::vector<std::string_view> split_unquoted(std::string_view text, std::string_view separators);
std::string unquote(std::string_view piece);

// The words of an @file.
Words parse_response_file(std::string_view content);
std::string format_response_file(const Words& words);

// The words of nvcc's --options-file and of its NVCC_APPEND_FLAGS, as they would be on its command line.
Words parse_options_file(std::string_view content);
Words parse_options_variable(std::string_view value);

// Replaces each @FILE and --options-file with its words. One that cannot be read is left for the tool to refuse.
Words expand_response_files(const Words& words);

// The prerequisites in a makefile fragment from -MD.
std::vector<Path> parse_dependency_file(std::string_view content);

}  // namespace pycudadbg::core
