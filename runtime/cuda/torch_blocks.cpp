// PyTorch's GPU allocator is in one library, and tells a function in another of each block that it gives or takes back.
// We stand in for that function.
#include "runtime/cuda/allocations.hpp"
#include "runtime/cuda/connection.hpp"

#define PYCUDADBG_REPORT_MEMORY_USAGE "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"

namespace pycudadbg::runtime {

// A c10::Device.
struct TorchDevice {
    static constexpr std::int8_t cuda = 1;

    std::int8_t type;
    std::int8_t index;
};

// c10::reportMemoryUsageToProfiler. The size of a block that is freed is negative.
[[gnu::visibility("default")]] void report_memory_usage(void* start, std::int64_t size, std::size_t allocated,
                                                        std::size_t reserved,
                                                        TorchDevice device) asm(PYCUDADBG_REPORT_MEMORY_USAGE);

void report_memory_usage(void* start, std::int64_t size, std::size_t allocated, std::size_t reserved,
                         TorchDevice device) {
    static std::atomic<void*> torchs;
    if (torchs == nullptr) torchs = function_for_caller(__builtin_return_address(0), PYCUDADBG_REPORT_MEMORY_USAGE);
    call_log::CallLog* log = device.type == TorchDevice::cuda ? connection().log : nullptr;
    if (log != nullptr && log->settings.records_blocks) {
        const auto address = reinterpret_cast<std::uintptr_t>(start);
        size < 0 ? log_freed_block(address, *log)
                 : log_allocation(address, size, call_log::Allocation::Kind::block, *log);
    }
    if (torchs != nullptr)
        reinterpret_cast<decltype(&report_memory_usage)>(torchs.load())(start, size, allocated, reserved, device);
}

}  // namespace pycudadbg::runtime
