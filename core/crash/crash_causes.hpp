// What can be said of a crash beyond its signal, alike under `run` and `catch`.
#pragma once

#include <string>
#include <string_view>

#include "core/process/memory.hpp"

namespace pycudadbg::core {

inline constexpr std::string_view stack_overflow_note = ": stack overflow";

// Whether the faulting address is where the thread's stack would have grown to. `frame` is the innermost frame's part
// of it.
bool is_stack_overflow(ProcessId pid, Address fault, AddressRange frame);

// From the protocol::Crash of a protocol::SanitizerError.
std::string describe_sanitizer_error(const Memory& memory, Address crash);

}  // namespace pycudadbg::core
