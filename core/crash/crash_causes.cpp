#include "core/crash/crash_causes.hpp"

#include <algorithm>

#include "core/process/proc.hpp"
#include "runtime/arch/processor.hpp"
#include "runtime/shared/protocol.hpp"

namespace pycudadbg::core {

bool is_stack_overflow(ProcessId pid, Address fault, AddressRange frame) {
    if (fault + processor::page_size < frame.begin) return false;
    // The call to this frame has left its return address, so that much is on the stack.
    return std::ranges::any_of(read_mappings(pid), [&](const Mapping& stack) {
        return stack.writable && stack.range.contains({frame.end.value - word_size}) && fault < stack.range.begin;
    });
}

std::string describe_sanitizer_error(const Memory& memory, Address crash) {
    const auto given = load<protocol::Crash>(memory, crash);
    const auto kind = given && given->description != 0 ? load_c_string(memory, {given->description}) : std::nullopt;
    return kind ? "AddressSanitizer: " + *kind : "a sanitizer's error";
}

}  // namespace pycudadbg::core
