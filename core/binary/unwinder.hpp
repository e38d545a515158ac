#pragma once

#include <vector>

#include "core/binary/library.hpp"
#include "core/process/memory.hpp"
#include "runtime/arch/processor.hpp"

namespace pycudadbg::core {

// One activation record. Inlined calls have none of their own.
struct MachineFrame {
    Address pc;
    bool is_return_address = false;
    AddressRange stack;         // The part of the thread's stack that it occupies.
    LibraryPointer library;     // Null after a wild jump, or in generated code that was not announced.
    bool is_generated = false;  // It has no library, and is known to be the latter.

    // A return address can be the first byte of the next function.
    [[nodiscard]] Address code() const { return {pc.value - (is_return_address ? 1 : 0)}; }
};

// The middle of a stack that is too deep to keep.
struct Omission {
    AddressRange stack;
    std::size_t frames = 0;
};

struct MachineStack {
    std::vector<MachineFrame> frames;  // Innermost first.
    bool complete = false;
    Omission omission{};
};

MachineStack unwind(const processor::Registers& registers, const Memory& memory, const Libraries& libraries);

}  // namespace pycudadbg::core
