#include "runtime/cuda/roles.hpp"

#include <algorithm>
#include <array>

#include "runtime/shared/call_log.hpp"

namespace pycudadbg::runtime {
namespace {

struct NamedRole {
    std::string_view name;
    Role role;
};

constexpr auto roles = std::to_array<NamedRole>({
    {"cuCtxDestroy", Role::end_context},
    {"cuCtxSetCurrent", Role::poll},
    {"cuCtxSynchronize", Role::wait_for_context},
    {"cuDeviceGetAttribute", Role::device_attribute},
    {"cuDeviceGetCount", Role::count_devices},
    {"cuDeviceGetName", Role::name_device},
    {"cuDevicePrimaryCtxGetState", Role::poll},
    {"cuDevicePrimaryCtxRelease", Role::end_context},
    {"cuDevicePrimaryCtxReset", Role::end_context},
    {"cuDeviceTotalMem", Role::device_memory},
    {"cuEventQuery", Role::poll},
    {"cuGetProcAddress", Role::find_entry_point},
    {"cuGraphAddKernelNode", Role::add_kernel_node},
    {"cuGraphClone", Role::clone_graph},
    {"cuGraphDestroy", Role::destroy_graph},
    {"cuGraphExecDestroy", Role::destroy_executable},
    {"cuGraphExecUpdate", Role::update_graph},
    {"cuGraphLaunch", Role::launch_graph},
    {"cuGraphNodeSetEnabled", Role::change_graph_node},
    {"cuGreenCtxDestroy", Role::end_context},
    {"cuInit", Role::initialize},
    {"cuKernelGetFunction", Role::convert_kernel},
    {"cuLaunchCooperativeKernel", Role::launch_cooperative_kernel},
    {"cuLaunchKernel", Role::launch_kernel},
    {"cuLaunchKernelEx", Role::launch_configured_kernel},
    {"cuLibraryGetKernel", Role::find_kernel},
    {"cuLibraryLoadData", Role::load_module},
    {"cuLibraryLoadFromFile", Role::load_module_file},
    {"cuLibraryUnload", Role::unload_module},
    {"cuMemAlloc", Role::allocate},
    {"cuMemAllocAsync", Role::allocate},
    {"cuMemAllocFromPoolAsync", Role::allocate},
    {"cuMemAllocHost", Role::allocate},
    {"cuMemAllocManaged", Role::allocate},
    {"cuMemAllocPitch", Role::allocate_rows},
    {"cuMemFree", Role::free_memory},
    {"cuMemFreeAsync", Role::free_memory},
    {"cuMemFreeHost", Role::free_memory},
    {"cuMemHostAlloc", Role::allocate},
    {"cuMemHostRegister", Role::map_memory},
    {"cuMemHostUnregister", Role::free_memory},
    {"cuMemMap", Role::map_memory},
    {"cuMemUnmap", Role::free_memory},
    {"cuModuleGetFunction", Role::find_kernel},
    {"cuModuleLoad", Role::load_module_file},
    {"cuModuleLoadData", Role::load_module},
    {"cuModuleLoadDataEx", Role::load_module},
    {"cuModuleLoadFatBinary", Role::load_module},
    {"cuModuleUnload", Role::unload_module},
    {"cuStreamDestroy", Role::destroy_stream},
    {"cuStreamQuery", Role::poll},
    {"cuStreamSynchronize", Role::wait_for_stream},
    {"cuThreadExchangeStreamCaptureMode", Role::poll},
});
static_assert(std::ranges::is_sorted(roles, {}, &NamedRole::name));

struct StreamArgument {
    std::string_view name;
    std::size_t index;
};

constexpr auto stream_arguments = std::to_array<StreamArgument>({
    {"cuEventRecord", 1},        {"cuEventRecordWithFlags", 1}, {"cuGraphLaunch", 1},       {"cuLaunchHostFunc", 0},
    {"cuMemcpy2DAsync", 1},      {"cuMemcpy3DAsync", 1},        {"cuMemcpy3DPeerAsync", 1}, {"cuMemcpyAsync", 3},
    {"cuMemcpyAtoHAsync", 4},    {"cuMemcpyDtoDAsync", 3},      {"cuMemcpyDtoHAsync", 3},   {"cuMemcpyHtoAAsync", 4},
    {"cuMemcpyHtoDAsync", 3},    {"cuMemcpyPeerAsync", 5},      {"cuMemsetD16Async", 3},    {"cuMemsetD2D16Async", 5},
    {"cuMemsetD2D32Async", 5},   {"cuMemsetD2D8Async", 5},      {"cuMemsetD32Async", 3},    {"cuMemsetD8Async", 3},
    {"cuStreamAddCallback", 0},  {"cuStreamBatchMemOp", 0},     {"cuStreamQuery", 0},       {"cuStreamSynchronize", 0},
    {"cuStreamWaitEvent", 0},    {"cuStreamWaitValue32", 0},    {"cuStreamWaitValue64", 0}, {"cuStreamWriteValue32", 0},
    {"cuStreamWriteValue64", 0},
});
static_assert(std::ranges::is_sorted(stream_arguments, {}, &StreamArgument::name));

// These can return before the GPU has done them too.
bool works_on_default_stream(std::string_view name) {
    return (name.starts_with("cuMemcpy") || name.starts_with("cuMemset")) && !name.ends_with("Async");
}

bool asks_about_context(std::string_view name) {
    return name.starts_with("cuCtxGet") || name == "cuDevicePrimaryCtxGetState";
}

}  // namespace

std::string_view base_name(std::string_view symbol) {
    return {symbol.data(), std::min(symbol.find('_'), symbol.size())};
}

Role role_of(std::string_view name) {
    const auto* found = std::ranges::find(roles, name, &NamedRole::name);
    if (found != roles.end()) return found->role;
    // By their families, as new versions of CUDA keep adding to these.
    if (name.starts_with("cuStreamBegin")) return Role::begin_capture;
    if (name.starts_with("cuStreamEnd")) return Role::end_capture;
    if (name.starts_with("cuGraphInstantiate")) return Role::instantiate_graph;
    if (name.starts_with("cuGraphExec") && name.find("NodeSet") != std::string_view::npos)
        return Role::change_graph_node;
    if (stream_argument_of(name) || works_on_default_stream(name)) return Role::queue_work;
    return asks_about_context(name) ? Role::poll : Role::other;
}

std::optional<std::size_t> stream_argument_of(std::string_view name) {
    const auto* found = std::ranges::find(stream_arguments, name, &StreamArgument::name);
    return found == stream_arguments.end() ? std::nullopt : std::optional(found->index);
}

bool is_routine_result(std::string_view name, int result, bool is_from_cuda_runtime) {
    enum Result {
        invalid_value = 1,
        not_initialized = 3,
        deinitialized = 4,
        invalid_context = 201,
        peer_access_already_enabled = 704,
        context_is_destroyed = 709,
    };
    switch (result) {
        case cuda_success:
        case deinitialized:
        case call_log::cuda_not_ready:
        case peer_access_already_enabled: return true;
        case not_initialized:
        case invalid_context:
        case context_is_destroyed: return is_from_cuda_runtime || asks_about_context(name);
        case invalid_value: return name.starts_with("cuPointerGetAttribute");  // It is host memory.
        case cuda_not_found: return name == "cuGetProcAddress";
        default: return false;
    }
}

}  // namespace pycudadbg::runtime
