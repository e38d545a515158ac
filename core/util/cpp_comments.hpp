#pragma once

#include <string>
#include <string_view>

namespace pycudadbg::core {

// C++ source with a space for each comment. Every line keeps its number.
std::string without_comments(std::string_view text);

}  // namespace pycudadbg::core
