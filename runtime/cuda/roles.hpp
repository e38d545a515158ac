// What the interposer knows of particular entry points. The rest are only passed on and counted.
#pragma once

#include <optional>
#include <string_view>

namespace pycudadbg::runtime {

enum class Role {
    other,
    poll,  // Its return is no sign of progress.
    initialize,
    find_entry_point,
    launch_kernel,
    launch_cooperative_kernel,
    launch_configured_kernel,
    launch_graph,
    queue_work,  // Other than a launch.
    wait_for_stream,
    wait_for_context,
    begin_capture,
    end_capture,
    destroy_stream,
    find_kernel,
    convert_kernel,
    load_module,
    load_module_file,
    unload_module,
    end_context,
    add_kernel_node,
    instantiate_graph,
    update_graph,
    change_graph_node,
    destroy_executable,
    clone_graph,
    destroy_graph,
    allocate,
    allocate_rows,
    map_memory,
    free_memory,
    count_devices,
    name_device,
    device_attribute,
    device_memory,
};

inline bool is_about_executable_graph(Role role) {
    return role == Role::instantiate_graph || role == Role::update_graph || role == Role::change_graph_node ||
           role == Role::destroy_executable;
}

inline constexpr int cuda_success = 0;
inline constexpr int cuda_not_found = 500;

// "cuMemcpy" for cuMemcpy_v2_ptds.
std::string_view base_name(std::string_view symbol);

// These take base names.
Role role_of(std::string_view name);
// For a call that queues work or waits for it, but not a kernel's launch. Nothing if it uses the default stream.
std::optional<std::size_t> stream_argument_of(std::string_view name);

// Whether a correct program gets this result. The CUDA runtime tries a call first, and sets up a context if that fails.
bool is_routine_result(std::string_view name, int result, bool is_from_cuda_runtime);

}  // namespace pycudadbg::runtime
