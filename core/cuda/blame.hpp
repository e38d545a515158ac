// All that is known of who caused a GPU fault: the launch, the thread, and the memory. Every front end shows this.
#pragma once

#include "core/cuda/gpu_core.hpp"

namespace pycudadbg::core {

struct BadAccess {
    AccessKind kind{};
    std::optional<Address> address{};
    std::optional<Allocation> allocation{};  // The one that it is in or was most likely meant for.
};

struct Blame {
    Attribution launch{};
    bool is_thread_proved = false;
    std::optional<BadAccess> access{};
    bool lacks_blocks = false;  // PyTorch's were not recorded.
};

// What the fault says by itself.
Blame blame_without_record(const KernelFault& fault);

// It moves the fault's place to the thread that faulted, if that is found. The process should be there, and held.
Blame find_blame(KernelFault& fault, const CallLogReader& log, const AllocationMap& allocations,
                 const UserCode& user_code);

}  // namespace pycudadbg::core
