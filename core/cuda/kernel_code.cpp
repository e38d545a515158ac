#include "core/cuda/kernel_code.hpp"

#include "core/binary/function_name.hpp"

namespace pycudadbg::core {

std::vector<Frame> frames_in(const Cubin& code, std::uint64_t pc) {
    std::vector<Frame> frames;
    for (const DebugInfo::Place& place : code.places_at(pc)) {
        const std::string symbol = place.inlined_function.empty() ? code.function_at(pc) : place.inlined_function;
        frames.push_back({.language = Language::cuda,
                          .function = short_symbol_name(symbol),
                          .file = place.file,
                          .line = place.line,
                          .pc = {pc}});
    }
    return frames;
}

std::vector<GpuInstruction> instructions_of(const Cubin& code, std::uint64_t pc, int architecture) {
    const std::string_view bytes = code.code_around(pc).bytes;
    std::vector<GpuInstruction> instructions;
    for (std::size_t at = 0; at < bytes.size(); at += GpuInstruction::size)
        instructions.emplace_back(bytes.substr(at), architecture);
    return instructions;
}

// A warp that waits may have gone on through a few instructions that touch no memory. But there may be another way to
// where it is, as at the head of a loop.
std::optional<std::uint64_t> barrier_behind(const Cubin& code, std::uint64_t pc, int architecture) {
    const std::uint64_t start = code.code_around(pc).start;
    const std::size_t stopped_at = (pc - start) / GpuInstruction::size;
    const std::vector<GpuInstruction> instructions = instructions_of(code, pc, architecture);
    if (stopped_at >= instructions.size()) return std::nullopt;
    std::size_t after = stopped_at;
    while (after > 0 && instructions[after - 1].effects() && !instructions[after - 1].access()) --after;
    if (after == 0 || !instructions[after - 1].is_barrier()) return std::nullopt;
    for (std::size_t at = 0; at < instructions.size(); ++at) {
        const auto distance = instructions[at].branch_distance();
        if (distance && at + *distance >= after && at + *distance <= stopped_at) return std::nullopt;
    }
    return start + (after - 1) * GpuInstruction::size;
}

}  // namespace pycudadbg::core
