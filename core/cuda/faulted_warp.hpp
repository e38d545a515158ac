// A warp that has faulted, and what its registers still say of the access.
#pragma once

#include <vector>

#include "core/binary/device_names.hpp"
#include "core/binary/gpu_instruction.hpp"
#include "core/util/ids.hpp"

namespace pycudadbg::core {

struct FaultedWarp {
    struct Lane {
        GpuIndex thread{};
        std::vector<std::uint32_t> registers{};
        std::vector<std::uint32_t> predicates{};
    };

    std::vector<GpuInstruction> code;  // Of its function.
    std::size_t faulted_at = 0;        // These two are positions in that.
    std::size_t stopped_at = 0;
    std::vector<Lane> lanes{};  // Those that are there. None if the warp had ended.
    std::vector<std::uint32_t> uniform_registers{};
    std::uint64_t parameters_offset = 0;  // In the kernel's constant bank.

    [[nodiscard]] const GpuInstruction* faulting_instruction() const {
        return faulted_at < code.size() ? &code[faulted_at] : nullptr;
    }
};

// Whether it has stopped where it cannot yet have come to the instruction that faulted.
bool is_short_of_fault(const FaultedWarp& warp);

struct LaneAccess {
    GpuIndex thread{};
    Address address;
    std::uint64_t leeway = 0;  // It may be so much higher, if its low half is lost.
    bool surely_ran = true;    // Otherwise its predicate is lost, or it may have branched round.
};

// One for each lane that may have run the instruction, or else none. `parameters` are the launch's, if they are known.
std::vector<LaneAccess> accesses_of(const FaultedWarp& warp, std::string_view parameters);

}  // namespace pycudadbg::core
