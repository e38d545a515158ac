// What the launcher wants done when a kernel is launched. It is asked once for each kernel, and again when the
// breakpoints have changed.
#pragma once

#include "runtime/cuda/kernel_copies.hpp"
#include "runtime/cuda/launches.hpp"
#include "runtime/shared/protocol.hpp"

namespace pycudadbg::runtime {

struct KernelOrders {
    protocol::KernelVerdict verdict{};
    KernelCopy copy{};  // It is loaded, if the verdict names one.
};

// As 90 for sm_90.
int architecture_of(int device);

// `arguments` are those of the call that is under way.
KernelOrders orders_for(const KernelLaunch& launch, std::uint64_t context, const Arguments& arguments,
                        call_log::CallLog& log);

// The launcher then has cuda-gdb test that copy's conditions, and gives new verdicts. False if it has gone.
bool give_up_on_copy(std::uint32_t copy, int result);

}  // namespace pycudadbg::runtime
