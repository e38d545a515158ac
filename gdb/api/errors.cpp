#include "gdb/api/errors.hpp"

#include <fmt/core.h>

#include "core/python/layout.hpp"

namespace pycudadbg::gdb {

core::RequestError refusal(std::string cause, std::string remedy) {
    return core::RequestError(core::error("command.failed", std::move(cause), std::move(remedy)));
}

core::RequestError python_is_not_controlled(std::string_view what) {
    return core::RequestError(core::error(
        "python.not-controlled", fmt::format("{}, as pycudadbg does not control this process's Python", what),
        fmt::format(
            "that takes a live CPython 3.{} to 3.{} that can load our agent; C++ and kernels can still be debugged",
            core::oldest_python_minor, core::newest_python_minor)));
}

}  // namespace pycudadbg::gdb
