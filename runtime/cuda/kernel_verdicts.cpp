#include "runtime/cuda/kernel_verdicts.hpp"

#include "runtime/cuda/callers.hpp"
#include "runtime/cuda/kernel_names.hpp"
#include "runtime/support/channel.hpp"

namespace pycudadbg::runtime {
namespace {

std::uint64_t module_of(std::uint64_t kernel) {
    static DriverFunction<std::uint64_t*, std::uint64_t> of_function{"cuFuncGetModule"};
    static DriverFunction<std::uint64_t*, std::uint64_t> of_kernel{"cuKernelGetLibrary"};
    std::uint64_t module = 0;
    return of_function(&module, kernel) == cuda_success || of_kernel(&module, kernel) == cuda_success ? module : 0;
}

protocol::KernelVerdict ask_launcher(const KernelLaunch& launch, const Arguments& arguments) {
    protocol::KernelVerdict verdict;
    ask(protocol::KernelMet{text_at(text_of(kernel_name(launch.handle))), module_of(launch.handle),
                            caller_beyond_runtime(arguments), volume_of(launch.grid) * volume_of(launch.block),
                            architecture_of(current_device())},
        {reinterpret_cast<char*>(&verdict), sizeof verdict});
    return verdict;
}

[[gnu::noinline]] KernelOrders fetch_orders(const KernelLaunch& launch, const Arguments& arguments,
                                            call_log::CallLog& log) {
    KernelOrders orders{ask_launcher(launch, arguments)};
    while (const std::uint32_t copy = orders.verdict.copy) {
        const int result = load_copy(copy, launch.handle, log, orders.copy);
        if (!report(protocol::CopyLoaded{copy, result})) return {};
        if (result == cuda_success) break;
        orders = {ask_launcher(launch, arguments)};
    }
    if (orders.verdict.needs_debugger) {
        function_of(launch.handle);  // So that cuda-gdb has the code when it is given the breakpoints.
        log.is_debugger_ready = false;
    }
    return orders;
}

}  // namespace

int architecture_of(int device) {
    static DriverFunction<int*, int*, int> capability{"cuDeviceComputeCapability"};
    int major = 0;
    int minor = 0;
    capability(&major, &minor, device);
    return 10 * major + minor;
}

KernelOrders orders_for(const KernelLaunch& launch, std::uint64_t context, const Arguments& arguments,
                        call_log::CallLog& log) {
    const InternKey key = key_for_handle(InternKey::Of::verdict, launch.handle).add(context).add(log.verdict_epoch);
    const auto* known = find_cached<KernelOrders>(key);
    return known != nullptr ? *known : cache(key, fetch_orders(launch, arguments, log));
}

bool give_up_on_copy(std::uint32_t copy, int result) { return report(protocol::CopyLoaded{copy, result}); }

}  // namespace pycudadbg::runtime
