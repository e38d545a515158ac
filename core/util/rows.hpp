// The format of the files that builds keep: a line a row, with tabs between its fields. Unlike JSON it
// holds any path, and can be appended to by many processes at once.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/util/files.hpp"

namespace pycudadbg::core {

using Row = std::vector<std::string>;
using Rows = std::vector<Row>;

std::string encode_row(const Row& row);

// A last line with no end is still being written, and is left out.
Rows decode_rows(std::string_view text);

// `format` is a name and a version, such as "mirror 1". The file is replaced in one step.
void save_rows(const Path& file, std::string_view format, const Rows& rows);

// Nothing if the file is missing, is cut short, or has another format.
std::optional<Rows> load_rows(const Path& file, std::string_view format);

}  // namespace pycudadbg::core
