#pragma once

#include <span>
#include <vector>

#include "core/binary/unwinder.hpp"
#include "core/stack/frame_namer.hpp"
#include "core/stack/stack.hpp"
#include "gdb/mi/syntax.hpp"
#include "gdb/mi/threads.hpp"

namespace pycudadbg::gdb {

// Our own unwinding says which frames there are. The debugger's list, which may be shorter or empty,
// adds source lines and inlined calls for as far as the two agree. Beyond that `namer` does, if there is one.
std::vector<core::Frame> native_frames(std::span<const core::MachineFrame> unwound, std::span<const MiValue> listed,
                                       ThreadNumber thread, core::FrameNamer* namer = nullptr);

}  // namespace pycudadbg::gdb
