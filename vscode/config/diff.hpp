#pragma once

#include <string>
#include <string_view>

namespace pycudadbg::vscode {

// In the unified format, for people to read: lines are shown without their carriage returns.
std::string unified_diff(std::string_view name, std::string_view before, std::string_view after);

}  // namespace pycudadbg::vscode
