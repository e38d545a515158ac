// What a kernel's code says of a place in it.
#pragma once

#include "core/binary/cubin.hpp"
#include "core/binary/gpu_instruction.hpp"
#include "core/stack/stack.hpp"

namespace pycudadbg::core {

// With the calls that are inlined there, innermost first.
std::vector<Frame> frames_in(const Cubin& code, std::uint64_t pc);

// All those of Cubin::code_around.
std::vector<GpuInstruction> instructions_of(const Cubin& code, std::uint64_t pc, int architecture);

// The address of the barrier at which a warp that is here waits. Nothing if it need not be waiting.
std::optional<std::uint64_t> barrier_behind(const Cubin& code, std::uint64_t pc, int architecture);

}  // namespace pycudadbg::core
