// What each of PyTorch's operators does with its arguments. runtime/agent/jit/torch_checks.py works that out.
#pragma once

#include <string_view>

#include "runtime/shared/operation_log.hpp"

namespace pycudadbg::runtime {

struct Operator {
    enum class Outputs : std::uint8_t {
        all,
        first,      // The others are scratch space, which may be only partly written.
        unwritten,  // It allocates, or changes only a shape.
        none,       // A view, or a number. If it has to copy, that is an operation of its own.
    };

    call_log::Operation::Kind kind = call_log::Operation::Kind::extension;
    Outputs outputs = Outputs::all;
    // A bit for each argument.
    std::uint32_t written = ~0U;
    std::uint32_t unread = 0;
};

void describe_operator(std::string_view name, std::string_view overload, const Operator& description);

// One that has not been described is an extension's, unless its name is that of a collective.
Operator find_operator(std::string_view name, std::string_view overload);

}  // namespace pycudadbg::runtime
