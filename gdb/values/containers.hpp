#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace pycudadbg::gdb {

using Evaluator = std::function<std::optional<std::string>(std::string_view expression)>;

// For a debugger with no pretty-printers: rewrites libstdc++'s strings and vectors in `raw`, the value
// of `expression`, as those would show them. `expression` must have no side effects.
std::string with_readable_containers(const std::string& expression, std::string_view raw, const Evaluator& evaluate);

}  // namespace pycudadbg::gdb
