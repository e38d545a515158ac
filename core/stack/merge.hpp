#pragma once

#include <string>
#include <vector>

#include "core/binary/unwinder.hpp"
#include "core/python/frames.hpp"
#include "core/stack/stack.hpp"

namespace pycudadbg::core {

struct ThreadFrames {
    std::vector<Frame> native;
    bool native_complete = true;
    PythonStack python;
};

// All that is known of it without debug info.
Frame bare_frame(const MachineFrame& machine);

// Puts each eval loop's Python frames where that loop is on the native stack. Those that cannot be
// placed for certain come last, behind a seam that says why.
Stack merge(const ThreadFrames& thread);

// Continues `inner` with the stack that caused it: a kernel's launcher, or the caller of backward().
void append(Stack& inner, Stack outer);

// Whether they have the same functions and lines.
bool is_same_path(const Stack& one, const Stack& other);

void add_seam(Stack& stack, std::string text);
void add_gap(Stack& stack, std::string text);

}  // namespace pycudadbg::core
