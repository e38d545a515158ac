#include "runtime/cuda/kernel_names.hpp"

#include <algorithm>
#include <array>

#include "runtime/cuda/entry_points.hpp"

namespace pycudadbg::runtime {
namespace {

constexpr std::uint64_t any_epoch = 0;
call_log::Counter epoch = 1;

InternKey key_for(std::uint64_t handle, std::uint64_t when) {
    return InternKey(InternKey::Of::kernel).add(handle).add(when);
}

// Drivers have had these since CUDA 12.3.
const char* ask_driver_for_name(std::uint64_t handle) {
    static DriverFunction<const char**, std::uint64_t> of_function{"cuFuncGetName"};
    static DriverFunction<const char**, std::uint64_t> of_kernel{"cuKernelGetName"};
    const char* name = nullptr;
    return of_function(&name, handle) == cuda_success || of_kernel(&name, handle) == cuda_success ? name : nullptr;
}

}  // namespace

InternId kernel_name(std::uint64_t handle) {
    if (const InternId known = find_interned(key_for(handle, epoch)); known != InternId{} || handle == 0) return known;
    const char* name = ask_driver_for_name(handle);
    const InternId interned = name != nullptr ? intern_text(name) : find_interned(key_for(handle, any_epoch));
    learn_kernel_name(handle, interned);
    return interned;
}

void learn_kernel_name(std::uint64_t handle, InternId name) {
    remember_interned(key_for(handle, epoch), name);
    remember_interned(key_for(handle, any_epoch), name);
}

void doubt_kernel_names() { ++epoch; }

InternKey key_for_handle(InternKey::Of kind, std::uint64_t handle) { return InternKey(kind).add(handle).add(epoch); }

bool is_collective(InternId kernel) {
    static constexpr auto marks =
        std::to_array<std::string_view>({"nccl", "nvshmem", "mscclpp", "cross_device_reduce", "all_reduce", "allreduce",
                                         "AllReduce", "all_gather", "reduce_scatter", "symm_mem", "symmetric_memory"});
    const InternKey key = InternKey(InternKey::Of::collective).add(static_cast<std::uint64_t>(kernel));
    if (const bool* known = find_cached<bool>(key)) return *known;
    const auto is_in_name = [&](std::string_view mark) { return text_of(kernel).find(mark) != std::string_view::npos; };
    return cache(key, std::ranges::any_of(marks, is_in_name));
}

}  // namespace pycudadbg::runtime
