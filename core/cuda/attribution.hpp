// Which launch started a kernel.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/cuda/call_log_reader.hpp"

namespace pycudadbg::core {

struct KernelIdentity {
    std::string name;  // Its symbol, or that demangled.
    std::optional<call_log::Dimensions> grid{};
    std::optional<call_log::Dimensions> block{};
};

// Launches that have the same Python stack.
struct Candidate {
    std::string what;  // "scale_kernel<<<(4,1,1), (256,1,1)>>>"
    std::size_t launches = 0;
    Stack stack;
    OsThreadId thread{};        // That of the last.
    bool is_in_launch = false;  // There is one launch, and it has not returned.
};

struct Attribution {
    std::vector<Candidate> candidates;  // Oldest first.
    std::size_t candidates_left_out = 0;
    std::string doubt;  // Why it is not proved. If empty, there is one candidate, and it is.
};

inline constexpr std::uint64_t for_ever = ~std::uint64_t{0};

// Without a kernel, every launch that may be running is a candidate. A wait that ended after the given time, which
// counts from 1970, clears no launch.
Attribution attribute(const CallLogReader& shared, const std::optional<KernelIdentity>& kernel,
                      std::uint64_t waits_prove_until_ns = for_ever);

// Continues a kernel's frames with the stack that launched it, or with the reason why that is not known.
void append_launcher(Stack& kernel, const Attribution& attribution);

}  // namespace pycudadbg::core
