#pragma once

#include <string>
#include <vector>

#include "core/stack/printer.hpp"

namespace pycudadbg::cli {

using Rows = std::vector<std::vector<std::string>>;

// The first row is the heading. `alignments` has a < or a > for each column.
std::string in_columns(const Rows& rows, std::string_view alignments, const core::TextStyle& style);

}  // namespace pycudadbg::cli
