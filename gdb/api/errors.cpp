#include "gdb/api/errors.hpp"

#include <fmt/core.h>

#include <array>

#include "core/python/layout.hpp"
#include "core/util/text.hpp"

namespace pycudadbg::gdb {

core::RequestError debuggers_refusal(std::string_view message, std::string remedy) {
    static constexpr auto of_commands = std::to_array<std::string_view>({"Undefined ", "Ambiguous "});
    static constexpr auto of_expressions = std::to_array<std::string_view>(
        {"No symbol \"", "A syntax error", "There is no member", "No type named", "Attempt to ", "Invalid character",
         "Invalid number", "Invalid cast", "Division by zero", "cannot subscript", "Left operand of assignment"});
    std::string cause = core::replace_all(std::string(message), "\n", " ");
    if (core::starts_with_any(message, of_commands) && core::contains(message, "command"))
        return core::unknown_command(std::move(cause));
    if (core::starts_with_any(message, of_expressions)) return bad_expression(std::move(cause), std::move(remedy));
    if (message.starts_with("Cannot access memory")) return unreadable_value(std::move(cause), std::move(remedy));
    return refusal(std::move(cause), std::move(remedy));
}

core::RequestError python_is_not_controlled(std::string_view what) {
    return core::RequestError(core::error(
        "python.not-controlled", fmt::format("{}, as pycudadbg does not control this process's Python", what),
        fmt::format(
            "that takes a live CPython 3.{} to 3.{} that can load our agent; C++ and kernels can still be debugged",
            core::oldest_python_minor, core::newest_python_minor)));
}

}  // namespace pycudadbg::gdb
