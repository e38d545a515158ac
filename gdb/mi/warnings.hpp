#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <string_view>

#include "gdb/api/events.hpp"

namespace pycudadbg::gdb {

// What the debugger says unasked while the program runs. A loop can cause the same warning thousands of times.
class Warnings {
public:
    Warnings(std::string speaker, const Listener& listener) : speaker_(std::move(speaker)), listener_(listener) {}

    // Noise is dropped, and a repeat is only counted.
    void pass_on(std::string_view warning);

    // For a stop or the end. After it, each warning is new again.
    void tell_of_repeats();

private:
    std::string speaker_;
    const Listener& listener_;
    std::map<std::string, std::size_t> counts_;
};

}  // namespace pycudadbg::gdb
